package application

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/wire"
)

var onA = &ledger.Ledger{Members: map[string]*ledger.Assignment{"a": {}}}

func otherApp(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "other", Name: fmt.Sprint(i)}
}

func (r *room) fill(apps int) {
	for i := range apps {
		r.follow(otherApp(i), nil, onA)
	}
}

func TestTwoPassesCannotBothTakeTheLastPlace(t *testing.T) {
	var r room
	r.fill(wire.MaxApps - 1)
	first, second := otherApp(-1), otherApp(-2)
	want := func(app types.NamespacedName, want v1alpha1.Outcome) {
		t.Helper()
		if got := r.reserve(app, "a"); got != want {
			t.Fatalf("%s: %+v, want %+v", app, got, want)
		}
	}
	want(first, v1alpha1.Outcome{})
	want(first, v1alpha1.Outcome{})
	want(second, noRoom)
	if r.release(first) || !r.release(second) {
		t.Error("only the second was refused")
	}

	want(second, v1alpha1.Outcome{}) // the first stored nothing
	r.follow(second, nil, onA)
	r.release(second)
	want(first, noRoom)
	r.follow(second, onA, nil)
	want(first, v1alpha1.Outcome{})
}

func TestAFullClusterIsGivenNoNewAppAndTheOthersAre(t *testing.T) {
	m := newWorld(t, "a", "b").newTeam(t)
	m.hub.room.fill(wire.MaxApps)
	m.decide("a", "b")
	m.pass(0)
	if staying, _ := m.members(); !slices.Equal(staying, []string{"b"}) {
		t.Fatalf("members: %v", staying)
	}
	result, err := m.hub.Reconcile(t.Context(), reconcile.Request{NamespacedName: m.key})
	if err != nil || result.RequeueAfter <= 0 || result.RequeueAfter > roomRecheck {
		t.Errorf("tried again after %s: %v", result.RequeueAfter, err)
	}

	m.hub.room.follow(otherApp(0), onA, nil)
	m.pass(roomRecheck)
	if staying, _ := m.members(); !slices.Equal(staying, []string{"a", "b"}) {
		t.Fatalf("members, once there is room: %v", staying)
	}
}
