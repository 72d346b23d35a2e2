// Package why walks the chain from an app to one cluster, and finds the first link that does not hold.
package why

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
)

// Answerer answers from the leader's last plan, so it tells what the planner decided and not a second opinion.
type Answerer struct {
	Client client.Reader
	Fleet  *fleet.View

	passes sync.Map
}

type pass struct {
	uid        types.UID
	generation int64
	plan       rollout.Plan
}

// Planned notes the plan that is in force for an app.
func (a *Answerer) Planned(app *v1alpha1.FleetApplication, plan rollout.Plan) {
	a.passes.Store(client.ObjectKeyFromObject(app), pass{app.UID, app.Generation, plan})
}

// Forget drops the plan of an app that is gone.
func (a *Answerer) Forget(app types.NamespacedName) { a.passes.Delete(app) }

// Answer implements inspection.Answerer.
func (a *Answerer) Answer(ctx context.Context, question *v1alpha1.FleetInspection) (any, error) {
	key := types.NamespacedName{Namespace: question.Namespace, Name: question.Spec.Application}
	f := facts{app: &v1alpha1.FleetApplication{}, cluster: a.Fleet.Cluster(question.Spec.Cluster)}
	if err := a.Client.Get(ctx, key, f.app); err != nil {
		return nil, err
	}
	placementKey := types.NamespacedName{Namespace: key.Namespace, Name: f.app.Spec.PlacementRef.Name}
	selection, err := membership.Read(ctx, a.Client, placementKey)
	if err != nil {
		return nil, err
	}
	f.bound, f.selected, f.fault = selection.Bound(f.cluster), selection.Selects(f.cluster), selection.Fault
	if f.bound && !f.selected {
		var placement clusterv1beta1.Placement
		if err := a.Client.Get(ctx, placementKey, &placement); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read Placement %s: %w", placementKey, err)
		}
		f.leftOut = leftOut(&placement, f.cluster.Managed, time.Now())
	}
	stored, _ := a.passes.Load(key)
	if last, found := stored.(pass); found && last.uid == f.app.UID {
		f.order = last.plan.Ledger.Members[f.cluster.Name]
		if f.planned = last.generation == f.app.Generation; f.planned && f.bound {
			f.position = last.plan.Position(f.app, f.cluster)
		}
	}
	return walk(f), nil
}
