package rollout

import (
	"testing"
	"time"

	"towline.io/towline/api/v1alpha1"
)

// tiered returns a world that is stable with a template that reads a label. Cluster "a" is the canary.
func tiered(t *testing.T, rollout string, clusters ...string) *world {
	w := newWorld(t, clusters...)
	w.edit("{{ .cluster.labels.tier }}")
	w.retier("old", clusters...)
	w.report(healthy, clusters...)
	w.label("a", "ring", "canary")
	w.setRollout(rollout)
	return w
}

func (w *world) retier(tier string, clusters ...string) {
	for _, name := range clusters {
		w.label(name, "tier", tier)
	}
	w.gather()
}

func (w *world) gather() {
	w.pass()
	w.wait(gatherFor)
}

func TestChangedLabelsGoThroughTheWavesAndAreRolledBack(t *testing.T) {
	w := tiered(t, canaryFirst, "a", "b")
	w.retier("new", "a", "b")
	w.wantGiven("new old")
	w.report(failed, "a")
	w.report(healthy, "a")
	w.wait(time.Hour)
	w.wantGiven("old old")
	w.wantReady("False/RolledBack")
	w.retier("old", "a", "b")
	w.wantReady("True/RolledOut")
}

func TestChangedLabelsWaitForACanaryThatGoesOffline(t *testing.T) {
	w := tiered(t, canaryFirst, "a", "b", "c")
	w.retier("new", "a", "b")
	w.clusters["a"].Fresh = false
	w.gather()
	w.retier("new", "c")
	w.wantGiven("new old old")
	w.wantPhase(v1alpha1.PhaseStalled, "offline")
}

func TestChangedLabelsWaitForACanaryThatWasOfflineUntilAnotherIsLabelled(t *testing.T) {
	w := tiered(t, canaryFirst, "a", "b", "c")
	w.clusters["a"].Fresh = false
	w.retier("new", "a", "b", "c")
	w.gather()
	w.wantGiven("old old old")
	w.label("b", "ring", "canary")
	w.pass()
	w.wantGiven("old new old")
}

func TestAnOfflineClusterThatGuardsNoOtherStallsNothing(t *testing.T) {
	w := tiered(t, canaryFirst, "a", "b")
	w.clusters["b"].Fresh = false
	w.retier("new", "a", "b")
	w.report(healthy, "a")
	w.wantReady("True/RolledOut")
}

func TestAHaltedCanaryStillGuardsTheNextChange(t *testing.T) {
	w := tiered(t, canaryFirst, "a", "b", "c")
	w.app.Spec.Rollout.OnFailure = v1alpha1.FailureHalt
	w.retier("new", "a", "b")
	w.report(failed, "a")
	w.retier("new", "c")
	w.wantGiven("new old old")
	w.report(healthy, "a")
	w.wantGiven("new new new")
}

func TestACrowdOfNewClustersMeetsTheCanariesFirst(t *testing.T) {
	w := staged(t, canaryFirst, "a")
	w.join("b")
	w.join("c")
	w.pass()
	w.join("d").Managed.Labels["ring"] = "canary"
	w.wait(gatherFor)
	w.wantGiven("v1 - - v1")
	w.report(healthy, "d")
	w.wantGiven("v1 v1 v1 v1")
}

func TestACrowdWaitsForItsFailedCanary(t *testing.T) {
	w := staged(t, canaryFirst, "a")
	w.join("b")
	w.join("c").Managed.Labels["ring"] = "canary"
	w.gather()
	w.report(failed, "c")
	w.join("d")
	w.gather()
	w.wantGiven("v1 - v1 v1") // a lone arrival gets stable at once
	w.verb(v1alpha1.AnnotationRetry, w.app.Status.Rollout.ID)
	w.wantGiven("v1 - v1 v1")
	w.report(healthy, "c")
	w.wantGiven("v1 v1 v1 v1")
}
