//go:build e2e

package tests

import (
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// settle is how long to watch for what must not happen. It outlasts an app's grace several times.
const settle = 4 * time.Second

// A check returns what is not yet as it says.
type check func(*app) error

// await waits until the checks pass together.
func (a *app) await(checks ...check) {
	a.t.Helper()
	labtest.Eventually(a.t, func() error { return a.run(checks) })
}

// expect requires that the checks pass now.
func (a *app) expect(checks ...check) {
	a.t.Helper()
	must(a.t, a.run(checks))
}

// hold requires that the checks pass now and go on passing.
func (a *app) hold(checks ...check) {
	a.t.Helper()
	labtest.Consistently(a.t, settle, func() error { return a.run(checks) })
}

func (a *app) run(checks []check) error {
	a.hub = &v1alpha1.FleetApplication{}
	err := a.lab.Hub.Get(a.t.Context(), client.ObjectKey{Namespace: teamNamespace, Name: a.name}, a.hub)
	if apierrors.IsNotFound(err) {
		a.hub = nil
	} else if err != nil {
		return err
	}
	for _, check := range checks {
		if err := check(a); err != nil {
			return err
		}
	}
	return nil
}

// never fails the test if any status that the hub writes for the app, however briefly, is as bad says.
// It watches until stop is called or the test ends.
func (a *app) never(what string, bad func(v1alpha1.FleetApplicationStatus) bool) (stop func()) {
	a.t.Helper()
	return a.watch(a.lab.Hub, &v1alpha1.FleetApplicationList{}, teamNamespace, func(object runtime.Object) {
		if object, ok := object.(*v1alpha1.FleetApplication); ok && bad(object.Status) {
			a.t.Errorf("the app was %s: %+v", what, object.Status)
		}
	})
}

// watch passes on every version of the object that has the app's name, until stop is called or the test ends.
func (a *app) watch(c *labtest.Cluster, kind client.ObjectList, namespace string, see func(runtime.Object)) (stop func()) {
	a.t.Helper()
	watch, err := c.Watch(a.t.Context(), kind, client.InNamespace(namespace), client.MatchingFields{metav1.ObjectNameField: a.name})
	must(a.t, err)
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for event := range watch.ResultChan() {
			see(event.Object)
		}
		select {
		case <-stopping:
		case <-a.t.Context().Done():
		default:
			a.t.Errorf("the watch on %s ended early", c.Name)
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		watch.Stop()
		<-done
	})
	a.t.Cleanup(stop)
	return stop
}

// onStatus makes a check that needs the hub to have reported on the app's current generation.
func onStatus(f func(v1alpha1.FleetApplicationStatus) error) check {
	return func(a *app) error {
		switch {
		case a.hub == nil:
			return errors.New("the hub has no such app")
		case a.hub.Status.ObservedGeneration != a.hub.Generation:
			return errors.New("the status is of an older generation")
		}
		return f(a.hub.Status)
	}
}
