// Package placement stands in for OCM's placement controller, down to the order of its writes.
package placement

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Scheduler keeps each Placement's decisions and status.
type Scheduler struct{ Client client.Client }

// Watch returns a builder for the Scheduler's controller.
func (s Scheduler) Watch(mgr manager.Manager) *builder.Builder {
	affected := handler.EnqueueRequestsFromMapFunc(s.placementsInScopeOf)
	return builder.ControllerManagedBy(mgr).Named("placement").
		For(&clusterv1beta1.Placement{}).
		Owns(&clusterv1beta1.PlacementDecision{}).
		Watches(&clusterv1beta2.ManagedClusterSetBinding{}, affected).
		Watches(&clusterv1beta2.ManagedClusterSet{}, affected).
		Watches(&clusterv1.ManagedCluster{}, affected, builder.WithPredicates(predicate.Funcs{UpdateFunc: selectableChanged}))
}

func selectableChanged(e event.UpdateEvent) bool {
	a, b := e.ObjectOld.(*clusterv1.ManagedCluster), e.ObjectNew.(*clusterv1.ManagedCluster)
	return !maps.Equal(a.Labels, b.Labels) || !a.DeletionTimestamp.Equal(b.DeletionTimestamp) ||
		!slices.Equal(a.Status.ClusterClaims, b.Status.ClusterClaims) || !equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
}

func (s Scheduler) placementsInScopeOf(ctx context.Context, o client.Object) []reconcile.Request {
	var placements clusterv1beta1.PlacementList
	if err := s.Client.List(ctx, &placements, client.InNamespace(o.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "List placements")
	}
	requests := make([]reconcile.Request, len(placements.Items))
	for i := range placements.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&placements.Items[i])
	}
	return requests
}

// Reconcile makes one pass over a Placement.
func (s Scheduler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	w, err := s.observe(ctx, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// While thousands of clusters join, passes would otherwise run back to back and take a core.
	defer time.Sleep(time.Duration(len(w.clusters)/1000) * 200 * time.Millisecond)
	writes, recheckIn := plan(w, time.Now())
	for _, w := range writes {
		if err := s.perform(ctx, w); err != nil {
			return reconcile.Result{}, fmt.Errorf("write %s: %w", w.object.GetName(), err)
		}
	}
	return reconcile.Result{RequeueAfter: recheckIn}, nil
}

func (s Scheduler) observe(ctx context.Context, key client.ObjectKey) (world, error) {
	var (
		placement clusterv1beta1.Placement
		decisions clusterv1beta1.PlacementDecisionList
		bindings  clusterv1beta2.ManagedClusterSetBindingList
		sets      clusterv1beta2.ManagedClusterSetList
		clusters  clusterv1.ManagedClusterList
	)
	if err := s.Client.Get(ctx, key, &placement); err != nil {
		return world{}, err
	}
	here := client.InNamespace(key.Namespace)
	err := errors.Join(
		s.Client.List(ctx, &decisions, here, client.MatchingLabels{clusterv1beta1.PlacementLabel: key.Name}, client.UnsafeDisableDeepCopy),
		s.Client.List(ctx, &bindings, here),
		s.Client.List(ctx, &sets),
		s.Client.List(ctx, &clusters, client.UnsafeDisableDeepCopy))
	return world{&placement, decisions.Items, bindings.Items, sets.Items, clusters.Items}, err
}

func (s Scheduler) perform(ctx context.Context, w write) error {
	if w.decisions != nil {
		w.object.(*clusterv1beta1.PlacementDecision).Status.Decisions = w.decisions
	}
	switch w.verb {
	case create:
		return s.Client.Create(ctx, w.object)
	case update:
		return s.Client.Update(ctx, w.object)
	case updateStatus:
		return s.Client.Status().Update(ctx, w.object)
	default:
		return client.IgnoreNotFound(s.Client.Delete(ctx, w.object))
	}
}
