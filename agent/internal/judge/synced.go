package judge

import (
	"slices"

	"towline.io/towline/agent/internal/argo"
)

// WasSynced reports whether a sync of what Argo CD last compared has succeeded, so that Git explains no difference.
func WasSynced(app *argo.Application) bool {
	want, op, compared := parseTarget(app.Spec), app.Status.OperationState, app.Status.Sync.Revisions
	if op == nil || op.Failed() || op.Operation.Sync.DryRun || !want.syncedIn(op.SyncResult, compared) {
		return false
	}
	// Self-healing keeps starting syncs of a revision that has already had one.
	past := app.Status.History
	return op.Phase == "Succeeded" || len(past) > 0 && slices.Equal(want.revisions(past[len(past)-1].Revisions), want.revisions(compared))
}
