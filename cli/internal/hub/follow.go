package hub

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

const (
	// recheckInterval is how often the Leases are read while an object is quiet, since a lapse is not an event.
	recheckInterval = 3 * time.Second
	firstRetry      = 250 * time.Millisecond
	lastRetry       = 5 * time.Second
)

// Follower is told how an object stands.
type Follower[T any] struct {
	// See is called at the start, on each change and every few seconds, until it is done or fails. A deleted object is nil.
	See func(object *T, replicas Replicas) (done bool, err error)
	// Lost is called when the API server cannot be read. Follow tries again.
	Lost func(err error)
}

// Follow shows an app to f until f is done or ctx ends. It outlasts any loss of the API server.
func (c *Client) Follow(ctx context.Context, key client.ObjectKey, f Follower[v1alpha1.FleetApplication]) error {
	return follow(ctx, c, &v1alpha1.FleetApplicationList{}, key, f)
}

// FollowCluster is Follow for a FleetCluster.
func (c *Client) FollowCluster(ctx context.Context, name string, f Follower[v1alpha1.FleetCluster]) error {
	return follow(ctx, c, &v1alpha1.FleetClusterList{}, client.ObjectKey{Name: name}, f)
}

func follow[T any](ctx context.Context, c *Client, empty client.ObjectList, key client.ObjectKey, f Follower[T]) error {
	s := following[T]{Client: c, Follower: f, empty: empty, key: key, retry: firstRetry}
	for {
		err := s.once(ctx)
		switch {
		case s.done:
			return s.result
		case ctx.Err() != nil:
			return ctx.Err()
		case !s.watched && (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)):
			return err // later on, it may only be an API server that is starting
		case err != nil:
			f.Lost(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.retry):
			s.retry = min(2*s.retry, lastRetry)
		}
	}
}

type following[T any] struct {
	*Client
	Follower[T]
	empty         client.ObjectList
	key           client.ObjectKey
	retry         time.Duration
	watched, done bool
	result        error
}

// once lists and then watches, for as long as that watch lasts.
func (s *following[T]) once(ctx context.Context) error {
	namespace, name := client.InNamespace(s.key.Namespace), client.MatchingFields{"metadata.name": s.key.Name}
	list, _ := s.empty.DeepCopyObject().(client.ObjectList)
	if err := s.api.List(ctx, list, namespace, name); err != nil {
		return s.explain(err, list)
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	var object runtime.Object
	if len(items) > 0 {
		object = items[0]
	}
	if err := s.show(ctx, object); err != nil || s.done {
		return err
	}
	events, err := s.api.Watch(ctx, list, namespace, name, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	if err != nil {
		return s.explain(err, list)
	}
	defer events.Stop()
	s.watched, s.retry = true, firstRetry
	for !s.done {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(recheckInterval):
		case event, open := <-events.ResultChan():
			if !open || event.Type == watch.Error {
				return nil // if something is wrong, the next list says what
			}
			if object = event.Object; event.Type == watch.Deleted {
				object = nil
			}
		}
		if err := s.show(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (s *following[T]) show(ctx context.Context, object runtime.Object) error {
	replicas, err := s.Replicas(ctx)
	if err != nil {
		return err
	}
	if object != nil {
		s.tidy(object)
	}
	typed, _ := any(object).(*T)
	s.done, s.result = s.See(typed, replicas)
	s.done = s.done || s.result != nil
	return nil
}
