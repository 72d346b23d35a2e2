package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
)

// mark writes a plan's part of the Application, which may be nil, to the version that was read.
func (r *reconciler) mark(ctx context.Context, app *application, p plan) error {
	if app == nil {
		return nil
	}
	patch := patchFor(app, p, r.clock.Now())
	if patch == nil {
		return nil
	}
	_, err := r.resource.Namespace(app.Namespace).Patch(ctx, app.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the Application: %w", err)
	}
	return nil
}

// patchFor returns a merge patch, or nil if there is nothing to change.
func patchFor(app *application, p plan, now time.Time) []byte {
	metadata, status := map[string]any{}, map[string]any{}
	patch := map[string]any{"metadata": metadata}
	if conditions := withConditions(app.Status.Conditions, p.conditions, now); !slices.Equal(conditions, app.Status.Conditions) {
		status["conditions"] = conditions
	}
	if kept := slices.DeleteFunc(slices.Clone(app.Finalizers), func(f string) bool { return hasPrefix(f, argoFinalizers) }); p.letGo && len(kept) < len(app.Finalizers) {
		metadata["finalizers"] = kept
	}
	if p.standIn != app.standsIn {
		if patch["operation"] = nil; p.standIn {
			patch["operation"] = json.RawMessage(standIn)
		}
	}
	switch p.settled {
	case v1alpha1.VerbRefresh:
		metadata["annotations"] = map[string]any{annotationRefresh: nil}
	case v1alpha1.VerbSync, v1alpha1.VerbTerminate:
		if patch["operation"] = nil; app.Status.OperationState.Phase == phaseTerminating {
			status["operationState"] = nil // or it would terminate the next sync
		} else if why := p.conditions[v1alpha1.ApplicationConditionCommandError]; why != "" && app.Status.OperationState.Phase == "" {
			// "argocd app sync" has cleared the last sync, and waits for a result and then for a comparison.
			status["operationState"], status["reconciledAt"] = refusedSync(why, now), metav1.NewTime(now)
		}
	}
	if len(status) > 0 {
		patch["status"] = status
	}
	if len(metadata) == 0 && len(patch) == 1 {
		return nil
	}
	metadata["resourceVersion"] = app.ResourceVersion
	text, _ := json.Marshal(patch) // plain fields cannot fail
	return text
}

func refusedSync(why string, now time.Time) map[string]any {
	return map[string]any{
		"phase": "Error", "message": wire.Clip(why, 2*wire.MaxTextBytes), "startedAt": metav1.NewTime(now), "finishedAt": metav1.NewTime(now),
		"operation": map[string]any{"info": []map[string]string{{"name": v1alpha1.ApplicationConditionCommandError, "value": "refused on the hub"}}},
	}
}

// withConditions sets or removes those of the given types, and keeps the rest where they are.
func withConditions(conditions []appCondition, messages map[string]string, now time.Time) []appCondition {
	conditions = slices.Clone(conditions)
	for _, kind := range slices.Sorted(maps.Keys(messages)) {
		message := wire.Clip(messages[kind], 2*wire.MaxTextBytes)
		conditions = slices.DeleteFunc(conditions, func(c appCondition) bool { return c.Type == kind && c.Message != message })
		if message != "" && !slices.ContainsFunc(conditions, func(c appCondition) bool { return c.Type == kind }) {
			conditions = append(conditions, appCondition{kind, message, metav1.NewTime(now)})
		}
	}
	return conditions
}
