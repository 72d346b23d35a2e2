package membership

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Wake queues the owners in a namespace that use a Placement. An empty namespace or name stands for all.
type Wake func(ctx context.Context, q Queue, namespace, placement string)

// Watch makes a controller follow everything that Settle reads.
func Watch(b *builder.Builder, wake Wake) *builder.Builder {
	on := func(placement func(client.Object) string) handler.EventHandler {
		notify := func(ctx context.Context, o client.Object, q Queue) { wake(ctx, q, o.GetNamespace(), placement(o)) }
		return handler.Funcs{
			CreateFunc: func(ctx context.Context, e event.CreateEvent, q Queue) {
				if !e.IsInInitialList { // every owner gets a first pass anyway
					notify(ctx, e.Object, q)
				}
			},
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q Queue) { notify(ctx, e.ObjectNew, q) },
			DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q Queue) { notify(ctx, e.Object, q) },
		}
	}
	all := on(func(client.Object) string { return "" })
	return b.
		Watches(&clusterv1beta1.Placement{}, on(client.Object.GetName)).
		Watches(&clusterv1beta1.PlacementDecision{}, on(func(o client.Object) string { return o.GetLabels()[clusterv1beta1.PlacementLabel] })).
		Watches(&clusterv1beta2.ManagedClusterSetBinding{}, all).
		Watches(&clusterv1beta2.ManagedClusterSet{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&clusterv1.ManagedCluster{}, all, builder.WithPredicates(predicate.Funcs{UpdateFunc: clusterChanged}))
}

// clusterChanged ignores the rest of a ManagedCluster's status, such as its capacity, which changes all day.
func clusterChanged(e event.UpdateEvent) bool {
	a, b := e.ObjectOld.(*clusterv1.ManagedCluster), e.ObjectNew.(*clusterv1.ManagedCluster)
	return !maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations) ||
		!slices.Equal(a.Status.ClusterClaims, b.Status.ClusterClaims) ||
		!equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) || !a.DeletionTimestamp.Equal(b.DeletionTimestamp)
}
