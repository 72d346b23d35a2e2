package node

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	neverReadyImage = "never-ready"
	failedImage     = "failed"

	// killedCode is a container's exit code after SIGKILL.
	killedCode = 137
)

func healthyImage(image string) bool {
	return !strings.Contains(image, neverReadyImage) && !strings.Contains(image, failedImage)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// simulate returns the status that a container's image stands for.
func simulate(c *corev1.Container, policy corev1.RestartPolicy, since metav1.Time) corev1.ContainerStatus {
	status := containerStatus(c)
	failed, service := strings.Contains(c.Image, failedImage), policy == corev1.RestartPolicyAlways
	switch {
	case strings.Contains(c.Image, neverReadyImage):
		status.State = running(since)
	case failed && service:
		status.State = waiting("CrashLoopBackOff", "back-off restarting failed container "+c.Name)
		status.LastTerminationState = terminated(1, since, since)
		status.RestartCount = 1
	case failed:
		status.State = terminated(1, since, since)
	case service:
		status.State, status.Ready = running(since), true
	default:
		status.State = terminated(0, since, since)
	}
	status.Started = new(status.State.Running != nil)
	return status
}

func containerStatus(c *corev1.Container) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: c.Name, Image: c.Image, ImageID: imageID(c.Image)}
}

// imageID keeps the digest that a reference names, and otherwise derives one from the reference.
func imageID(image string) string {
	repository, digest, pinned := strings.Cut(image, "@")
	if !pinned {
		digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image)))
	}
	if tag := strings.LastIndex(repository, ":"); tag > strings.LastIndex(repository, "/") {
		repository = repository[:tag]
	}
	return repository + "@" + digest
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func running(since metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}}
}

func terminated(code int32, from, to metav1.Time) corev1.ContainerState {
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: from, FinishedAt: to}}
}

// podStatus sums up a Pod's containers. Init containers always succeed.
func podStatus(pod *corev1.Pod, containers []corev1.ContainerStatus, since, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = phase(containers)
	status.ContainerStatuses = containers
	status.HostIP, status.PodIP = loopback, loopback
	if status.StartTime == nil {
		status.StartTime = &since
	}
	status.InitContainerStatuses = nil
	for i := range pod.Spec.InitContainers {
		done := containerStatus(&pod.Spec.InitContainers[i])
		done.State, done.Ready = terminated(0, since, since), true
		status.InitContainerStatuses = append(status.InitContainerStatuses, done)
	}
	ready := !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready })
	setCondition(&status, corev1.PodInitialized, true, now)
	setCondition(&status, corev1.ContainersReady, ready, now)
	setCondition(&status, corev1.PodReady, ready, now)
	return status
}

// killedStatus is a Pod's status once its deletion has ended every container.
func killedStatus(pod *corev1.Pod, since, now metav1.Time) corev1.PodStatus {
	containers := slices.Clone(pod.Status.ContainerStatuses)
	for i := range containers {
		if c := &containers[i]; c.State.Terminated == nil {
			c.State, c.Ready, c.Started = terminated(killedCode, since, now), false, new(false)
		}
	}
	status := podStatus(pod, containers, since, now)
	status.Phase = corev1.PodFailed
	setCondition(&status, corev1.ContainersReady, false, now)
	setCondition(&status, corev1.PodReady, false, now)
	return status
}

func phase(containers []corev1.ContainerStatus) corev1.PodPhase {
	var live, failed bool
	for _, c := range containers {
		switch {
		case c.State.Waiting != nil && c.LastTerminationState.Terminated == nil:
			return corev1.PodPending
		case c.State.Terminated == nil:
			live = true
		case c.State.Terminated.ExitCode != 0:
			failed = true
		}
	}
	switch {
	case live:
		return corev1.PodRunning
	case failed:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		want.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, want)
	} else if status.Conditions[i].Status != want.Status {
		status.Conditions[i] = want
	}
}
