//go:build e2e

package tests

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// staged is an app on the calm lab whose first wave is one spoke, and whose second is the other.
type staged struct {
	*app
	canary, rest *trail
	// first is the commit of revision 1.
	first string
}

// newStaged is newApp, with a label on the canary. That sorts last, so that no order by name passes for the waves'.
func newStaged(t *testing.T) *staged {
	t.Helper()
	l := calm.Join(t)
	a := newApp(t, l, l.Spokes[0].Name, l.Spokes[1].Name)
	a.label("{$APP-ring: canary}", l.Spokes[1].Name)
	return &staged{app: a, canary: a.follow(l.Spokes[1]), rest: a.follow(l.Spokes[0])}
}

// ship makes revision 1 stable, and only then adds the waves, so that their gates and timeouts apply to what follows.
func (s *staged) ship(waves string, specs ...string) {
	s.t.Helper()
	s.first = s.lab.Git(s.t, "rev-parse", s.name)
	s.create(specs...)
	s.await(healthy(2), stable(1))
	s.edit(waves)
	s.await(healthy(2), s.canary.given(s.first), s.rest.given(s.first))
}

// waves is a spec with more fields for each of the two.
func waves(canary, rest string) string {
	return fmt.Sprintf("{rollout: {waves: [{name: canary, selector: {matchLabels: {$APP-ring: canary}}, %s}, {name: rest, %s}]}}", canary, rest)
}

// push commits a version of the Deployment.
func (s *staged) push(version string) string {
	s.t.Helper()
	return s.commit(map[string]string{"v1/web.yaml": deployment(version)})
}

// A trail is every target revision that a spoke's Application has had, however briefly.
type trail struct {
	*labtest.Cluster
	mu      sync.Mutex
	targets []string
}

func (a *app) follow(spoke *labtest.Cluster) *trail {
	a.t.Helper()
	trail := &trail{Cluster: spoke}
	a.watchApplication(spoke, func(target string) {
		trail.mu.Lock()
		defer trail.mu.Unlock()
		trail.targets = slices.Compact(append(trail.targets, target))
	})
	return trail
}

func (a *app) watchApplication(spoke *labtest.Cluster, see func(target string)) (stop func()) {
	a.t.Helper()
	kind := &unstructured.UnstructuredList{}
	kind.SetGroupVersionKind(a.application().GroupVersionKind())
	return a.watch(spoke, kind, argoCDNamespace, func(object runtime.Object) {
		if object, ok := object.(*unstructured.Unstructured); ok {
			target, _, _ := unstructured.NestedString(object.Object, "spec", "source", "targetRevision")
			see(target)
		}
	})
}

// given checks the whole trail.
func (t *trail) given(commits ...string) check {
	return func(*app) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !slices.Equal(t.targets, commits) {
			return fmt.Errorf("%s was given %.7q, want %.7q", t.Name, t.targets, commits)
		}
		return nil
	}
}

func (t *trail) runs(version string) check { return runs(t.Cluster, version) }

// rollout checks how the rollout of a revision stands, and that its message has each fragment.
func rollout(revision int64, phase v1alpha1.Phase, fragments ...string) check {
	return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		if r := s.Rollout; r == nil || r.Revision != revision || r.Phase != phase {
			return fmt.Errorf("the rollout is %+v, want revision %d %s; clusters: %+v", r, revision, phase, s.Clusters)
		}
		return mentions(s.Rollout.Message, fragments...)
	})
}

func stable(revision int64) check {
	return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		if s.StableRevision != revision {
			return fmt.Errorf("the stable revision is %d, want %d", s.StableRevision, revision)
		}
		return nil
	})
}

// announced checks that the app has Events in this order, among others. Each is given as its type and reason.
func announced(want ...string) check {
	return func(a *app) error {
		var events eventsv1.EventList
		if err := a.lab.Hub.List(a.t.Context(), &events, client.InNamespace(teamNamespace), client.MatchingFields{"regarding.name": a.name}); err != nil {
			return err
		}
		// An Event's name ends in its time, in nanoseconds, and lists are sorted by name.
		var got []string
		left := want
		for _, e := range events.Items {
			if got = append(got, e.Type+" "+e.Reason); len(left) > 0 && left[0] == e.Type+" "+e.Reason {
				left = left[1:]
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("the Events are %q, want %q among them", got, want)
		}
		return nil
	}
}

// says checks that a field of the Application's status on a spoke mentions some text.
func says(spoke *trail, want string, field ...string) check {
	return func(a *app) error {
		object := a.application()
		readErr := a.read(spoke.Cluster, object)
		got, _, err := unstructured.NestedString(object.Object, append([]string{"status"}, field...)...)
		return errors.Join(readErr, err, mentions(got, want))
	}
}

// synced checks the commits that a spoke's Argo CD has synced, as its own history has them.
func synced(spoke *trail, commits ...string) check {
	return func(a *app) error {
		object := a.application()
		readErr := a.read(spoke.Cluster, object)
		history, _, err := unstructured.NestedSlice(object.Object, "status", "history")
		var got []string
		for _, entry := range history {
			got = append(got, fmt.Sprint(entry.(map[string]any)["revision"]))
		}
		if !slices.Equal(got, commits) {
			err = fmt.Errorf("%s has synced %.7q, want %.7q", spoke.Name, got, commits)
		}
		return errors.Join(readErr, err)
	}
}
