//go:build e2e

package tests

import (
	"fmt"
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestLocalChangesAreUndoneWithTheHubAway(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	kept := a.sameWorkload(spoke)
	// A path that does not exist, since Argo CD may act on an edit before the agent undoes it.
	edit := func() { a.patch(spoke, a.application(), "spec: {source: {path: elsewhere}}") }
	remove := func() { must(t, spoke.Delete(t.Context(), a.application())) }
	heal := l.Break(t, "cut", spoke.Name)

	for _, change := range []func(){edit, remove} {
		change()
		a.await(hasPath(spoke, "v1"))

		// The new agent has only what the old one stored on the spoke.
		l.Suspend(t, "agent-"+spoke.Name)
		change()
		l.Do(t, "restart", "agent/"+spoke.Name)
		a.await(hasPath(spoke, "v1"))
	}

	reconnected := a.newStream(spoke)
	heal()
	a.await(reconnected, healthy(1))
	a.expect(kept)
}

func TestKilledAgentRemovesNothing(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	intact, reconnected := a.intact(spoke), a.newStream(spoke)

	l.Do(t, "restart", "agent/"+spoke.Name)
	a.await(reconnected, healthy(1))
	a.hold(intact)
}

// newStream returns a check that a spoke's agent has connected again, so that the hub's status is not an old one.
func (a *app) newStream(spoke *labtest.Cluster) check {
	a.t.Helper()
	before := a.claim(spoke.Name)
	return onCluster(spoke.Name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		if s.Link.Claim == before {
			return fmt.Errorf("the claim is still %d", before)
		}
		return nil
	})
}

func (a *app) claim(cluster string) (claim int64) {
	a.t.Helper()
	a.expect(onCluster(cluster, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		claim = s.Link.Claim
		return nil
	}))
	return claim
}
