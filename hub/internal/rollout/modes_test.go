package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestAnAutonomousClusterIsSkippedAndNeverOrderedToRemove(t *testing.T) {
	w := running(t, "a", "b")
	w.clusters["b"].Fleet.Spec.Mode = v1alpha1.ModeAutonomous
	w.absent["b"] = true
	w.pass("b")
	w.wantGiven("v1 -")

	w.absent["b"] = false
	w.pass()
	w.wantReady("True/RolledOut")
	if s := w.app.Status.Summary; s.Selected != 2 || s.Skipped != 1 {
		t.Errorf("summary %+v", s)
	}

	status := &w.clusters["b"].Fleet.Status
	status.Mode, status.ModeLocked = v1alpha1.ModeManaged, true
	w.pass()
	w.wantGiven("v1 v1")
}

func TestASuspendedClusterAndABrokenGlassKeepWhatTheyHave(t *testing.T) {
	w := running(t, "a", "b", "c")
	w.clusters["b"].Fleet.Spec.Suspended = true
	w.answer(v1alpha1.AppSkipped, "c")
	w.edit("v2")
	w.pass()
	w.wantGiven("v2 v1 v1")
	w.answer(v1alpha1.AppHealthy, "a")
	w.pass()
	w.wantReady("True/RolledOut")
	if s := w.app.Status.Summary; s.Skipped != 2 {
		t.Errorf("summary %+v", s)
	}

	w.clusters["b"].Fleet.Spec.Suspended = false
	w.answer(v1alpha1.AppHealthy, "c")
	w.pass()
	w.wantGiven("v2 v2 v2")
}

func TestWhatIsNotPermittedIsWithheld(t *testing.T) {
	w := running(t, "a")
	w.permit = func(_ string, apply *towlinev1.Apply) v1alpha1.Outcome {
		if strings.Contains(string(apply.GetSpec()), "v2") {
			return v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerProject}
		}
		return v1alpha1.Outcome{}
	}
	w.edit("v2")
	w.pass()
	w.wantGiven("v1")
	if worst := w.app.Status.Clusters[0]; worst.Layer != v1alpha1.LayerProject {
		t.Errorf("the worst cluster is %+v", worst)
	}
}

func (w *world) command(fields string) {
	w.annotate(v1alpha1.AnnotationCommand, fmt.Sprintf(`{"issued":%q,%s}`, w.now.Format(metav1.RFC3339Micro), fields))
}

func (w *world) wantOutcomes(want string) {
	w.t.Helper()
	var got []string
	for _, c := range w.app.Status.Command.Clusters {
		got = append(got, c.Name+"="+string(c.State))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("the outcomes are %v (%s), want %s", got, w.app.Status.Command.Rejected, want)
	}
}

func TestACommandChoosesItsClustersOnceAndOutlivesEditsUntilItExpires(t *testing.T) {
	w := running(t, "a", "b", "c")
	w.label("a", "ring", "x")
	w.label("b", "ring", "x")
	w.clusters["b"].Fresh = false
	w.command(`"verb":"Sync","selector":"ring=x"`)
	w.pass()
	w.label("c", "ring", "x")
	w.edit("v2")
	w.pass()
	stored, err := ledger.Encode(w.ledger)
	if err != nil {
		t.Fatal(err)
	}
	if w.ledger, err = ledger.Decode(stored); err != nil {
		t.Fatal(err)
	}
	w.clusters["a"].Fleet.Status.Apps[0].Command = v1alpha1.CommandOutcome{Sequence: w.now.UnixMilli(), State: v1alpha1.CommandSucceeded}
	if plan := w.pass(); plan.RecheckIn != time.Hour {
		t.Errorf("the next pass is in %s", plan.RecheckIn)
	}
	w.wantOutcomes("b=Pending a=Succeeded")
	w.now = w.now.Add(time.Hour)
	w.pass()
	w.wantOutcomes("b=Expired a=Succeeded")
}

func TestAnOlderCommandIsRejected(t *testing.T) {
	w := running(t, "a")
	w.command(`"verb":"Refresh"`)
	w.pass()
	w.now = w.now.Add(-time.Second)
	w.command(`"verb":"Sync"`)
	w.pass()
	if s := w.app.Status.Command; s.Verb != v1alpha1.VerbRefresh || !strings.Contains(s.Rejected, "not issued after") {
		t.Errorf("status %+v", s)
	}
}
