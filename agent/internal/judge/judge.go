// Package judge says how an Application stands, from one read of it.
//
// Argo CD's status does not say which spec it describes, and shows Healthy beside a commit that does not render.
// So nothing in it counts, for or against, until it is shown to be about the desired spec.
package judge

import (
	"encoding/json"
	"fmt"
	"regexp"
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
}

// Progressing is on its way, for the given reason.
func Progressing(message string) Verdict {
	return Verdict{State: pb.State_STATE_PROGRESSING, Message: Clean(message)}
}

// Failed has failed at a layer.
func Failed(layer pb.Layer, message string) Verdict {
	return Verdict{State: pb.State_STATE_FAILED, Layer: layer, Message: Clean(message)}
}

const waiting = "waiting for Argo CD to compare the new spec"

// Application judges an Application against the desired spec. refreshed says that Argo CD has finished
// a refresh that began after that spec was written.
func Application(app *argo.Application, desired json.RawMessage, refreshed bool) Verdict {
	switch {
	case app.DeletionTimestamp != nil:
		return Progressing("the Application is being deleted, and will then be made again")
	case app.Annotations[argo.AnnotationSkipReconcile] != "" || !argo.SameSpec(app.Spec, desired):
		return Progressing("the Application was changed on the cluster, and is being put back")
	case !refreshed:
		return Progressing(waiting)
	}
	// An invalid spec is never compared, so this comes before comparedTo.
	if c := condition(app, "InvalidSpecError", "UnknownError"); c != nil {
		return Failed(layerOf(c.Message, specLayers, pb.Layer_LAYER_SPEC), c.Message)
	}
	want := parseTarget(desired)
	if !want.comparedIn(parseTarget(app.Status.Sync.ComparedTo)) {
		return Progressing(waiting)
	}
	if c := condition(app, "ComparisonError"); c != nil {
		return Failed(layerOf(c.Message, comparisonLayers, pb.Layer_LAYER_RENDER), c.Message)
	}
	if !want.pinnedTo(want.revisions(app.Status.Sync.Revisions)) {
		return Progressing("waiting for Argo CD to reach the pinned commit")
	}
	if verdict, decided := operation(app, want); decided {
		return verdict
	}
	for _, c := range app.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			return Failed(layerOf(c.Message, syncLayers, pb.Layer_LAYER_APPLY), c.Message)
		}
	}
	if app.Status.Sync.Status != "Synced" {
		return Progressing(whyNotSynced(app, want))
	}
	return health(app.Status)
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
	failed := op.Phase == "Failed" || op.Phase == "Error"
	betweenRetries := op.Phase == "Running" && op.RetryCount > 0 && op.FinishedAt != ""
	requestedAgain := failed && app.Operation != nil
	if (failed || betweenRetries) && !requestedAgain && want.syncedIn(op.SyncResult, app.Status.Sync.Revisions) {
		message := op.Message
		for _, r := range op.SyncResult.Resources {
			if r.Failed() && !strings.Contains(message, r.Message) {
				message += fmt.Sprintf("; %s %s: %s", r.Kind, r.Name, r.Message)
			}
		}
		return Failed(layerOf(message, syncLayers, pb.Layer_LAYER_APPLY), message), true
	}
	if op.Phase == "Running" && op.SyncResult != nil && !want.syncedIn(op.SyncResult, app.Status.Sync.Revisions) {
		return Progressing("a sync of an earlier revision is still running; if it is stuck, terminate it in Argo CD"), true
	}
	return Progressing("syncing"), app.Operation != nil || !failed && op.Phase != "Succeeded"
}

func whyNotSynced(app *argo.Application, want target) string {
	op, shared := app.Status.OperationState, condition(app, "SharedResourceWarning")
	switch {
	case app.Status.Sync.Status != "OutOfSync":
		return waiting
	case !want.automated():
		return "OutOfSync, and the template has no automated sync: sync it in Argo CD, or set spec.syncPolicy.automated"
	case shared != nil:
		return "OutOfSync: " + shared.Message
	case op != nil && op.SyncResult == nil && op.Phase != "Succeeded":
		return "OutOfSync, and an earlier sync that could not start blocks automated ones: sync it once in Argo CD"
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
		return Progressing(waiting)
	}
	message := "the workload is " + status.Health.Status
	if status.Health.Status != "Degraded" {
		return Progressing(message)
	}
	for _, r := range status.Resources {
		if r.Degraded() {
			message += fmt.Sprintf("; %s %s: %s", r.Kind, r.Name, r.Health.Message)
		}
	}
	return Failed(pb.Layer_LAYER_WORKLOAD, message)
}

// target is the part of a spec that decides what is compared and synced. status.sync.comparedTo has the same shape.
type target struct {
	Source            json.RawMessage   `json:"source"`
	Sources           []json.RawMessage `json:"sources"`
	Destination       json.RawMessage   `json:"destination"`
	IgnoreDifferences json.RawMessage   `json:"ignoreDifferences"`
	SourceHydrator    *struct{}         `json:"sourceHydrator"`
	SyncPolicy        struct {
		Automated *struct {
			Enabled *bool `json:"enabled"`
		} `json:"automated"`
	} `json:"syncPolicy"`
}

// parseTarget gives an empty target for absent JSON, and that matches no spec that Argo CD accepts.
func parseTarget(raw json.RawMessage) target {
	var t target
	_ = json.Unmarshal(raw, &t)
	return t
}

func (t target) automated() bool {
	a := t.SyncPolicy.Automated
	return a != nil && (a.Enabled == nil || *a.Enabled)
}

func (t target) sources() []json.RawMessage {
	if len(t.Sources) > 0 {
		return t.Sources
	}
	return []json.RawMessage{t.Source}
}

func (t target) revisions(r argo.Revisions) []string {
	if len(t.Sources) > 0 {
		return r.Revisions
	}
	return []string{r.Revision}
}

// sameSources has nothing to compare under a hydrator, where Argo CD derives the source.
func (t target) sameSources(other target) bool {
	return t.SourceHydrator != nil || slices.EqualFunc(t.sources(), other.sources(), argo.Same)
}

func (t target) comparedIn(compared target) bool {
	return t.sameSources(compared) &&
		argo.Same(t.Destination, compared.Destination) &&
		argo.Same(t.IgnoreDifferences, compared.IgnoreDifferences)
}

func (t target) syncedIn(result *argo.SyncResult, compared argo.Revisions) bool {
	return result != nil &&
		t.sameSources(target{Source: result.Source, Sources: result.Sources}) &&
		slices.Equal(t.revisions(result.Revisions), t.revisions(compared))
}

var commit = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)

func (t target) pinnedTo(revisions []string) bool {
	return slices.EqualFunc(t.sources(), revisions, func(raw json.RawMessage, revision string) bool {
		var source struct {
			TargetRevision string `json:"targetRevision"`
		}
		_ = json.Unmarshal(raw, &source)
		return !commit.MatchString(source.TargetRevision) || strings.EqualFold(source.TargetRevision, revision)
	})
}
