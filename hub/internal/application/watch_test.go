package application

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/membership"
)

// waits records how long each wake is put off.
type waits struct {
	membership.Queue
	after []time.Duration
}

func (w *waits) AddAfter(_ reconcile.Request, after time.Duration) { w.after = append(w.after, after) }

func TestALossOfFreshnessDoesNotWaitForALargeAppsPace(t *testing.T) {
	m := running(t, "a")
	stored, err := m.hub.Ledgers.Get(m.key)
	must(t, err)
	large := stored.Clone()
	for i := range 10_000 {
		large.Members[fmt.Sprint("c", i)] = large.Members["a"]
	}
	must(t, m.hub.Ledgers.Save(t.Context(), stored, large))

	stale := m.view.Cluster("a").Fleet
	live := stale.DeepCopy()
	live.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionFresh, Status: metav1.ConditionTrue}}
	var q waits
	m.hub.onCluster().Update(t.Context(), event.UpdateEvent{ObjectOld: live, ObjectNew: stale}, &q)
	m.hub.onCluster().Update(t.Context(), event.UpdateEvent{ObjectOld: stale, ObjectNew: live}, &q)
	if len(q.after) != 2 || q.after[0] != time.Second || q.after[1] < 2*time.Second {
		t.Errorf("the loss and the return wait %v", q.after)
	}
}

// lagging is a cache that still has an older version of the app.
type lagging struct {
	client.Client
	app *v1alpha1.FleetApplication
}

func (l lagging) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	l.app.DeepCopyInto(into.(*v1alpha1.FleetApplication))
	return nil
}

func TestTheHubsOwnStatusWakesOnlyAPassThatMissedIt(t *testing.T) {
	m := running(t, "a")
	before := m.app()
	m.annotate(v1alpha1.AnnotationRefresh, "now")
	asked := m.app()
	m.pass(0)
	written := event.UpdateEvent{ObjectOld: asked, ObjectNew: m.app()}
	var q waits
	if m.hub.onApp().Update(t.Context(), written, &q); len(q.after) != 0 {
		t.Error("its own write woke the app")
	}

	m.hub.client = lagging{m.Client, before}
	result, err := m.hub.Reconcile(t.Context(), reconcile.Request{NamespacedName: m.key})
	must(t, err)
	if m.hub.onApp().Update(t.Context(), written, &q); result.RequeueAfter != m.hub.pace(m.key) || len(q.after) != 1 {
		t.Errorf("a pass over an older status is made again in %s, and woken %d times", result.RequeueAfter, len(q.after))
	}
}

func TestARushDoesNotHoldBadNews(t *testing.T) {
	m := newWorld(t, "a", "b").newTeam(t)
	m.decide("a")
	m.pass(0)
	app := m.app()
	app.Spec.Adopt = true
	must(t, m.Update(t.Context(), app))
	m.hub.schedule.rush(m.clock.Now())
	m.hub.schedule.edited(m.key, m.clock.Now())
	if m.pass(0); m.app().Status.ObservedGeneration == app.Generation {
		t.Fatal("the rush held nothing")
	}
	m.decide("a", "b")
	if m.pass(0); m.app().Status.Summary.Stale != 2 {
		t.Errorf("summary %+v: both clusters are stale", m.app().Status.Summary)
	}
}
