// Package mirror keeps a typed copy of objects in the hub's Argo CD namespace. That namespace, its CRDs and the right
// to read it may all come after Towline, and the manager's own cache would hold up the whole hub until they do.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ErrLoading means that the first read has neither ended nor failed.
var ErrLoading = errors.New("not read yet")

// Query selects objects.
type Query struct {
	Resource       schema.GroupVersionResource
	Namespace      string
	Labels, Fields string
	// Transform, if set, cuts each object down as it arrives.
	Transform toolscache.TransformFunc
}

// Mirror holds a T for each object. It is a manager.Runnable.
type Mirror[T any] struct {
	query    Query
	informer toolscache.SharedIndexInformer
	convert  func(*unstructured.Unstructured) (T, error)

	mu          sync.Mutex
	objects     map[string]T // replaced and never edited, once it can be read
	problem     error
	subscribers []func()
}

// New returns a Mirror that decodes each object as an O, and keeps what convert makes of it.
func New[O, T any](client dynamic.Interface, q Query, convert func(*O) T) *Mirror[T] {
	selectors := func(o *metav1.ListOptions) { o.LabelSelector, o.FieldSelector = q.Labels, q.Fields }
	return &Mirror[T]{
		query: q, objects: map[string]T{}, problem: ErrLoading,
		informer: dynamicinformer.NewFilteredDynamicInformer(client, q.Resource, q.Namespace, 0, nil, selectors).Informer(),
		convert: func(u *unstructured.Unstructured) (value T, err error) {
			var object O
			if err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err == nil {
				value = convert(&object)
			}
			return value, err
		},
	}
}

// Read returns every object by name, or why it cannot. The caller must not edit the map.
func (m *Mirror[T]) Read() (map[string]T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.problem != nil {
		return nil, m.problem
	}
	return m.objects, nil
}

// Subscribe adds a function to call when Read may answer differently.
func (m *Mirror[T]) Subscribe(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers = append(m.subscribers, f)
}

// Start follows the objects until ctx ends.
func (m *Mirror[T]) Start(ctx context.Context) error {
	handler, err := m.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { m.put(ctx, o) },
		UpdateFunc: func(_, o any) { m.put(ctx, o) },
		DeleteFunc: m.remove,
	})
	if err := errors.Join(err, m.informer.SetTransform(m.query.Transform), m.informer.SetWatchErrorHandlerWithContext(m.failed)); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { m.informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		m.update(func() bool { m.problem = nil; return true })
	}
	return nil
}

func (m *Mirror[T]) put(ctx context.Context, object any) {
	u, ok := object.(*unstructured.Unstructured)
	if !ok {
		return
	}
	value, err := m.convert(u)
	if err != nil {
		log.FromContext(ctx).Error(err, "Ignoring an object that cannot be decoded", "resource", m.query.Resource.Resource, "name", u.GetName())
		m.remove(u)
		return
	}
	m.edit(func() { m.objects[u.GetName()] = value })
}

func (m *Mirror[T]) remove(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		m.edit(func() { delete(m.objects, name.Name) })
	}
}

func (m *Mirror[T]) edit(change func()) {
	m.update(func() bool {
		if m.problem == nil {
			m.objects = maps.Clone(m.objects)
		}
		change()
		return m.problem == nil
	})
}

// failed explains a first read that fails. After one has succeeded, the copy stands, as in any cache.
func (m *Mirror[T]) failed(ctx context.Context, reflector *toolscache.Reflector, err error) {
	if m.informer.HasSynced() {
		toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	var problem error
	switch resource := m.query.Resource.GroupResource(); {
	case apierrors.IsForbidden(err):
		problem = fmt.Errorf("the hub may not read %s in namespace %s; install Argo CD there or set the chart's argoCD.namespace, then upgrade the chart",
			resource, m.query.Namespace)
	case apierrors.IsNotFound(err):
		problem = fmt.Errorf("the hub does not serve %s; install Argo CD on it", resource)
	default:
		toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	m.update(func() bool {
		if m.problem == nil || m.problem.Error() == problem.Error() {
			return false
		}
		log.FromContext(ctx).Error(problem, "Cannot read Argo CD's settings")
		m.problem = problem
		return true
	})
}

// update runs change under the lock, and tells the subscribers if it returns true.
func (m *Mirror[T]) update(change func() bool) {
	m.mu.Lock()
	news, subscribers := change(), m.subscribers
	m.mu.Unlock()
	if news {
		for _, f := range subscribers {
			f()
		}
	}
}
