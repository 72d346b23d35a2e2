package rollout

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/api/v1alpha1"
)

func TestASettledAppChangesNothing(t *testing.T) {
	w := running(t, "a", "b")
	w.label("a", "unused", "x")
	if w.pass().Changed {
		t.Error("the ledger changed")
	}
}

func TestAnOverrideSendsNothingToOtherClusters(t *testing.T) {
	w := running(t, "a", "b")
	w.label("a", "size", "small")
	w.app.Spec.Overrides = []v1alpha1.Override{{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"size": "small"}},
		Patch:    runtime.RawExtension{Raw: []byte(`{"spec":{"source":{"path":"small"}}}`)},
	}}
	before := w.ledger.Members["b"].Sequence
	w.pass()
	w.wantGiven("small v1")
	if after := w.ledger.Members["b"].Sequence; after != before {
		t.Errorf("the order of b went from %d to %d", before, after)
	}
}

func TestAMissingLabelFailsOneClusterWhichKeepsWhatItHas(t *testing.T) {
	w := running(t, "a", "b")
	w.label("a", "region", "eu")
	w.edit("{{ .cluster.labels.region }}")
	w.pass()
	w.wantGiven("eu v1")
	if worst := w.app.Status.Clusters[0]; worst.Name != "b" || worst.Layer != v1alpha1.LayerTemplate || !strings.Contains(worst.Message, "region") {
		t.Errorf("the worst cluster is %+v", worst)
	}

	w.label("b", "region", "us")
	w.pass()
	w.wantGiven("eu us")
}

func TestAnInvalidTemplateChangesNoOrder(t *testing.T) {
	w := running(t, "a")
	w.edit("{{ oops")
	w.pass()
	w.wantGiven("v1")
	w.wantReady("False/InvalidTemplate")
}

func TestALeaverStaysInTheLedgerUntilItConfirms(t *testing.T) {
	w := running(t, "a", "b")
	w.absent["b"] = true
	w.pass()
	w.wantGiven("v1 v1")
	w.pass("b")
	w.pass()
	w.wantGiven("v1 remove")
	w.answer(v1alpha1.AppRemoved, "b")
	w.pass()
	w.wantGiven("v1 -")
}

func TestALeaverThatIsSelectedAgainGetsANewerOrder(t *testing.T) {
	w := running(t, "a")
	w.absent["a"] = true
	w.pass("a")
	removal := w.ledger.Members["a"].Sequence
	w.absent["a"] = false
	w.pass()
	w.wantGiven("v1")
	if got := w.ledger.Members["a"].Sequence; got <= removal {
		t.Errorf("order %d does not follow removal %d", got, removal)
	}
}

func TestAnUnenrolledClusterIsDroppedWithNoOrder(t *testing.T) {
	w := running(t, "a", "b")
	w.clusters["b"].Fleet.Labels = nil
	w.pass()
	w.wantGiven("v1 -")
	if s := w.app.Status.Summary; s.Skipped != 1 {
		t.Errorf("summary: %+v", s)
	}
}

func TestARestoredHubStartsAnEpochAndWaitsToTakeOver(t *testing.T) {
	w := running(t, "a")
	first := w.ledger.Epoch
	w.app.UID = "restored"
	w.pass()
	if w.ledger.Epoch == first || w.ledger.TakeOver {
		t.Fatalf("epoch %s after %s, take-over %t", w.ledger.Epoch, first, w.ledger.TakeOver)
	}
	w.clusters["a"].Fleet.Status.Apps[0].State = v1alpha1.AppAhead
	w.pass()
	w.wantReady("False/HubBehind")

	w.annotate(v1alpha1.AnnotationTakeOver, w.app.Status.Epoch)
	w.pass()
	w.wantReady("False/Progressing")
	if !w.ledger.TakeOver || w.pass().Changed {
		t.Error("the annotation should take over, and only once")
	}
}

func TestALedgerThatWasRolledBackDoesNotCountPastItsAgents(t *testing.T) {
	w := running(t, "a")
	w.clusters["a"].Fleet.Status.Apps[0].Sequence += 5
	w.edit("v2")
	w.pass()
	w.wantGiven("v1")
}

func TestALeaverThatIsSelectedAgainLosesItsRemovalEvenIfNothingRenders(t *testing.T) {
	w := running(t, "a")
	w.absent["a"] = true
	w.pass("a")
	w.edit("{{ .cluster.labels.region }}")
	w.absent["a"] = false
	w.pass()
	if w.given("a") == "remove" {
		t.Error("a selected cluster is ordered to remove the app")
	}
}

func TestAfterARestoreNoAgentJoinsTheNewEpochOnAnOrderThatTheSpecDoesNotBearOut(t *testing.T) {
	w := running(t, "a")
	first := w.ledger.Epoch
	w.app.UID, w.absent["a"] = "restored", true
	w.edit("older")
	w.pass()
	if order, _ := w.ledger.Order("a"); order.Version.Epoch != first {
		t.Fatalf("before the decisions are back, %s is served in the new epoch", describeOrder(order))
	}
	w.absent["a"] = false
	w.pass()
	if order, _ := w.ledger.Order("a"); order.Version.Epoch == first || order.TakeOver {
		t.Errorf("the agent would obey %v", order)
	}
}
