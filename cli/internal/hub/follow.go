package hub

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

const (
	// recheckInterval is how often the Leases are read while an app is quiet, since a lapse is not an event.
	recheckInterval = 3 * time.Second
	firstRetry      = 250 * time.Millisecond
	lastRetry       = 5 * time.Second
)

// Follower is told how an app stands.
type Follower struct {
	// See is called at the start, on each change and every few seconds, until it is done or fails. A deleted app is nil.
	See func(app *v1alpha1.FleetApplication, replicas Replicas) (done bool, err error)
	// Lost is called when the API server cannot be read. Follow tries again.
	Lost func(err error)
}

// Follow shows an app to f until f is done or ctx ends. It outlasts any loss of the API server.
func (c *Client) Follow(ctx context.Context, key client.ObjectKey, f Follower) error {
	s := following{Client: c, Follower: f, key: key, retry: firstRetry}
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

type following struct {
	*Client
	Follower
	key           client.ObjectKey
	retry         time.Duration
	watched, done bool
	result        error
}

// once lists and then watches, for as long as that watch lasts.
func (s *following) once(ctx context.Context) error {
	namespace, name := client.InNamespace(s.key.Namespace), client.MatchingFields{"metadata.name": s.key.Name}
	var list v1alpha1.FleetApplicationList
	if err := s.api.List(ctx, &list, namespace, name); err != nil {
		return s.explain(err, &list)
	}
	var app *v1alpha1.FleetApplication
	if len(list.Items) > 0 {
		app = &list.Items[0]
	}
	if err := s.show(ctx, app); err != nil || s.done {
		return err
	}
	events, err := s.api.Watch(ctx, &list, namespace, name, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	if err != nil {
		return s.explain(err, &list)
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
			if app, _ = event.Object.(*v1alpha1.FleetApplication); event.Type == watch.Deleted {
				app = nil
			}
		}
		if err := s.show(ctx, app); err != nil {
			return err
		}
	}
	return nil
}

func (s *following) show(ctx context.Context, app *v1alpha1.FleetApplication) error {
	replicas, err := s.Replicas(ctx)
	if err != nil {
		return err
	}
	if app != nil {
		s.tidy(app)
	}
	s.done, s.result = s.See(app, replicas)
	s.done = s.done || s.result != nil
	return nil
}
