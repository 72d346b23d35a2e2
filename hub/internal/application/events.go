package application

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/wire"
)

// maxNoteBytes is the API server's bound on an Event's note.
const maxNoteBytes = 1024

// announce tells of the transitions of a plan that has been stored.
func (r *reconciler) announce(ctx context.Context, app *v1alpha1.FleetApplication, plan rollout.Plan) {
	for _, e := range plan.Events {
		kind := corev1.EventTypeNormal
		if e.Warning {
			kind = corev1.EventTypeWarning
		}
		log.FromContext(ctx).Info(e.Message, "reason", e.Reason)
		// The recorder folds Events that differ only in their note, so the action tells them apart.
		r.events.Eventf(app, nil, kind, e.Reason, e.Subject, "%s", wire.Clip(e.Message, maxNoteBytes))
		if r.Notify != nil {
			r.Notify(app, e)
		}
	}
}
