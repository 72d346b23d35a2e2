// Package inspection answers FleetInspections: from what the hub knows, or by asking a cluster's agent.
package inspection

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
)

// Answerer answers a question on the leader. Whoever asked may know only what belongs to the inspection's namespace,
// and is shown the error.
type Answerer func(context.Context, *v1alpha1.FleetInspection) (any, error)

// Options are what inspections share with the rest of the hub.
type Options struct {
	// Namespace is Towline's own.
	Namespace string
	Fleet     *fleet.View
	Ledgers   *ledger.Store
	// Answerers has the hub's own questions. Any other goes to the cluster's agent.
	Answerers map[v1alpha1.Question]Answerer
}

// Setup adds the controller to a manager.
func Setup(manager.Manager, Options) error { return nil }
