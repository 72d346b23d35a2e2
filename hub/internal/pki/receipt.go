package pki

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// annotationDigest, on a replica's Lease, names the state that its handshakes use.
const annotationDigest = "towline.io/ca-digest"

// setupReceipt keeps that annotation on this replica's Lease.
func (s *Store) setupReceipt(mgr ctrl.Manager, replica string) error {
	own := client.ObjectKey{Namespace: s.secret.Namespace, Name: replica}
	isOwn := predicate.NewPredicateFuncs(func(o client.Object) bool { return client.ObjectKeyFromObject(o) == own })
	loads := source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		s.onLoad(func(_, _ *snapshot) { q.Add(ctrl.Request{NamespacedName: own}) })
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).Named("pki-receipt").
		For(&coordinationv1.Lease{}, builder.WithPredicates(isOwn)).
		WatchesRawSource(loads).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, client.IgnoreNotFound(s.sendReceipt(ctx, mgr.GetClient(), own))
		}))
}

func (s *Store) sendReceipt(ctx context.Context, c client.Client, own client.ObjectKey) error {
	var lease coordinationv1.Lease
	if err := c.Get(ctx, own, &lease); err != nil {
		return err
	}
	held, _ := s.current() // the first load wakes this again
	if held == nil || lease.Annotations[annotationDigest] == held.digest {
		return nil
	}
	before := lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationDigest, held.digest)
	return c.Patch(ctx, &lease, client.MergeFrom(before))
}
