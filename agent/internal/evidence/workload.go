package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
)

const (
	// maxRead bounds the Pods, and the Services, that are read. Each takes a request.
	maxRead     = 100
	readsAtOnce = 4
)

type workload struct {
	pods     []corev1.Pod
	services []corev1.Service
	// unread is why those may not be all.
	unread error
}

func readWorkload(ctx context.Context, argoCD inspect.ArgoCD) (w workload) {
	tree, err := argoCD.Tree(ctx)
	if err != nil {
		return workload{unread: err}
	}
	w.pods, w.unread = read[corev1.Pod](ctx, argoCD, tree, "Pod")
	w.services, err = read[corev1.Service](ctx, argoCD, tree, "Service")
	w.unread = cmp.Or(w.unread, err)
	return w
}

func read[T any](ctx context.Context, argoCD inspect.ArgoCD, tree []inspect.Node, kind string) ([]T, error) {
	nodes := slices.DeleteFunc(slices.Clone(tree), func(n inspect.Node) bool { return n.Group != "" || n.Kind != kind })
	slices.SortFunc(nodes, func(a, b inspect.Node) int { return strings.Compare(a.String(), b.String()) })
	objects := make([]T, min(len(nodes), maxRead))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i := range objects {
		group.Go(func() error {
			text, err := argoCD.Live(ctx, nodes[i])
			if err != nil {
				return fmt.Errorf("read %s: %w", nodes[i], err)
			}
			return json.Unmarshal(text, &objects[i])
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(nodes) > maxRead {
		return objects, fmt.Errorf("only %d of %d %ss were read", maxRead, len(nodes), kind)
	}
	return objects, nil
}

func proveWorkload(app *argo.Application, w workload) (p answer.Proof) {
	health := app.Status.Health.Status
	p.Note("Argo CD", "health", health)
	p.Note("Argo CD", "images named", strings.Join(app.Status.Summary.Images, ", "))
	var doubt string
	for i := range w.pods {
		doubt = cmp.Or(doubt, notePod(&p, &w.pods[i]))
	}
	for _, service := range w.services {
		noteService(&p, &service, w.pods)
	}
	switch {
	case health == "Degraded" || health == "Missing":
		return p.Conclude(answer.Failed, "Argo CD finds the app %s", health)
	case w.unread != nil:
		return p.Conclude(answer.Unproven, "not all that runs was seen: %s", judge.Clean(w.unread.Error()))
	case doubt != "":
		return p.Conclude(answer.Unproven, "%s", doubt)
	case health != "Healthy":
		return p.Conclude(answer.Unproven, "Argo CD finds the app %s", cmp.Or(health, "Unknown"))
	case !slices.ContainsFunc(w.pods, ready):
		return p.Conclude(answer.Absent, "Argo CD finds the app Healthy, and knows no running Pod of it")
	}
	return p.Conclude(answer.Proven, "every running Pod is ready, at a known digest")
}

func ready(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// notePod returns why the Pod stands in the way of proof, if it does. One that has ended or is ending does not.
func notePod(p *answer.Proof, pod *corev1.Pod) (doubt string) {
	subject := answer.Resource{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}.String()
	p.Note(subject, "phase", pod.Status.Phase)
	p.Note(subject, "ready", ready(*pod))
	digests := map[string]string{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		digests[status.Name] = status.ImageID
	}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range containers {
		p.Note(subject, "image of "+c.Name, c.Image)
		if p.Note(subject, "digest of "+c.Name, digests[c.Name]); digests[c.Name] == "" {
			doubt = fmt.Sprintf("%s reports no digest for container %s", subject, c.Name)
		}
	}
	p.Note(subject, "refers to", strings.Join(references(pod.Spec.Volumes, containers), ", "))
	switch {
	case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return ""
	case !ready(*pod):
		return subject + " is not ready"
	}
	return doubt
}

// references names the ConfigMaps and Secrets that a Pod reads. None of them is opened.
func references(volumes []corev1.Volume, containers []corev1.Container) []string {
	names := sets.New[string]()
	for _, v := range volumes {
		switch {
		case v.ConfigMap != nil:
			names.Insert("ConfigMap/" + v.ConfigMap.Name)
		case v.Secret != nil:
			names.Insert("Secret/" + v.Secret.SecretName)
		case v.Projected != nil:
			for _, s := range v.Projected.Sources {
				if s.ConfigMap != nil {
					names.Insert("ConfigMap/" + s.ConfigMap.Name)
				} else if s.Secret != nil {
					names.Insert("Secret/" + s.Secret.Name)
				}
			}
		}
	}
	for _, c := range containers {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				names.Insert("ConfigMap/" + from.ConfigMapRef.Name)
			} else if from.SecretRef != nil {
				names.Insert("Secret/" + from.SecretRef.Name)
			}
		}
		for _, env := range c.Env {
			if from := cmp.Or(env.ValueFrom, &corev1.EnvVarSource{}); from.ConfigMapKeyRef != nil {
				names.Insert("ConfigMap/" + from.ConfigMapKeyRef.Name)
			} else if from.SecretKeyRef != nil {
				names.Insert("Secret/" + from.SecretKeyRef.Name)
			}
		}
	}
	return sets.List(names)
}

func noteService(p *answer.Proof, service *corev1.Service, pods []corev1.Pod) {
	subject := answer.Resource{Kind: "Service", Namespace: service.Namespace, Name: service.Name}.String()
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
	}
	p.Note(subject, "type", service.Spec.Type)
	p.Note(subject, "ports", strings.Join(ports, ", "))
	if len(service.Spec.Selector) == 0 {
		return
	}
	selector, selected := labels.SelectorFromValidatedSet(service.Spec.Selector), 0
	for _, pod := range pods {
		if pod.Namespace == service.Namespace && ready(pod) && selector.Matches(labels.Set(pod.Labels)) {
			selected++
		}
	}
	p.Note(subject, "ready Pods selected, of those listed", selected)
}
