package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/internal/wire"
)

// maxRefreshBytes is the bound on status.refreshed.
const maxRefreshBytes = 64

// Status sums up a stored plan. placement is the Placement's fault, if it has one.
func Status(in Input, p Plan, placement condition.Cause) v1alpha1.FleetApplicationStatus {
	app, t := in.App, count(in, p)
	status := v1alpha1.FleetApplicationStatus{
		ObservedGeneration: app.Generation,
		Epoch:              p.Ledger.Epoch,
		Revision:           p.Ledger.Target,
		StableRevision:     p.Ledger.Stable,
		Refreshed:          app.Status.Refreshed,
		Rollout:            p.rollout,
		History:            p.Ledger.History,
		Summary:            t.Summary,
		Clusters:           t.worst,
		Command:            p.command,
		HeldRemoval:        in.Removal.Held,
		Conditions:         slices.Clone(app.Status.Conditions),
	}

	if asked := wire.Clip(app.Annotations[v1alpha1.AnnotationRefresh], maxRefreshBytes); !p.pending {
		status.Refreshed = asked
	} else if asked != status.Refreshed {
		p.unsettled = resolving
	}

	held := in.Removal.HeldCause
	if held.Reason != "" {
		held.Message += ". Review and approve with: " + suggest("approve-removal", app)
	}
	stalled := stall(app, p, t, placement)
	ready, why := readiness(app, p, t, stalled)
	var reconciling condition.Cause
	if moving := p.moving(); stalled.Reason == "" && moving.Reason != "" {
		reconciling = moving
	} else if stalled.Reason == "" && (t.Progressing > 0 || t.Leaving > 0 || ready == metav1.ConditionFalse) {
		reconciling = condition.Cause{Reason: "Progressing", Message: fmt.Sprintf("%d clusters are progressing and %d are leaving", t.Progressing, t.Leaving)}
	}

	condition.Set(&status.Conditions, app.Generation, v1alpha1.ConditionReady, ready, why)
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionReconciling, reconciling, "Idle")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionStalled, stalled, "NotStalled")
	condition.Flag(&status.Conditions, app.Generation, v1alpha1.ConditionRemovalHeld, held, "NothingHeld")
	setPinned(&status, in, p)
	return status
}

func setPinned(status *v1alpha1.FleetApplicationStatus, in Input, p Plan) {
	is := metav1.ConditionFalse
	var cause condition.Cause
	switch {
	case in.Resolve == nil:
		cause = condition.Cause{Reason: v1alpha1.ReasonPinningOff, Message: "pinning is off on this hub, so a push reaches every cluster at once, past any waves"}
	case p.unresolved != "":
		cause = condition.Cause{Reason: "Unresolved", Message: p.unresolved + "; the current pins stay"}
	case p.pending && meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPinned) != nil:
		return // nothing new is known
	case p.pending:
		is, cause = metav1.ConditionUnknown, resolving
	default:
		is, cause = metav1.ConditionTrue, condition.Cause{Reason: "Resolved"}
	}
	condition.Set(&status.Conditions, in.App.Generation, v1alpha1.ConditionPinned, is, cause)
}

// moving returns the rollout that is in flight, or else the change that has yet to start.
func (p Plan) moving() condition.Cause {
	if r := p.rollout; r != nil && p.Ledger.Rollout.InFlight() {
		cause := condition.Cause{Reason: string(r.Phase), Message: fmt.Sprintf("revision %d: %s", r.Revision, r.Message)}
		if p.unsettled.Reason != "" {
			cause.Message += "; " + p.unsettled.Message
		}
		return cause
	}
	return p.unsettled
}

// rejection returns why the spec and its sources are not what the clusters are given.
func (p Plan) rejection(app *v1alpha1.FleetApplication) condition.Cause {
	l := p.Ledger
	rejected := func(revision int64, phase v1alpha1.Phase, why string) condition.Cause {
		return condition.Cause{Reason: string(phase), Message: fmt.Sprintf(
			"revision %d was rejected: %s. Mend it, or run: %s", revision, why, suggest("retry", app))}
	}
	source, target := l.Past(l.Source), l.Past(l.Target)
	switch {
	case p.unsettled == resolving || p.rollout == nil:
	case l.Rollout.Failure != "":
		return rejected(l.Rollout.Revision, l.Rollout.Phase, l.Rollout.Failure)
	case source != nil && source.Phase == v1alpha1.PhaseRolledBack && (target == nil || target.CopyOf == 0 || target.Number < source.Number):
		return rejected(source.Number, source.Phase, source.Message)
	}
	return condition.Cause{}
}

// Stalled returns the status of an app that cannot be planned at all. It keeps no count, since nothing would keep one true.
func Stalled(app *v1alpha1.FleetApplication, cause condition.Cause) v1alpha1.FleetApplicationStatus {
	selected := app.Status.Summary.Selected
	status := v1alpha1.FleetApplicationStatus{
		ObservedGeneration: app.Generation,
		Epoch:              app.Status.Epoch,
		Refreshed:          app.Status.Refreshed,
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
			t.ahead, suggest("resume", app))}
	case app.DeletionTimestamp != nil:
		return condition.Cause{}
	case p.invalid.Reason != "":
		return p.invalid
	case placement.Reason != "":
		return placement
	case p.rejection(app).Reason != "":
		return p.rejection(app)
	case p.Ledger.Rollout.Phase == v1alpha1.PhaseStalled:
		return condition.Cause{Reason: "WaveStalled", Message: p.moving().Message}
	case t.Failed > 0 && t.Progressing == 0 && p.moving().Reason == "":
		return failure(t)
	}
	return condition.Cause{}
}

func readiness(app *v1alpha1.FleetApplication, p Plan, t tally, stalled condition.Cause) (metav1.ConditionStatus, condition.Cause) {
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
	case t.Stale == served || int(t.Stale) > maxOffline(app, int(served)):
		return metav1.ConditionUnknown, condition.Cause{Reason: "ClustersStale", Message: counts}
	case p.moving().Reason != "":
		return metav1.ConditionFalse, p.moving()
	case t.Progressing > 0 || t.outdated > 0:
		return metav1.ConditionFalse, condition.Cause{Reason: "Progressing", Message: fmt.Sprintf("%s; %d have the newest revision", counts, t.Updated)}
	}
	return metav1.ConditionTrue, condition.Cause{Reason: "RolledOut", Message: counts}
}

// maxOffline applies the last wave's tolerance to the whole fleet.
func maxOffline(app *v1alpha1.FleetApplication, served int) int {
	var last wave
	if r := app.Spec.Rollout; r != nil && len(r.Waves) > 0 {
		last.Wave = r.Waves[len(r.Waves)-1]
	}
	return last.maxOffline(served)
}

func failure(t tally) condition.Cause {
	first := t.worst[0]
	return condition.Cause{Reason: "ClustersFailed", Message: fmt.Sprintf(
		"%d of %d clusters failed; %s at layer %s: %s", t.Failed, t.Selected-t.Skipped, first.Name, first.Layer, first.Message)}
}

func suggest(verb string, app *v1alpha1.FleetApplication) string {
	return fmt.Sprintf("towline %s %s -n %s", verb, app.Name, app.Namespace)
}
