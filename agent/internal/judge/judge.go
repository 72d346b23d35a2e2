// Package judge says how an Application stands, from one read of it.
//
// Argo CD's status does not say which spec it describes, and shows Healthy beside a commit that does not render.
// So nothing in it counts, for or against, until it is shown to be about the desired spec.
package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

// Verdict is a judgement. The zero value is none, which the hub shows as stale.
type Verdict struct {
	State   pb.State
	Layer   pb.Layer
	Message string
	// Awaits is the layer at which what is on its way fails if it never arrives. The default is LAYER_APPLY.
	Awaits pb.Layer
}

// Progressing is on its way, for the given reason.
func Progressing(message string) Verdict {
	return Verdict{State: pb.State_STATE_PROGRESSING, Message: Clean(message)}
}

// Awaiting is on its way, at a layer.
func Awaiting(layer pb.Layer, message string) Verdict {
	return Verdict{State: pb.State_STATE_PROGRESSING, Awaits: layer, Message: Clean(message)}
}

// Failed has failed at a layer.
func Failed(layer pb.Layer, message string) Verdict {
	return Verdict{State: pb.State_STATE_FAILED, Layer: layer, Message: Clean(message)}
}

// Skipped is not enforced, for the given reason.
func Skipped(message string) Verdict {
	return Verdict{State: pb.State_STATE_SKIPPED, Message: Clean(message)}
}

var uncompared = Awaiting(pb.Layer_LAYER_RENDER, "waiting for Argo CD to compare the new spec")

// Application judges an Application against the desired spec. refreshed says that Argo CD has finished
// a refresh that began after that spec was written.
func Application(app *argo.Application, desired json.RawMessage, refreshed bool) Verdict {
	want := parseTarget(desired)
	if verdict, decided := comparison(app, desired, want, refreshed); decided {
		return verdict
	}
	if verdict, decided := operation(app, want); decided {
		return verdict
	}
	return state(app, want)
}

// Compared reports whether an Application's status, good or bad, is about the desired spec.
func Compared(app *argo.Application, desired json.RawMessage, refreshed bool) bool {
	verdict, decided := comparison(app, desired, parseTarget(desired), refreshed)
	return !decided || verdict.State == pb.State_STATE_FAILED
}

// comparison decides unless Argo CD has compared the target without error.
func comparison(app *argo.Application, desired json.RawMessage, want target, refreshed bool) (Verdict, bool) {
	switch {
	case app.DeletionTimestamp != nil:
		return Progressing("the Application is being deleted, and will then be made again"), true
	case app.Annotations[argo.AnnotationSkipReconcile] != "" || !argo.SameSpec(app.Spec, desired):
		return Awaiting(pb.Layer_LAYER_CONFLICT, "the Application was changed on the cluster, and is being put back"), true
	case !refreshed:
		return uncompared, true
	}
	// An invalid spec is never compared, so this comes before comparedTo.
	if c := condition(app, "InvalidSpecError", "UnknownError"); c != nil {
		return Failed(layerOf(c.Message, specLayers, pb.Layer_LAYER_SPEC), c.Message), true
	}
	if !want.comparedIn(parseTarget(app.Status.Sync.ComparedTo)) {
		return uncompared, true
	}
	if c := condition(app, "ComparisonError"); c != nil {
		return Failed(layerOf(c.Message, comparisonLayers, pb.Layer_LAYER_RENDER), c.Message), true
	}
	if !want.pinnedTo(want.revisions(app.Status.Sync.Revisions)) {
		return Awaiting(pb.Layer_LAYER_REPOSITORY, "waiting for Argo CD to reach the pinned commit"), true
	}
	return Verdict{}, false
}

// state judges a target that is compared, with no sync running and none failed.
func state(app *argo.Application, want target) Verdict {
	for _, c := range app.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") && !outdated(app, c) {
			return Failed(layerOf(c.Message, syncLayers, pb.Layer_LAYER_APPLY), c.Message)
		}
	}
	switch app.Status.Sync.Status {
	case "Synced":
		return health(app.Status)
	case "OutOfSync":
		return Progressing(whyOutOfSync(app, want))
	}
	return uncompared
}

// outdated spots a SyncError whose cause is gone. Argo CD takes one back only when it next considers an automated sync.
func outdated(app *argo.Application, c argo.Condition) bool {
	op := app.Status.OperationState
	// This one repeats a failed sync, which speaks for itself if it has a result.
	echo := strings.HasPrefix(c.Message, "Failed last sync attempt") && (!op.Failed() || op.SyncResult != nil)
	return c.Type == "SyncError" && (echo || app.Status.Sync.Status == "Synced")
}

// Removing describes an Application that was ordered removed and is still there.
func Removing(app *argo.Application) Verdict {
	verdict := Verdict{State: pb.State_STATE_REMOVING}
	if c := condition(app, "DeletionError"); c != nil {
		verdict.Message = Clean(c.Message)
	}
	return verdict
}

func condition(app *argo.Application, types ...string) *argo.Condition {
	for i, c := range app.Status.Conditions {
		if slices.Contains(types, c.Type) {
			return &app.Status.Conditions[i]
		}
	}
	return nil
}

// operation decides if a sync is running, or has failed for the target. A failure for anything else is history.
func operation(app *argo.Application, want target) (Verdict, bool) {
	op := app.Status.OperationState
	if op == nil {
		return Progressing("syncing"), app.Operation != nil
	}
	if (op.Failed() && app.Operation == nil || op.BetweenRetries()) && want.syncedIn(op.SyncResult, app.Status.Sync.Revisions) {
		message := SyncFailure(op)
		return Failed(layerOf(message, syncLayers, pb.Layer_LAYER_APPLY), message), true
	}
	if op.Phase == "Running" && op.SyncResult != nil && !want.syncedIn(op.SyncResult, app.Status.Sync.Revisions) {
		return Progressing("a sync of an earlier revision is still running; if it is stuck, terminate it in Argo CD"), true
	}
	return syncing(op), app.Operation != nil || !op.Failed() && op.Phase != "Succeeded"
}

// SyncFailure says why a sync failed. The text is not yet clean.
func SyncFailure(op *argo.OperationState) string {
	message := op.Message
	if op.SyncResult == nil {
		return message
	}
	for _, r := range op.SyncResult.Resources {
		if r.Failed() && !strings.Contains(message, r.Message) {
			message += fmt.Sprintf("; %s %s: %s", r.Kind, r.Name, r.Message)
		}
	}
	return message
}

// Uncomparable says why Argo CD could not compare an Application, or nothing if it could.
func Uncomparable(app *argo.Application) string {
	if c := condition(app, "InvalidSpecError", "UnknownError", "ComparisonError"); c != nil {
		return Clean(c.Message)
	}
	return ""
}

// syncing names the wave or the hook that a sync waits for.
func syncing(op *argo.OperationState) Verdict {
	switch {
	case op.Phase != "Running" || !strings.HasPrefix(op.Message, "waiting for"):
		return Progressing("syncing")
	case strings.HasPrefix(op.Message, "waiting for healthy state"):
		return Awaiting(pb.Layer_LAYER_WORKLOAD, "syncing: "+op.Message)
	}
	return Progressing("syncing: " + op.Message)
}

func whyOutOfSync(app *argo.Application, want target) string {
	op, shared := app.Status.OperationState, condition(app, "SharedResourceWarning")
	switch {
	case shared != nil:
		return "OutOfSync: " + shared.Message
	case op.Failed() && op.SyncResult == nil:
		return "OutOfSync, and the last sync could not start: " + op.Message
	case !want.automated():
		return "OutOfSync, and without automated sync each change is synced only once: sync it in Argo CD, with pruning if resources are left over"
	case op != nil && want.syncedIn(op.SyncResult, app.Status.Sync.Revisions):
		return "OutOfSync after a sync: if it stays so, look for resources to prune or differences to ignore"
	}
	return "OutOfSync: waiting for the automated sync"
}

func health(status argo.Status) Verdict {
	if status.Health.Status == "Healthy" {
		return Verdict{State: pb.State_STATE_HEALTHY}
	}
	if status.Health.Status == "" {
		return uncompared
	}
	message := "the workload is " + status.Health.Status
	if status.Health.Status != "Degraded" {
		return Awaiting(pb.Layer_LAYER_WORKLOAD, message)
	}
	for _, r := range status.Resources {
		if r.Degraded() {
			message += fmt.Sprintf("; %s %s: %s", r.Kind, r.Name, r.Health.Message)
		}
	}
	return Failed(pb.Layer_LAYER_WORKLOAD, message)
}
