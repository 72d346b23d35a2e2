package rollout

import (
	"fmt"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
	"towline.io/towline/internal/wire"
)

const (
	// maxExhausted is how many clusters may run a new template out of its budget, if they are most of those tried.
	maxExhausted = 10
	// maxUndoBytes has room for two revision numbers.
	maxUndoBytes = 64
	// maxKeptBytes bounds the Applications that a pass keeps so as not to render them twice.
	maxKeptBytes = 16 << 20
)

// undoOf returns the undo annotation as the ledger keeps it. Clip alone would drop a bad byte, and could so make
// a valid undo of one that is not.
func undoOf(app *v1alpha1.FleetApplication) string {
	return wire.Clip(strings.ToValidUTF8(app.Annotations[v1alpha1.AnnotationUndo], "\uFFFD"), maxUndoBytes)
}

// tooManyClusters refuses the whole Placement, since no part of it is a better choice than another.
func tooManyClusters(selected int) condition.Cause {
	if selected <= ledger.MaxClusters {
		return condition.Cause{}
	}
	return condition.Cause{Reason: ReasonTooManyClusters, Message: fmt.Sprintf(
		"the Placement selects %d clusters, and the limit for one app is %d; narrow it, or split the app", selected, ledger.MaxClusters)}
}

// runaway tells a template that loops or explodes from a few clusters with odd labels. Each render is bounded, but
// one for every cluster of a fleet would take minutes, on every pass.
type runaway struct{ tried, exhausted int }

// note takes the outcome of one render, and returns why no more should be tried.
func (r *runaway) note(revision *ledger.Revision, c recipient, problem v1alpha1.Outcome) condition.Cause {
	if r.tried++; problem.State != v1alpha1.AppFailed {
		return condition.Cause{}
	}
	_, err := revision.Render(c.Name, inputs(revision, c.Cluster))
	if !render.Exhausted(err) {
		return condition.Cause{}
	}
	if r.exhausted++; r.exhausted <= maxExhausted || 2*r.exhausted <= r.tried {
		return condition.Cause{}
	}
	return condition.Cause{Reason: reasonInvalidTemplate, Message: fmt.Sprintf("for %d of the first %d clusters, %v", r.exhausted, r.tried, err)}
}
