//go:build e2e && long

package tests

import (
	"testing"

	"towline.io/towline/api/v1alpha1"
)

// No replica that is alive has ever heard from the cluster.
func TestLongStatusOfADeadReplicaGoesStale(t *testing.T) {
	l := rough.Own(t)
	spoke := l.Spokes[0]
	s := newAppSet(t, l, spoke.Name)
	s.create()
	s.await(reported(spoke.Name, "Synced", "Healthy"))

	l.Do(t, "kill", "hub")
	heal := l.Break(t, "cut", spoke.Name)
	l.Do(t, "revive", "hub")
	s.await(hubCondition(spoke.Name, v1alpha1.ApplicationConditionStale, "has been stale since"), reported(spoke.Name, "Unknown", "Unknown"))

	heal()
	s.await(reported(spoke.Name, "Synced", "Healthy"))
}
