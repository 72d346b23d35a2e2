package generators

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
)

const (
	workers   = 4
	byCluster = "cluster"
	// maxRetryDelay is how long a cluster may lack a Secret once an unlabelled one, which no watch sees, has freed the name.
	maxRetryDelay = time.Minute
)

// secrets reconciles one cluster at a time, from memory.
type secrets struct {
	Options
	mgr    manager.Manager
	argoCD configMap
	events events.EventRecorder
	// informer is not an argocd.Cache, which copies all that it holds on each change and has no index.
	informer toolscache.SharedIndexInformer
	// buried holds the retired clusters whose FleetCluster was deleted before their turn came.
	buried sync.Map
}

func setupSecrets(mgr manager.Manager, o Options, argoCD configMap) error {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	listWatch := toolscache.NewFilteredListWatchFromClient(core.RESTClient(), "secrets", o.ArgoCDNamespace, func(o *metav1.ListOptions) {
		o.LabelSelector = argocd.LabelSecretType + "=" + secretTypeCluster
	})
	informer := toolscache.NewSharedIndexInformer(listWatch, &corev1.Secret{}, 0, toolscache.Indexers{
		byCluster: func(object any) ([]string, error) { return clustersOf(object.(*corev1.Secret)), nil },
	})
	if err := informer.SetTransform(withoutCredential); err != nil {
		return err
	}
	return mgr.Add(&secrets{Options: o, mgr: mgr, argoCD: argoCD, events: mgr.GetEventRecorder("towline-hub"), informer: informer})
}

// withoutCredential keeps others' credentials out of the hub's memory. Annotations go too, since kubectl copies all into one.
func withoutCredential(object any) (any, error) {
	if secret, ok := object.(*corev1.Secret); ok {
		if configured(secret) {
			secret.Data[keyConfig] = nil
		}
		maps.DeleteFunc(secret.Data, func(key string, _ []byte) bool { return key != keyName && key != keyServer && key != keyConfig })
		secret.Annotations, secret.ManagedFields = nil, nil
	}
	return object, nil
}

// Start runs the controller outside the manager, which would stop the hub if Argo CD came late.
func (r *secrets) Start(ctx context.Context) error {
	if !r.argoCD.await(ctx) {
		return nil
	}
	go r.informer.RunWithContext(ctx)
	// A Secret that has not been read yet would be duplicated.
	if !toolscache.WaitForCacheSync(ctx.Done(), r.informer.HasSynced) {
		return nil
	}
	options := controller.Options{
		Reconciler: r, MaxConcurrentReconciles: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, maxRetryDelay),
	}
	options.DefaultFromConfig(r.mgr.GetControllerOptions())
	c, err := controller.NewUnmanaged("cluster-secrets", options)
	if err != nil {
		return err
	}
	if err := c.Watch(source.Func(r.watch)); err != nil {
		return err
	}
	return c.Start(ctx)
}

// watch passes over a FleetCluster's reports and a ManagedCluster's status, which are nearly all that changes.
func (r *secrets) watch(ctx context.Context, q queue) error {
	_, err := fleet.Follow(ctx, r.mgr.GetCache(), &clusterv1.ManagedCluster{}, func(before, after *clusterv1.ManagedCluster) {
		if after != nil && (before == nil || !maps.Equal(before.Labels, after.Labels)) {
			q.Add(request(after.Name))
		}
	})
	if err != nil {
		return err
	}
	_, err = fleet.Follow(ctx, r.mgr.GetCache(), &v1alpha1.FleetCluster{}, func(before, after *v1alpha1.FleetCluster) {
		was, is := fleet.Cluster{Fleet: before}, fleet.Cluster{Fleet: after}
		switch {
		case after == nil && retired(was):
			r.buried.Store(before.Name, true)
			q.Add(request(before.Name))
		case after != nil && (before == nil || was.Enrollment() != is.Enrollment() || retired(was) != retired(is)):
			r.buried.Delete(after.Name)
			q.Add(request(after.Name))
		}
	})
	if err != nil {
		return err
	}
	r.argoCD.Subscribe(func() {
		for _, name := range r.Fleet.Names() {
			q.Add(request(name))
		}
	})
	wake := func(object any) {
		if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		for _, name := range clustersOf(object.(*corev1.Secret)) {
			q.Add(request(name))
		}
	}
	_, err = r.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(before, after any) { wake(before); wake(after) },
	})
	return err
}

func (r *secrets) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if !r.argoCD.present() {
		return reconcile.Result{}, nil
	}
	objects, err := r.informer.GetIndexer().ByIndex(byCluster, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	found := make([]*corev1.Secret, len(objects))
	for i, object := range objects {
		found[i] = object.(*corev1.Secret)
	}
	c := r.Fleet.Cluster(req.Name)
	_, buried := r.buried.Load(c.Name)
	have, want := plan(c, retired(c) || buried && c.Fleet == nil, found)
	if have == nil {
		r.buried.Delete(c.Name)
	}
	for _, secret := range found {
		if labels := lacking(c, secret); len(labels) > 0 {
			r.events.Eventf(c.Fleet, nil, corev1.EventTypeWarning, "SecretLacksLabels", "Reuse",
				"Secret %s stands for this cluster and lacks its labels %.500s, so a clusters generator cannot select on them; "+
					"add them to it, or delete it to have Towline's", secret.Name, strings.Join(labels, ", "))
		}
	}
	// A Secret that changed or went meanwhile comes round again by its own event.
	if err := r.write(ctx, have, want); err != nil && !apierrors.IsConflict(err) && (have == nil || !apierrors.IsNotFound(err)) {
		return reconcile.Result{}, fmt.Errorf("keep Secret %s/%s%s: %w", r.ArgoCDNamespace, c.Name, secretSuffix, err)
	}
	return reconcile.Result{}, nil
}

// write touches only the version that was read, which may have gained a credential since.
func (r *secrets) write(ctx context.Context, have, want *corev1.Secret) error {
	api := r.mgr.GetClient()
	switch {
	case equality.Semantic.DeepEqual(have, want):
		return nil
	case have == nil:
		want.Namespace = r.ArgoCDNamespace
		return api.Create(ctx, want)
	case want == nil:
		return api.Delete(ctx, have.DeepCopy(), client.Preconditions{UID: &have.UID, ResourceVersion: &have.ResourceVersion})
	}
	return api.Patch(ctx, want, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
}
