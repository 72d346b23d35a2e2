package application

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/internal/wire"
)

func TestAFullClusterIsGivenNoNewAppAndTheOthersAre(t *testing.T) {
	m := newWorld(t, "a", "b").newTeam(t)
	other := func(i int) types.NamespacedName { return types.NamespacedName{Namespace: "other", Name: fmt.Sprint(i)} }
	for i := range wire.MaxApps {
		m.hub.Ledgers.Room.Reserve(other(i), "a")
	}
	m.decide("a", "b")
	m.pass(0)
	if staying, _ := m.members(); !slices.Equal(staying, []string{"b"}) {
		t.Fatalf("members: %v", staying)
	}
	result, err := m.hub.Reconcile(t.Context(), reconcile.Request{NamespacedName: m.key})
	if err != nil || result.RequeueAfter <= 0 || result.RequeueAfter > roomRecheck {
		t.Errorf("tried again after %s: %v", result.RequeueAfter, err)
	}

	m.hub.Ledgers.Room.Release(other(0))
	m.pass(roomRecheck)
	if staying, _ := m.members(); !slices.Equal(staying, []string{"a", "b"}) {
		t.Fatalf("members, once there is room: %v", staying)
	}
}
