package application

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
)

const (
	workers = 8
	// maxRetryDelay is short because a status that is not being written is going out of date.
	maxRetryDelay = 5 * time.Second
	// maxStaleWait caps the pace when a cluster may have gone stale: wire.StaleAfter leaves two seconds for saying so.
	maxStaleWait = time.Second
)

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error {
	r := &reconciler{
		Options:    o,
		client:     mgr.GetClient(),
		live:       mgr.GetAPIReader(),
		membership: membership.NewReader(mgr.GetClient(), mgr.GetAPIReader(), o.Fleet),
		clock:      clock.RealClock{},
		events:     mgr.GetEventRecorder("towline-hub"),
	}
	b := builder.ControllerManagedBy(mgr).
		Named("fleetapplication").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			UsePriorityQueue:        new(true),
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, maxRetryDelay),
		}).
		Watches(&v1alpha1.FleetApplication{}, r.onApp()).
		Watches(&v1alpha1.FleetCluster{}, r.onCluster()).
		WatchesRawSource(r.onSignals())
	return membership.Watch(b, r.wakeApps).Complete(r)
}

// onApp acts on a user's change at once, and not at all on the hub's own status write.
func (r *reconciler) onApp() handler.EventHandler {
	atOnce := &handler.EnqueueRequestForObject{}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q membership.Queue) {
			if e.IsInInitialList {
				atOnce.Create(ctx, e, q)
				return
			}
			r.schedule.edited(client.ObjectKeyFromObject(e.Object), r.clock.Now())
			r.hurry(q, client.ObjectKeyFromObject(e.Object), 0)
		},
		DeleteFunc: atOnce.Delete,
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q membership.Queue) {
			a, b := e.ObjectOld, e.ObjectNew
			if a.GetGeneration() != b.GetGeneration() {
				r.schedule.edited(client.ObjectKeyFromObject(b), r.clock.Now())
			}
			if a.GetGeneration() != b.GetGeneration() || !maps.Equal(a.GetAnnotations(), b.GetAnnotations()) {
				r.hurry(q, client.ObjectKeyFromObject(b), 0)
			} else if !r.schedule.echoes(client.ObjectKeyFromObject(b), b.GetResourceVersion()) {
				r.wake(q, client.ObjectKeyFromObject(b))
			}
		},
	}
}

func (r *reconciler) onCluster() handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q membership.Queue) {
			if !e.IsInInitialList {
				r.wakeApps(ctx, q, "", "")
			}
		},
		DeleteFunc: func(ctx context.Context, _ event.DeleteEvent, q membership.Queue) { r.wakeApps(ctx, q, "", "") },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q membership.Queue) {
			before, after := e.ObjectOld.(*v1alpha1.FleetCluster), e.ObjectNew.(*v1alpha1.FleetCluster)
			if standingChanged(before, after) {
				wake := r.wake
				if fresh(before) && !fresh(after) {
					wake = r.wakeSoon
				}
				r.wakeAppsOn(q, after.Name, wake)
				return
			}
			for _, app := range changedReports(before.Status.Apps, after.Status.Apps) {
				if stored, _ := r.Ledgers.Get(app); stored.Ledger != nil && stored.Members[after.Name] != nil {
					q.AddAfter(reconcile.Request{NamespacedName: app}, r.rest(app))
				}
			}
		},
	}
}

// wakeAppsOn wakes the apps that have given a cluster an order, and those that may be about to.
func (r *reconciler) wakeAppsOn(q membership.Queue, cluster string, wake func(membership.Queue, types.NamespacedName)) {
	for app := range r.unserved.Range {
		wake(q, app.(types.NamespacedName))
	}
	for _, l := range r.Ledgers.Naming(cluster) {
		wake(q, l.App)
	}
}

func fresh(c *v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh)
}

// standingChanged reports a change that concerns every app on the cluster.
func standingChanged(a, b *v1alpha1.FleetCluster) bool {
	was, is := meta.FindStatusCondition(a.Status.Conditions, v1alpha1.ConditionFresh), meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionFresh)
	return a.Generation != b.Generation || !maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations) ||
		a.Status.Link.Replica != b.Status.Link.Replica || a.Status.Mode != b.Status.Mode || a.Status.ModeLocked != b.Status.ModeLocked ||
		(was == nil) != (is == nil) || was != nil && (was.Status != is.Status || was.Message != is.Message)
}

// changedReports walks two lists that are sorted by name.
func changedReports(a, b []v1alpha1.AppStatus) []types.NamespacedName {
	var changed []types.NamespacedName
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			changed, a = append(changed, ledger.ParseApp(a[0].Name)), a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			changed, b = append(changed, ledger.ParseApp(b[0].Name)), b[1:]
		default:
			if a[0] != b[0] {
				changed = append(changed, ledger.ParseApp(a[0].Name))
			}
			a, b = a[1:], b[1:]
		}
	}
	return changed
}

// onSignals subscribes now, but has a queue to fill only once this process leads.
func (r *reconciler) onSignals() source.Source {
	type leading struct {
		ctx   context.Context
		queue membership.Queue
	}
	var current atomic.Pointer[leading]
	wake := func(app types.NamespacedName) {
		if l := current.Load(); l != nil {
			r.wake(l.queue, app)
		}
	}
	r.Ledgers.Subscribe(func(app types.NamespacedName, _, _ *ledger.Ledger) { wake(app) })
	if r.Pins != nil {
		r.Pins.Subscribe(func(app types.NamespacedName) {
			if l := current.Load(); l != nil {
				r.hurry(l.queue, app, r.rest(app))
			}
		})
	}
	r.ReplicasChanged(func() {
		if l := current.Load(); l != nil {
			r.eachApp(l.ctx, "", "", func(app types.NamespacedName) { r.wakeSoon(l.queue, app) })
		}
	})
	r.Tenancy.Subscribe(func() {
		if l := current.Load(); l != nil {
			r.wakeApps(l.ctx, l.queue, "", "")
		}
	})
	return source.Func(func(ctx context.Context, q membership.Queue) error {
		current.Store(&leading{ctx, q})
		return nil
	})
}

func (r *reconciler) wakeApps(ctx context.Context, q membership.Queue, namespace, placement string) {
	r.eachApp(ctx, namespace, placement, func(app types.NamespacedName) { r.wake(q, app) })
}

func (r *reconciler) eachApp(ctx context.Context, namespace, placement string, visit func(types.NamespacedName)) {
	var apps v1alpha1.FleetApplicationList
	if err := r.client.List(ctx, &apps, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the FleetApplications to wake")
		return
	}
	for i := range apps.Items {
		if app := &apps.Items[i]; placement == "" || app.Spec.PlacementRef.Name == placement {
			visit(client.ObjectKeyFromObject(app))
		}
	}
}

// wake gathers changes for a while, so that many reports share one pass.
func (r *reconciler) wake(q membership.Queue, app types.NamespacedName) {
	q.AddAfter(reconcile.Request{NamespacedName: app}, r.pace(app))
}

// wakeSoon is wake for a loss of freshness.
func (r *reconciler) wakeSoon(q membership.Queue, app types.NamespacedName) {
	q.AddAfter(reconcile.Request{NamespacedName: app}, r.shortPace(app))
}

// hurry puts a pass that is likely to give orders ahead of those that only follow reports.
func (r *reconciler) hurry(q membership.Queue, app types.NamespacedName, after time.Duration) {
	opts := priorityqueue.AddOpts{After: after, Priority: new(r.schedule.priority(r.pace(app), r.clock.Now()))}
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(opts, reconcile.Request{NamespacedName: app})
}

// rest is what is left of an app's pace since its last pass, so that the first news after a quiet spell does not wait.
func (r *reconciler) rest(app types.NamespacedName) time.Duration {
	return r.schedule.rest(app, r.pace(app), r.clock.Now())
}

func (r *reconciler) pace(app types.NamespacedName) time.Duration {
	if stored, _ := r.Ledgers.Get(app); stored.Ledger != nil {
		return fleet.Pace(len(stored.Members))
	}
	return fleet.Pace(0)
}

// shortPace is the pace of a pass that may have staleness to tell.
func (r *reconciler) shortPace(app types.NamespacedName) time.Duration {
	return min(r.pace(app), maxStaleWait)
}
