package rollout

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

// Status sums up a stored plan. placement is the Placement's fault, if it has one.
func Status(in Input, p Plan, placement condition.Cause) v1alpha1.FleetApplicationStatus {
	app, t := in.App, count(in, p)
	status := v1alpha1.FleetApplicationStatus{
		ObservedGeneration: app.Generation,
		Epoch:              p.Ledger.Epoch,
		Summary:            t.Summary,
		Clusters:           t.worst,
		HeldRemoval:        in.Removal.Held,
		Conditions:         slices.Clone(app.Status.Conditions),
	}

	held := in.Removal.HeldCause
	if held.Reason != "" {
		held.Message += ". Review and approve with: " + command("approve-removal", app)
	}
	stalled := stall(app, p, t, placement)
	ready, why := readiness(app, t, stalled)
	var reconciling condition.Cause
	if stalled.Reason == "" && (t.Progressing > 0 || t.Leaving > 0 || ready == metav1.ConditionFalse) {
		reconciling = condition.Cause{Reason: "Progressing", Message: fmt.Sprintf("%d clusters are progressing and %d are leaving", t.Progressing, t.Leaving)}
	}

	condition.Set(&status.Conditions, app.Generation, v1alpha1.ConditionReady, ready, why)
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionReconciling, reconciling, "Idle")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionStalled, stalled, "NotStalled")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionRemovalHeld, held, "NothingHeld")
	return status
}

// Stalled returns the status of an app that cannot be planned at all. It keeps no count, since nothing would keep one true.
func Stalled(app *v1alpha1.FleetApplication, cause condition.Cause) v1alpha1.FleetApplicationStatus {
	selected := app.Status.Summary.Selected
	status := v1alpha1.FleetApplicationStatus{
		ObservedGeneration: app.Generation,
		Epoch:              app.Status.Epoch,
		Summary:            v1alpha1.Summary{Selected: selected, Stale: selected},
		Conditions:         slices.Clone(app.Status.Conditions),
	}
	condition.Set(&status.Conditions, app.Generation, v1alpha1.ConditionReady, metav1.ConditionFalse, cause)
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionReconciling, condition.Cause{}, "Idle")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionStalled, cause, "")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionRemovalHeld, condition.Cause{}, "NothingHeld")
	return status
}

// stall returns what keeps the app from ever becoming ready unless someone acts.
func stall(app *v1alpha1.FleetApplication, p Plan, t tally, placement condition.Cause) condition.Cause {
	switch {
	case t.ahead > 0:
		return condition.Cause{Reason: v1alpha1.ReasonHubBehind, Message: fmt.Sprintf(
			"%d clusters run something that this hub did not give them, and keep it. If the spec is what they should run: %s",
			t.ahead, command("resume", app))}
	case app.DeletionTimestamp != nil:
		return condition.Cause{}
	case p.Invalid != nil:
		return condition.Cause{Reason: "InvalidTemplate", Message: p.Invalid.Error()}
	case placement.Reason != "":
		return placement
	case t.Failed > 0 && t.Progressing == 0:
		return failure(t)
	}
	return condition.Cause{}
}

func readiness(app *v1alpha1.FleetApplication, t tally, stalled condition.Cause) (metav1.ConditionStatus, condition.Cause) {
	served := t.Selected - t.Skipped
	counts := fmt.Sprintf("%d of %d clusters are healthy", t.Healthy, served)
	if t.Stale > 0 {
		counts += fmt.Sprintf(" and %d stale", t.Stale)
	}
	switch {
	case stalled.Reason != "":
		return metav1.ConditionFalse, stalled
	case app.DeletionTimestamp != nil:
		return metav1.ConditionFalse, condition.Cause{Reason: "Deleting", Message: fmt.Sprintf("%d clusters still have the app", served+t.Leaving)}
	case t.Failed > 0:
		return metav1.ConditionFalse, failure(t)
	case served == 0:
		return metav1.ConditionUnknown, condition.Cause{Reason: "NoClusters", Message: "Towline delivers to none of the selected clusters"}
	case t.Stale > served/2:
		return metav1.ConditionUnknown, condition.Cause{Reason: "ClustersStale", Message: counts}
	case t.Progressing > 0 || t.outdated > 0:
		return metav1.ConditionFalse, condition.Cause{Reason: "Progressing", Message: fmt.Sprintf("%s; %d have the newest revision", counts, t.Updated)}
	}
	return metav1.ConditionTrue, condition.Cause{Reason: "RolledOut", Message: counts}
}

func failure(t tally) condition.Cause {
	first := t.worst[0]
	return condition.Cause{Reason: "ClustersFailed", Message: fmt.Sprintf(
		"%d of %d clusters failed; %s at layer %s: %s", t.Failed, t.Selected-t.Skipped, first.Name, first.Layer, first.Message)}
}

func command(verb string, app *v1alpha1.FleetApplication) string {
	return fmt.Sprintf("towline %s %s -n %s", verb, app.Name, app.Namespace)
}
