package view

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
)

// MaxRefreshBytes is the bound on status.refreshed.
const MaxRefreshBytes = 64

// ID is namespace/name.
func ID(app *v1alpha1.FleetApplication) string { return app.Namespace + "/" + app.Name }

// IsPaused reports whether a pause has been asked for.
func IsPaused(app *v1alpha1.FleetApplication) bool {
	return metav1.HasAnnotation(app.ObjectMeta, v1alpha1.AnnotationPause)
}

func isRejection(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseRolledBack || phase == v1alpha1.PhaseHalted
}

// IsInFlight reports whether there is a rollout that has not ended.
func IsInFlight(r *v1alpha1.RolloutStatus) bool {
	return r != nil && r.Phase != v1alpha1.PhaseCompleted && !isRejection(r.Phase)
}

// isRejected goes by the condition, since the last rollout stays in the status while the next one's sources are resolved.
func isRejected(app *v1alpha1.FleetApplication) bool {
	stalled, r := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionStalled), app.Status.Rollout
	return stalled != nil && stalled.Status == metav1.ConditionTrue &&
		(isRejection(v1alpha1.Phase(stalled.Reason)) || r != nil && isRejection(r.Phase))
}

// FindRevision returns the newest revision that matches, or nil.
func FindRevision(app *v1alpha1.FleetApplication, match func(v1alpha1.RevisionStatus) bool) *v1alpha1.RevisionStatus {
	if i := slices.IndexFunc(app.Status.History, match); i >= 0 {
		return &app.Status.History[i]
	}
	return nil
}

// NewestRevision is zero for an app that has none.
func NewestRevision(app *v1alpha1.FleetApplication) int64 {
	if len(app.Status.History) == 0 {
		return 0
	}
	return app.Status.History[0].Number
}

// ToRetry returns the revision that a retry would roll out, or zero.
func ToRetry(app *v1alpha1.FleetApplication) int64 {
	r, stable := app.Status.Rollout, app.Status.StableRevision
	source := FindRevision(app, func(r v1alpha1.RevisionStatus) bool { return r.CopyOf == 0 })
	switch {
	case r == nil || IsInFlight(r):
		return 0
	case isRejection(r.Phase) && (r.Revision == stable || source == nil): // it failed on clusters that were new or relabelled
		return r.Revision
	case source != nil && (isRejection(r.Phase) || source.Number != stable):
		return source.Number
	}
	return 0
}

// UndoValue is what the annotation must hold to return to a revision.
func UndoValue(app *v1alpha1.FleetApplication, to int64) string {
	return fmt.Sprintf("%d:%d", NewestRevision(app), to)
}

// unanswered names a verb that the hub has yet to act on, and that may start a rollout. Verbs do not change the generation.
func unanswered(app *v1alpha1.FleetApplication) string {
	asked := app.Annotations
	undone := func(r v1alpha1.RevisionStatus) bool {
		return r.Restorable && asked[v1alpha1.AnnotationUndo] == UndoValue(app, r.Number)
	}
	switch refresh := wire.Clip(asked[v1alpha1.AnnotationRefresh], MaxRefreshBytes); {
	case ToRetry(app) != 0 && asked[v1alpha1.AnnotationRetry] == app.Status.Rollout.ID:
		return "retry"
	case FindRevision(app, undone) != nil:
		return "undo"
	case refresh != "" && refresh != app.Status.Refreshed:
		return "refresh"
	}
	return ""
}

// DescribeRevision gives a revision's number, and its pins if it has any.
func DescribeRevision(app *v1alpha1.FleetApplication, number int64) string {
	if r := FindRevision(app, func(r v1alpha1.RevisionStatus) bool { return r.Number == number }); r != nil && len(r.Sources) > 0 {
		return fmt.Sprintf("revision %d (%s)", number, DescribePins(r.Sources))
	}
	return fmt.Sprintf("revision %d", number)
}

var longHash = regexp.MustCompile(`^((?:sha256:)?[0-9a-f]{12})[0-9a-f]{28,}$`)

// ShortHash cuts a commit or a digest to 12 digits, and leaves any other revision as it is.
func ShortHash(revision string) string { return longHash.ReplaceAllString(revision, "$1") }

// DescribePins is short: main@3fa9c1d20b7e for a branch, and redis@1.2.3 for a chart.
func DescribePins(sources []v1alpha1.PinnedSource) string {
	pins := make([]string, len(sources))
	for i, source := range sources {
		pins[i] = ShortHash(source.Pin)
		if source.Chart != "" {
			pins[i] = source.Chart + "@" + pins[i]
		} else if source.TargetRevision != "" && source.TargetRevision != source.Pin {
			pins[i] = source.TargetRevision + "@" + pins[i]
		}
	}
	return strings.Join(pins, ",")
}

// IsPinningOff reports whether the hub pins nothing.
func IsPinningOff(app *v1alpha1.FleetApplication) bool {
	c := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionPinned)
	return c != nil && c.Reason == v1alpha1.ReasonPinningOff
}

// PinWarning says why the app's sources are not pinned, if they are not.
func PinWarning(app *v1alpha1.FleetApplication) string {
	if c := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionPinned); c != nil && c.Status == metav1.ConditionFalse {
		return c.Reason + ": " + c.Message
	}
	return ""
}
