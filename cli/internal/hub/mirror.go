package hub

import (
	"context"
	"math"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Mirror keeps a store filled with a kind's objects in one namespace, or in all, until ctx ends. It tells report of
// each failure to list or watch, after which it tries again, and passes nil once the store is being kept up.
func (c *Client) Mirror(ctx context.Context, kind client.ObjectList, namespace string, store cache.ReflectorStore, report func(error)) {
	empty := func() client.ObjectList { return kind.DeepCopyObject().(client.ObjectList) }
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := empty()
			err := c.api.List(ctx, list, &client.ListOptions{Namespace: namespace, Limit: options.Limit, Continue: options.Continue})
			if err != nil {
				report(c.explain(err, kind))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := c.api.Watch(ctx, empty(), &client.ListOptions{Namespace: namespace, Raw: &options})
			report(c.explain(err, kind))
			return events, err
		},
	}}
	quiet := logr.Discard()
	cache.NewReflectorWithOptions(source, nil, store, cache.ReflectorOptions{
		Logger:  &quiet,
		Backoff: &wait.Backoff{Duration: firstRetry, Cap: lastRetry, Factor: 2, Steps: math.MaxInt},
	}).RunWithContext(logr.NewContext(ctx, quiet))
}

// listThenWatch turns streamed lists off, so that an open watch means that the store is complete.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// CanList returns the reason why a kind cannot be listed in a namespace, or in all, if there is one.
func (c *Client) CanList(ctx context.Context, kind client.ObjectList, namespace string) error {
	return c.explain(c.api.List(ctx, kind, client.InNamespace(namespace), client.Limit(1)), kind)
}
