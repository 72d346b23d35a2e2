package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/tenancy"
)

const (
	workers       = 8
	maxRetryDelay = time.Minute
	// gather lets many changes share one pass over an ApplicationSet, or over every Application.
	gather   = 200 * time.Millisecond
	byTarget = "target"
)

// Options are what the controller shares with the rest of the hub.
type Options struct {
	// Namespace is Towline's own, and ArgoCDNamespace that of the hub's Argo CD.
	Namespace, ArgoCDNamespace string

	Fleet   *fleet.View
	Ledgers *ledger.Store
	Tenancy *tenancy.Rules
}

// watcher turns changes into requests. It subscribes at once, but has a queue only once this process leads.
type watcher struct {
	*reconciler
	queue atomic.Pointer[membership.Queue]
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	untyped, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("make a client for Applications: %w", err)
	}
	w := &watcher{reconciler: &reconciler{
		Options: o, client: mgr.GetClient(), live: mgr.GetAPIReader(), resource: untyped.Resource(argocd.Applications),
		clock: clock.RealClock{}, events: mgr.GetEventRecorder("towline-hub"), leading: make(chan struct{}),
		// Not in the manager's cache, which would hold up the whole hub until Argo CD is installed.
		apps: dynamicinformer.NewFilteredDynamicInformer(untyped, argocd.Applications, "", 0, toolscache.Indexers{byTarget: indexTarget},
			func(o *metav1.ListOptions) { o.LabelSelector = "!" + v1alpha1.LabelMirror }).Informer(),
		agentMode: argocd.NewCache(untyped, argocd.Query{
			Resource: corev1.SchemeGroupVersion.WithResource("secrets"), Namespace: o.ArgoCDNamespace,
			Labels: argocd.LabelSecretType + "=cluster," + v1alpha1.LabelAgentName, Transform: withoutCredential,
		}, agentModeOn),
	}}
	o.Ledgers.Subscribe(w.onLedger)
	o.Tenancy.Subscribe(w.wakeAll)
	w.agentMode.Subscribe(w.wakeAll)
	work := &metav1.PartialObjectMetadata{}
	work.SetGroupVersionKind(works.WithKind("ManifestWork"))
	everything := w.waking(func(client.Object) { w.wakeAll() })
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, work, byApplication, indexWork),
		mgr.Add(w.agentMode),
		mgr.Add(manager.RunnableFunc(w.follow)),
		builder.ControllerManagedBy(mgr).
			Named("application").
			WithOptions(controller.Options{
				MaxConcurrentReconciles: workers,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, maxRetryDelay),
			}).
			WatchesRawSource(source.Func(func(_ context.Context, q membership.Queue) error {
				w.queue.Store(&q)
				w.wakeAll()
				return nil
			})).
			Watches(work, w.waking(w.onWork), builder.WithPredicates(predicate.Funcs{DeleteFunc: w.onWorkDeleted})).
			Watches(&v1alpha1.FleetCluster{}, w.waking(w.wakeOn), builder.WithPredicates(predicate.Funcs{UpdateFunc: w.onReports})).
			Watches(&clusterv1.ManagedCluster{}, w.waking(w.wakeOn), builder.WithPredicates(
				predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
			Watches(&clusterv1beta2.ManagedClusterSet{}, everything, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Watches(&clusterv1beta2.ManagedClusterSetBinding{}, everything, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(w.reconciler),
	)
}

func indexTarget(object any) ([]string, error) {
	if app, _ := object.(*application); app.optedIn() {
		return []string{app.target()}, nil
	}
	return nil, nil
}

func indexWork(work client.Object) []string {
	if app, ok := deliveredBy(work); ok {
		return []string{app.String(), anyApplication}
	}
	return nil
}

// follow watches the Applications, and lets passes begin once all is read. Without the CRD they never do.
func (w *watcher) follow(ctx context.Context) error {
	_, err := w.apps.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { w.onApp(object, true) },
		UpdateFunc: func(_, object any) { w.onApp(object, true) },
		DeleteFunc: func(object any) { w.onApp(object, false) },
	})
	err = errors.Join(err, w.apps.SetTransform(trim), w.apps.SetWatchErrorHandlerWithContext(argocd.LogUnlessUnserved))
	if err != nil {
		return fmt.Errorf("watch Applications: %w", err)
	}
	go func() {
		secretsRead := func() bool {
			_, err := w.agentMode.Read()
			return !errors.Is(err, argocd.ErrLoading)
		}
		if toolscache.WaitForCacheSync(ctx.Done(), w.apps.HasSynced, secretsRead) && errors.Join(w.Ledgers.WaitForSync(ctx), w.Tenancy.WaitForSync(ctx)) == nil {
			w.since = w.clock.Now()
			close(w.leading)
		}
	}()
	w.apps.RunWithContext(ctx)
	return nil
}

// waking calls f with each version of an object that has changed.
func (w *watcher) waking(f func(client.Object)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ membership.Queue) {
			if !e.IsInInitialList {
				f(e.Object)
			}
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ membership.Queue) { f(e.ObjectOld); f(e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ membership.Queue) { f(e.Object) },
	}
}

func (w *watcher) wake(key types.NamespacedName, after time.Duration) {
	if q := w.queue.Load(); q != nil {
		if kind, _ := ledger.Subject(key); kind != "" {
			(*q).AddAfter(reconcile.Request{NamespacedName: key}, after)
		}
	}
}

func (w *watcher) onApp(object any, exists bool) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		app, _ := object.(*application)
		w.race.sawApp(name.AsNamespacedName(), exists && app.optedIn() && app.DeletionTimestamp == nil, w.clock.Now())
	}
	w.wakeApp(object, 0)
}

// wakeApp passes over an Application that neither is nor was Towline's business.
func (w *watcher) wakeApp(object any, after time.Duration) {
	name, err := toolscache.DeletionHandlingObjectToName(object)
	if err != nil {
		return
	}
	key := ledger.Key(v1alpha1.KindApplication, name.AsNamespacedName())
	stored, _ := w.Ledgers.Get(key)
	app, _ := object.(*application)
	ours := func(c appCondition) bool { return strings.HasPrefix(c.Type, "Towline") }
	marked := app != nil && (app.standsIn || slices.ContainsFunc(app.Status.Conditions, ours))
	if app.optedIn() || marked || stored.Ledger != nil {
		w.wake(key, after)
	}
}

func (w *watcher) wakeAll() {
	if w.queue.Load() == nil {
		return
	}
	for _, app := range w.apps.GetStore().List() {
		w.wakeApp(app, gather)
	}
	for _, l := range w.Ledgers.Select(func(*ledger.Ledger) bool { return true }) {
		w.wake(l.App, gather)
		if len(l.Origin.Absent) > 0 {
			w.wake(keeperOf(l), gather) // a keeper has no ledger until it grants or holds a removal
		}
	}
}

// wakeOn wakes the Applications that a cluster has, or is to have.
func (w *watcher) wakeOn(cluster client.Object) {
	apps, _ := w.apps.GetIndexer().ByIndex(byTarget, cluster.GetName()) // the index exists
	for _, app := range apps {
		w.wakeApp(app, gather)
	}
	for _, l := range w.Ledgers.Naming(cluster.GetName()) {
		w.wake(l.App, gather)
	}
}

// onReports wakes the Applications whose reports have changed, and returns true if the change concerns all on the cluster.
func (w *watcher) onReports(e event.UpdateEvent) bool {
	before, after := fleet.Cluster{Fleet: e.ObjectOld.(*v1alpha1.FleetCluster)}, fleet.Cluster{Fleet: e.ObjectNew.(*v1alpha1.FleetCluster)}
	for _, report := range after.Fleet.Status.Apps {
		if was := before.App(report.Name); was == nil || *was != report {
			w.wake(ledger.ParseApp(report.Name), 0)
		}
	}
	return before.Retired() != after.Retired() || before.Enrollment() != after.Enrollment()
}

func (w *watcher) onWork(work client.Object) {
	if app, ok := deliveredBy(work); ok {
		w.wake(ledger.Key(v1alpha1.KindApplication, app), 0)
	}
}

func (w *watcher) onWorkDeleted(e event.DeleteEvent) bool {
	_, delivered := deliveredBy(e.Object)
	if delivered {
		w.race.sawWorkDeleted(w.clock.Now())
	}
	return delivered
}

func (w *watcher) onLedger(key types.NamespacedName, before, after *ledger.Ledger) {
	w.wake(key, 0)
	if before == nil {
		before = &ledger.Ledger{}
	}
	if after == nil {
		after = &ledger.Ledger{}
	}
	if was, is := keeperOf(before), keeperOf(after); was != is || len(before.Origin.Absent)+len(after.Origin.Absent) > 0 {
		w.wake(was, gather)
		w.wake(is, gather)
	}
	for _, name := range after.Granted {
		if !slices.Contains(before.Granted, name) {
			w.wake(types.NamespacedName{Namespace: key.Namespace, Name: strings.Fields(name)[1]}, 0)
		}
	}
}
