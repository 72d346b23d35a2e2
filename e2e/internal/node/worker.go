package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const retryInterval = time.Second

// A worker looks after one Pod, from one goroutine.
type worker struct {
	node     *Node
	name     types.NamespacedName
	uid      types.UID
	dir      string
	since    metav1.Time
	woken    chan struct{}
	programs map[string]*program // by container
	volumes  map[string]files    // as last written, by name
	// addresses is written under the Node's lock, for Address.
	addresses map[int32]string
	// requests are log lines, by container, also under that lock.
	requests map[string][]string
}

func newWorker(n *Node, pod *corev1.Pod) *worker {
	return &worker{
		node:     n,
		name:     types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		uid:      pod.UID,
		dir:      filepath.Join(n.opts.Dir, fmt.Sprintf("%s_%s_%.8s", pod.Namespace, pod.Name, pod.UID)),
		since:    now(),
		woken:    make(chan struct{}, 1),
		programs: map[string]*program{},
		volumes:  map[string]files{},
		requests: map[string][]string{},
	}
}

func (w *worker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// run returns when the Pod is gone or ctx ends.
func (w *worker) run(ctx context.Context) {
	log := w.node.opts.Log.WithValues("pod", w.name)
	defer func() {
		w.stopPrograms()
		if err := os.RemoveAll(w.dir); err != nil {
			log.Error(err, "Cannot remove the Pod's folder")
		}
	}()
	alarm := time.AfterFunc(retryInterval, w.wake)
	defer alarm.Stop()
	for ctx.Err() == nil {
		pod, err := w.node.pods.Pods(w.name.Namespace).Get(w.name.Name)
		if err != nil || pod.UID != w.uid {
			return
		}
		if err := w.sync(ctx, pod); err != nil && ctx.Err() == nil {
			// These two only mean that the cache is behind.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				log.Error(err, "Cannot sync the Pod")
			}
			alarm.Reset(retryInterval)
		}
		select {
		case <-ctx.Done():
		case <-w.woken:
		}
	}
}

func (w *worker) sync(ctx context.Context, pod *corev1.Pod) error {
	pods := w.node.client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		return w.finishDeleting(ctx, pod)
	case pod.Spec.NodeName == "":
		// The API server deletes an unbound Pod at once, so its successor would start beside a process that still runs.
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	case finished(pod):
		return nil
	}
	containers := make([]corev1.ContainerStatus, len(pod.Spec.Containers))
	for i := range pod.Spec.Containers {
		containers[i] = w.syncContainer(ctx, pod, &pod.Spec.Containers[i])
	}
	return w.report(ctx, pod, podStatus(pod, containers, w.since, now()))
}

func (w *worker) syncContainer(ctx context.Context, pod *corev1.Pod, c *corev1.Container) corev1.ContainerStatus {
	p := w.programs[c.Name]
	if len(c.Command) == 0 || w.node.opts.Programs[c.Command[0]] == "" || !healthyImage(c.Image) {
		if p != nil {
			p.stop()
			delete(w.programs, c.Name)
		}
		return simulate(c, pod.Spec.RestartPolicy, w.since)
	}
	if p == nil {
		p = &program{worker: w}
		w.programs[c.Name] = p
	}
	return p.sync(ctx, pod, c)
}

func (w *worker) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := w.node.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (w *worker) finishDeleting(ctx context.Context, pod *corev1.Pod) error {
	w.stopPrograms()
	if !finished(pod) {
		// The Job controller may keep its finalizer on a Pod until that has a final phase.
		return w.report(ctx, pod, killedStatus(pod, w.since, now()))
	}
	return w.node.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (w *worker) stopPrograms() {
	w.node.mu.Lock()
	w.addresses = nil
	w.node.mu.Unlock()
	for _, p := range w.programs {
		p.stop()
	}
	clear(w.programs)
}

// now has the API's precision, so that a status equals itself when it is read back.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
