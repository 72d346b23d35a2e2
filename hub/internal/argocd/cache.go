package argocd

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

// Cache holds a T for each object that a Query selects. It is a manager.Runnable.
type Cache[T any] struct {
	query    Query
	informer toolscache.SharedIndexInformer
	convert  func(*unstructured.Unstructured) (T, error)

	mu          sync.Mutex
	objects     map[string]T // replaced and never edited, once it can be read
	problem     error
	subscribers []func()
}

// NewCache returns a Cache that decodes each object as an O, and keeps what convert makes of it.
func NewCache[O, T any](client dynamic.Interface, q Query, convert func(*O) T) *Cache[T] {
	selectors := func(o *metav1.ListOptions) { o.LabelSelector, o.FieldSelector = q.Labels, q.Fields }
	return &Cache[T]{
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
func (c *Cache[T]) Read() (map[string]T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problem != nil {
		return nil, c.problem
	}
	return c.objects, nil
}

// Subscribe adds a function to call when Read may answer differently.
func (c *Cache[T]) Subscribe(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, f)
}

// Start follows the objects until ctx ends.
func (c *Cache[T]) Start(ctx context.Context) error {
	handler, err := c.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { c.put(ctx, o) },
		UpdateFunc: func(_, o any) { c.put(ctx, o) },
		DeleteFunc: c.remove,
	})
	if err := errors.Join(err, c.informer.SetTransform(c.query.Transform), c.informer.SetWatchErrorHandlerWithContext(c.failed)); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		c.update(func() bool { c.problem = nil; return true })
	}
	return nil
}

func (c *Cache[T]) put(ctx context.Context, object any) {
	u, ok := object.(*unstructured.Unstructured)
	if !ok {
		return
	}
	value, err := c.convert(u)
	if err != nil {
		log.FromContext(ctx).Error(err, "Ignoring an object that cannot be decoded", "resource", c.query.Resource.Resource, "name", u.GetName())
		c.remove(u)
		return
	}
	c.edit(func() { c.objects[u.GetName()] = value })
}

func (c *Cache[T]) remove(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		c.edit(func() { delete(c.objects, name.Name) })
	}
}

func (c *Cache[T]) edit(change func()) {
	c.update(func() bool {
		if c.problem == nil {
			c.objects = maps.Clone(c.objects)
		}
		change()
		return c.problem == nil
	})
}

// failed explains a first read that fails. After one has succeeded, the copy stands, as in any cache.
func (c *Cache[T]) failed(ctx context.Context, reflector *toolscache.Reflector, err error) {
	if c.informer.HasSynced() {
		toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	var problem error
	switch resource := c.query.Resource.GroupResource(); {
	case apierrors.IsForbidden(err):
		problem = fmt.Errorf("the hub may not read %s in namespace %s; install Argo CD there or set the chart's argoCD.namespace, then upgrade the chart",
			resource, c.query.Namespace)
	case apierrors.IsNotFound(err):
		problem = fmt.Errorf("the hub does not serve %s; install Argo CD on it", resource)
	default:
		toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	c.update(func() bool {
		if c.problem == nil || c.problem.Error() == problem.Error() {
			return false
		}
		log.FromContext(ctx).Error(problem, "Cannot read Argo CD's settings")
		c.problem = problem
		return true
	})
}

// update runs change under the lock, and tells the subscribers if it returns true.
func (c *Cache[T]) update(change func() bool) {
	c.mu.Lock()
	news, subscribers := change(), c.subscribers
	c.mu.Unlock()
	if news {
		for _, f := range subscribers {
			f()
		}
	}
}
