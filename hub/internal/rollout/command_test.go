package rollout

import (
	"strings"
	"testing"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// passFromStorage plans as a new leader would that has only the stored ledger.
func (w *world) passFromStorage() {
	w.t.Helper()
	stored, err := ledger.Encode(w.ledger)
	if err == nil {
		w.ledger, err = ledger.Decode(stored)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.app.Status = v1alpha1.FleetApplicationStatus{}
	if w.pass().Changed {
		w.t.Error("a quiet pass changed the ledger")
	}
}

func TestACommandDatedAheadStaysRejectedWhenItsTimeComes(t *testing.T) {
	w := running(t, "a")
	w.now = w.now.Add(3 * time.Hour)
	w.command(`"verb":"Sync","prune":true`)
	w.now = w.now.Add(-3 * time.Hour)
	if !w.pass().Changed {
		t.Error("the rejection is not stored")
	}
	w.now = w.now.Add(3 * time.Hour)
	w.passFromStorage()
	if s := w.app.Status.Command; s.Sequence != 0 || !strings.Contains(s.Rejected, "ahead of the hub's clock") {
		t.Fatalf("status %+v", s)
	}
	w.now = w.now.Add(time.Millisecond)
	w.command(`"verb":"Sync"`)
	w.pass()
	w.wantOutcomes("a=Pending")
}

func TestAChosenClusterThatGoesIsStillCounted(t *testing.T) {
	w := running(t, "autonomous", "done", "leaver", "stays", "unenrolled")
	w.command(`"verb":"Sync"`)
	w.clusters["done"].Fleet.Status.Apps[0].Command = v1alpha1.CommandOutcome{Sequence: w.now.UnixMilli(), State: v1alpha1.CommandSucceeded}
	w.pass()
	w.clusters["autonomous"].Fleet.Spec.Mode = v1alpha1.ModeAutonomous
	w.clusters["done"].Fleet.Spec.Mode, w.clusters["done"].Fleet.Status.Apps = v1alpha1.ModeAutonomous, nil
	w.clusters["unenrolled"].Fleet.Labels = nil
	w.absent["leaver"] = true
	const want = "autonomous=Failed leaver=Failed unenrolled=Failed stays=Pending done=Succeeded"
	w.pass("leaver")
	w.wantOutcomes(want)
	w.passFromStorage()
	w.wantOutcomes(want)

	w.clusters["autonomous"].Fleet.Spec.Mode = v1alpha1.ModeManaged
	w.pass()
	if s := w.app.Status.Command; s.Failed != 3 || s.Pending != 1 || s.Succeeded != 1 || w.ledger.Commanded.Has("autonomous") {
		t.Errorf("once it is back, the status is %+v and the command is for %v", s, w.ledger.Commanded)
	}
	w.now = w.now.Add(time.Second)
	w.command(`"verb":"Refresh"`)
	w.pass()
	w.wantOutcomes("autonomous=Pending stays=Pending")
}

func TestACommandIsRefusedWhereTheProjectNoLongerPermitsTheApp(t *testing.T) {
	w := running(t, "a", "b")
	permitAll := w.permit
	w.permit = func(cluster string, _ *towlinev1.Apply) v1alpha1.Outcome {
		if cluster == "b" {
			return v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerProject, Message: "not your project"}
		}
		return v1alpha1.Outcome{}
	}
	w.command(`"verb":"Sync","prune":true`)
	w.pass()
	w.permit = permitAll
	w.passFromStorage()
	w.wantOutcomes("b=Refused a=Pending")
	if why := w.app.Status.Command.Clusters[0].Message; why != "not your project" || w.ledger.Commanded.Has("b") {
		t.Errorf("it says %q, and the command is for %v", why, w.ledger.Commanded)
	}
}
