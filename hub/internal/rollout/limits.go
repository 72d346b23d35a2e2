package rollout

import (
	"fmt"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/internal/wire"
)

const (
	maxClusters = 20_000
	// maxUndoBytes has room for two revision numbers.
	maxUndoBytes = 64
)

// undoOf returns the undo annotation as the ledger keeps it.
func undoOf(app *v1alpha1.FleetApplication) string {
	return wire.Clip(app.Annotations[v1alpha1.AnnotationUndo], maxUndoBytes)
}

// tooManyClusters refuses the whole Placement, since no part of it is a better choice than another.
func tooManyClusters(selected int) condition.Cause {
	if selected <= maxClusters {
		return condition.Cause{}
	}
	return condition.Cause{Reason: "TooManyClusters", Message: fmt.Sprintf(
		"the Placement selects %d clusters, and the limit for one app is %d; narrow it, or split the app", selected, maxClusters)}
}
