package rollout

import (
	"fmt"
	"testing"

	"towline.io/towline/api/v1alpha1"
)

func TestOldHealthDoesNotCountForANewOrder(t *testing.T) {
	w := running(t, "a")
	w.edit("v2")
	w.pass()
	w.wantReady("False/Progressing")
	if want := (v1alpha1.Summary{Selected: 1, Progressing: 1}); w.app.Status.Summary != want {
		t.Errorf("summary: %+v", w.app.Status.Summary)
	}
}

func TestStaleIsNeitherHealthyNorFailed(t *testing.T) {
	w := running(t, "a", "b", "c", "d")
	w.answer(v1alpha1.AppFailed, "b")
	w.clusters["a"].Fresh, w.clusters["b"].Fresh = false, false
	w.pass()
	w.wantReady("True/RolledOut")
	if want := (v1alpha1.Summary{Selected: 4, Updated: 4, Healthy: 2, Stale: 2}); w.app.Status.Summary != want {
		t.Errorf("summary: %+v", w.app.Status.Summary)
	}

	w.clusters["c"].Fresh = false
	w.pass()
	w.wantReady("Unknown/ClustersStale")
}

func TestTheWorstClustersAreListedFirstAndBounded(t *testing.T) {
	var names []string
	for i := range 3 * clustersShown {
		names = append(names, fmt.Sprintf("c%02d", i))
	}
	w := newWorld(t, names...)
	w.pass()
	w.answer(v1alpha1.AppFailed, "c59")
	w.clusters["c58"].Fresh = false
	w.pass()
	if got := w.app.Status.Clusters; len(got) != clustersShown || got[0].Name != "c59" || got[1].Name != "c58" || got[2].Name != "c00" {
		t.Errorf("clusters: %+v", got)
	}
}
