package node

import (
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// steadyAfter is how long a process must run for its earlier exits to be forgotten.
	steadyAfter = 10 * time.Second
	minBackoff  = 250 * time.Millisecond
	maxBackoff  = 10 * time.Second
)

// A program is a container that runs for real, across its restarts.
type program struct {
	worker  *worker
	current *attempt
	starts  int32
	// last is how the previous attempt ended.
	last      corev1.ContainerState
	backoff   time.Duration
	notBefore time.Time
}

// An attempt is one process of a program.
type attempt struct {
	process Running
	since   metav1.Time
	ready   atomic.Bool
	// exited is closed once code is set.
	exited chan struct{}
	code   int32
}

// sync keeps the container's volumes current and its process running.
func (p *program) sync(ctx context.Context, pod *corev1.Pod, c *corev1.Container) corev1.ContainerStatus {
	p.reap()
	status := containerStatus(c)
	status.LastTerminationState = p.last
	mounts, err := p.worker.mountVolumes(pod, c)
	switch {
	case p.current != nil:
	case p.last.Terminated != nil && !restarts(pod.Spec.RestartPolicy, p.last.Terminated.ExitCode):
		status.State, status.LastTerminationState = p.last, corev1.ContainerState{}
	case time.Now().Before(p.notBefore):
		status.State = waiting("CrashLoopBackOff", "back-off restarting failed container "+c.Name)
	case err != nil:
		status.State = waiting("ContainerCreating", err.Error())
	default:
		if err := p.start(ctx, pod, c, mounts); err != nil {
			status.State = waiting("CreateContainerError", err.Error())
			p.worker.node.opts.Log.Error(err, "Cannot start the container", "pod", p.worker.name, "container", c.Name)
			time.AfterFunc(retryInterval, p.worker.wake)
		}
	}
	if p.current != nil {
		status.State, status.Ready = running(p.current.since), p.current.ready.Load()
	}
	status.Started = new(p.current != nil)
	status.RestartCount = max(p.starts-1, 0)
	return status
}

func restarts(policy corev1.RestartPolicy, code int32) bool {
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0
}

func (p *program) start(ctx context.Context, pod *corev1.Pod, c *corev1.Container, mounts map[string]string) error {
	w := p.worker
	if err := w.assignAddresses(c); err != nil {
		return err
	}
	kubeconfig, err := w.writeKubeconfig(ctx, pod)
	if err != nil {
		return err
	}
	opts := w.node.opts
	host := host{path: opts.Programs[c.Command[0]], kubeconfig: kubeconfig, mounts: mounts, addresses: w.addresses, rewrite: opts.Rewrite}
	process, err := host.translate(pod, c)
	if err != nil {
		return err
	}
	probe, err := newProbe(c, w.addresses)
	if err != nil {
		return err
	}
	a := &attempt{since: now(), exited: make(chan struct{})}
	if a.process, err = opts.Start(process); err != nil {
		return err
	}
	p.current = a
	p.starts++

	probing, stopProbing := context.WithCancel(ctx)
	go probe.follow(probing, func(ready bool) {
		a.ready.Store(ready)
		w.wake()
	})
	go func() {
		defer stopProbing()
		a.code = exitCode(a.process.Wait())
		close(a.exited)
		w.wake()
	}()
	return nil
}

// reap records the exit of the process, if it has exited, and decides when the next may start.
func (p *program) reap() {
	a := p.current
	if a == nil {
		return
	}
	select {
	case <-a.exited:
	default:
		return
	}
	p.current, p.last = nil, terminated(a.code, a.since, now())
	if time.Since(a.since.Time) > steadyAfter {
		p.backoff = 0
	}
	p.notBefore = time.Now().Add(p.backoff)
	time.AfterFunc(p.backoff, p.worker.wake)
	p.backoff = min(max(2*p.backoff, minBackoff), maxBackoff)
}

func (p *program) stop() {
	if p.reap(); p.current != nil {
		p.current.process.Stop()
		<-p.current.exited
	}
}

func exitCode(err error) int32 {
	exit, ok := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return 0
	case !ok:
		return 1
	case !exit.Exited():
		return killedCode
	}
	return int32(exit.ExitCode())
}
