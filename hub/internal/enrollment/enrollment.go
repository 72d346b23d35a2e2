// Package enrollment gives each cluster that a FleetEnrollment selects its FleetCluster and its addon,
// and sees it out when it is selected no more.
package enrollment

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
)

// maxBackoff is short because one cluster that keeps failing would otherwise put off the end of every grace.
const maxBackoff = 10 * time.Second

// Options configure enrollment.
type Options struct {
	// Namespace is Towline's. FleetEnrollments elsewhere do not count.
	Namespace string
	// Fleet is the view of the manager's cache.
	Fleet *fleet.View
	// ReplicasChanged subscribes to hub replicas appearing and lapsing, which changes who is fresh with no write.
	ReplicasChanged func(func())

	// releasePatience replaces the default in tests.
	releasePatience time.Duration
}

// Setup runs enrollment while mgr leads.
func Setup(mgr ctrl.Manager, opts Options) error {
	r := &reconciler{
		namespace:  opts.Namespace,
		client:     mgr.GetClient(),
		live:       mgr.GetAPIReader(),
		fleet:      opts.Fleet,
		membership: membership.NewReader(mgr.GetClient(), mgr.GetAPIReader(), opts.Fleet),
		clock:      clock.RealClock{},
		departures: departures{patience: cmp.Or(opts.releasePatience, releasePatience)},
	}
	b := ctrl.NewControllerManagedBy(mgr).Named("enrollment").
		Watches(&v1alpha1.FleetEnrollment{}, handler.Funcs{
			CreateFunc: func(_ context.Context, _ event.CreateEvent, q membership.Queue) { r.wake(q) },
			UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q membership.Queue) { r.wake(q) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q membership.Queue) {
				r.membership.Forget(client.ObjectKeyFromObject(e.Object))
				r.wake(q)
			},
		}).
		Watches(&v1alpha1.FleetCluster{}, handler.Funcs{
			CreateFunc: func(_ context.Context, _ event.CreateEvent, q membership.Queue) { r.wake(q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q membership.Queue) {
				if relevant(e.ObjectOld.(*v1alpha1.FleetCluster)) != relevant(e.ObjectNew.(*v1alpha1.FleetCluster)) {
					r.wake(q)
				}
			},
			DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q membership.Queue) { r.wake(q) },
		}).
		Watches(&addonv1beta1.ManagedClusterAddOn{}, handler.Funcs{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q membership.Queue) {
				if e.Object.GetName() == addon.Name {
					r.wake(q)
				}
			},
		}).
		WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, maxBackoff),
		})
	if opts.ReplicasChanged != nil {
		b = b.WatchesRawSource(r.signal(opts.ReplicasChanged))
	}
	return membership.Watch(b, func(_ context.Context, q membership.Queue, namespace, _ string) {
		if namespace == "" || namespace == r.namespace {
			r.wake(q)
		}
	}).Complete(r)
}

// signal wakes the controller whenever a subscription fires. It never blocks, as only the leader listens.
func (r *reconciler) signal(subscribe func(func())) source.Source {
	fired := make(chan event.GenericEvent, 1)
	subscribe(func() {
		select {
		case fired <- event.GenericEvent{}:
		default:
		}
	})
	return source.Channel(fired, handler.Funcs{
		GenericFunc: func(_ context.Context, _ event.GenericEvent, q membership.Queue) { r.wake(q) },
	})
}

// wake asks for a pass. All that happens before it starts shares it.
func (r *reconciler) wake(q membership.Queue) {
	q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Name: r.namespace}}, r.pace())
}

func (r *reconciler) pace() time.Duration { return fleet.Pace(int(r.size.Load())) }

// clusterState is the part of a FleetCluster that a pass reads. Reports on apps leave it as it is.
type clusterState struct {
	enrollment                            string
	forgotten, leaving, released, revoked bool
	// freshOn is the replica that calls the cluster fresh.
	freshOn string
}

func relevant(fc *v1alpha1.FleetCluster) clusterState {
	c := fleet.Cluster{Fleet: fc}
	s := clusterState{enrollment: c.Enrollment(), forgotten: c.Forgotten(), leaving: c.Leaving(), released: released(c), revoked: fc.Spec.Revoked}
	if meta.IsStatusConditionTrue(fc.Status.Conditions, v1alpha1.ConditionFresh) {
		s.freshOn = fc.Status.Link.Replica
	}
	return s
}
