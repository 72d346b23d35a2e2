package application

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Options are what the controller shares with the rest of the hub.
type Options struct {
	// Namespace is Towline's own.
	Namespace string
	Fleet     *fleet.View
	Ledgers   *ledger.Store
	// ReplicasChanged registers a function to call when a replica's Lease lapses or revives.
	ReplicasChanged func(func())
	// Pins is nil if pinning is off.
	Pins    Pins
	Tenancy Tenancy
	// Plans may be nil.
	Plans Plans
	// Notify, if set, is told of each transition. It must not block.
	Notify func(*v1alpha1.FleetApplication, rollout.Event)
}

// Plans is told of the plan that is in force for each app.
type Plans interface {
	Planned(*v1alpha1.FleetApplication, rollout.Plan)
	Forget(app types.NamespacedName)
}

// Tenancy decides what a team may deliver.
type Tenancy interface {
	// WaitForSync waits until Permit can answer.
	WaitForSync(context.Context) error
	// Permit returns why the apps of a namespace may not give a cluster an Application, or the zero value. It never waits.
	Permit(namespace, cluster string, apply *towlinev1.Apply) v1alpha1.Outcome
	// Subscribe adds a function to call when Permit may answer differently.
	Subscribe(func())
}

// Pins resolves sources in the background.
type Pins interface {
	// Begin starts a pass over an app. resolve never waits. The sources that it is asked about before done is called
	// are the ones watched for the app from then on.
	Begin(app *v1alpha1.FleetApplication) (resolve func(render.Source) rollout.Resolution, done func())
	// Once looks sources up for a namespace, without watching them.
	Once(ctx context.Context, namespace string, sources []render.Source) map[render.Source]rollout.Resolution
	// Forget stops watching for an app that is gone.
	Forget(app types.NamespacedName)
	// Subscribe adds a function to call when resolve would answer an app differently.
	Subscribe(func(app types.NamespacedName))
}
