package ocm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const cleanupFinalizer = "cluster.open-cluster-management.io/api-resource-cleanup"

var (
	clusterAvailable = condition(clusterv1.ManagedClusterConditionAvailable, metav1.ConditionTrue,
		"ManagedClusterAvailable", "The cluster's API server answers")
	clusterSilent = condition(clusterv1.ManagedClusterConditionAvailable, metav1.ConditionUnknown,
		"ManagedClusterLeaseUpdateStopped", "The klusterlet has stopped renewing its lease")
)

// registrar is the hub's half of registration: it notices silence, taints and labels, and clears up after a deleted cluster.
type registrar struct {
	hub  client.Client
	live client.Reader
	pace pace
}

func (r registrar) setUp(mgr manager.Manager) error {
	itsCluster := enqueue(func(o client.Object) client.ObjectKey { return client.ObjectKey{Name: o.GetNamespace()} })
	return control(builder.ControllerManagedBy(mgr).Named("registration").
		For(&clusterv1.ManagedCluster{}).
		Watches(&coordinationv1.Lease{}, itsCluster).
		Watches(&addonv1beta1.ManagedClusterAddOn{}, itsCluster), 4, r.reconcile)
}

func (r registrar) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var cluster clusterv1.ManagedCluster
	if err := r.hub.Get(ctx, req.NamespacedName, &cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if cluster.DeletionTimestamp != nil {
		return r.clearUp(ctx, &cluster)
	}
	if err := r.ensureNamespace(ctx, &cluster); err != nil {
		return reconcile.Result{}, err
	}
	left, err := r.watchLease(ctx, &cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	available := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable)
	// A simulated cluster's first status follows its creation at once, and tainting it in between would cost two writes.
	if young := time.Until(cluster.CreationTimestamp.Add(r.pace.leaseRenewal)); available == nil && left == 0 && young > 0 {
		return reconcile.Result{RequeueAfter: young}, nil
	}
	taints := taintsFor(cluster.Spec.Taints, available, time.Now())
	var addons addonv1beta1.ManagedClusterAddOnList
	if err := r.hub.List(ctx, &addons, client.InNamespace(cluster.Name), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	labels := withAddonLabels(cluster.Labels, addons.Items)
	if controllerutil.AddFinalizer(&cluster, cleanupFinalizer) || !equality.Semantic.DeepEqual(taints, cluster.Spec.Taints) || !maps.Equal(labels, cluster.Labels) {
		cluster.Spec.Taints, cluster.Labels = taints, labels
		if err := r.hub.Update(ctx, &cluster); err != nil {
			return reconcile.Result{}, err
		}
	}
	// Once the Lease is renewed the klusterlet speaks for the addons again. A fight over them would rewrite the cluster's
	// labels so fast that its status write never got through.
	if left == 0 && available != nil && available.Status == metav1.ConditionUnknown {
		return reconcile.Result{}, setAddonsAvailable(ctx, r.hub, cluster.Name,
			condition(addonv1beta1.ManagedClusterAddOnConditionAvailable, metav1.ConditionUnknown, available.Reason, available.Message))
	}
	return reconcile.Result{RequeueAfter: left}, nil
}

func (r registrar) ensureNamespace(ctx context.Context, cluster *clusterv1.ManagedCluster) error {
	err := r.hub.Get(ctx, client.ObjectKey{Name: cluster.Name}, &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		return create(ctx, r.hub, clusterNamespace(cluster.Name))
	}
	return err
}

// watchLease returns how long the cluster's Lease has left, and marks the cluster Unknown when it has none.
func (r registrar) watchLease(ctx context.Context, cluster *clusterv1.ManagedCluster) (time.Duration, error) {
	// Only the API server is believed about a lapse: the cache may have the cluster's return but not yet its Lease.
	for _, reader := range []client.Reader{r.hub, r.live} {
		var lease coordinationv1.Lease
		if err := reader.Get(ctx, client.ObjectKey{Namespace: cluster.Name, Name: clusterLease}, &lease); err != nil {
			return 0, client.IgnoreNotFound(err)
		}
		if left := leaseLeft(&lease, r.pace.leaseGrace, time.Now()); left > 0 {
			return left, nil
		}
	}
	return 0, setCondition(ctx, r.hub, cluster, &cluster.Status.Conditions, clusterSilent)
}

func leaseLeft(lease *coordinationv1.Lease, grace time.Duration, now time.Time) time.Duration {
	if lease.Spec.RenewTime == nil {
		return 0
	}
	return lease.Spec.RenewTime.Add(grace).Sub(now)
}

// taintsFor also fills in timeAdded, as OCM's webhook does.
func taintsFor(have []clusterv1.Taint, available *metav1.Condition, now time.Time) []clusterv1.Taint {
	var want string
	switch {
	case available == nil || available.Status == metav1.ConditionUnknown:
		want = clusterv1.ManagedClusterTaintUnreachable
	case available.Status == metav1.ConditionFalse:
		want = clusterv1.ManagedClusterTaintUnavailable
	}
	taints := slices.DeleteFunc(slices.Clone(have), func(t clusterv1.Taint) bool {
		return t.Key != want && (t.Key == clusterv1.ManagedClusterTaintUnreachable || t.Key == clusterv1.ManagedClusterTaintUnavailable)
	})
	if want != "" && !slices.ContainsFunc(taints, func(t clusterv1.Taint) bool { return t.Key == want }) {
		taints = append(taints, clusterv1.Taint{Key: want, Effect: clusterv1.TaintEffectNoSelect})
	}
	for i := range taints {
		if taints[i].TimeAdded.IsZero() {
			taints[i].TimeAdded = metav1.NewTime(now)
		}
	}
	return taints
}

// withAddonLabels mirrors each addon's health in a label, so a cluster's labels change when it goes silent.
// Unlike OCM it gives none to an addon that nobody has judged, which spares a write for each simulated cluster.
func withAddonLabels(have map[string]string, addons []addonv1beta1.ManagedClusterAddOn) map[string]string {
	const prefix = "feature.open-cluster-management.io/addon-"
	health := map[metav1.ConditionStatus]string{
		metav1.ConditionTrue: "available", metav1.ConditionFalse: "unhealthy", metav1.ConditionUnknown: "unreachable",
	}
	labels := map[string]string{}
	maps.Copy(labels, have)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
	for i := range addons {
		addon := &addons[i]
		available := meta.FindStatusCondition(addon.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionAvailable)
		if available != nil && addon.DeletionTimestamp == nil {
			labels[prefix+addon.Name] = health[available.Status]
		}
	}
	return labels
}

func setAddonsAvailable(ctx context.Context, hub client.Client, cluster string, available metav1.Condition) error {
	var addons addonv1beta1.ManagedClusterAddOnList
	err := hub.List(ctx, &addons, client.InNamespace(cluster))
	for i := range addons.Items {
		addon := &addons.Items[i]
		err = errors.Join(err, client.IgnoreNotFound(setCondition(ctx, hub, addon, &addon.Status.Conditions, available)))
	}
	return err
}

// clearUp deletes a cluster's addons, then its works, and lets the cluster go when both are gone.
func (r registrar) clearUp(ctx context.Context, cluster *clusterv1.ManagedCluster) (reconcile.Result, error) {
	here := client.InNamespace(cluster.Name)
	for _, kind := range []struct {
		list   client.ObjectList
		object client.Object
	}{
		{&addonv1beta1.ManagedClusterAddOnList{}, &addonv1beta1.ManagedClusterAddOn{}},
		{&workv1.ManifestWorkList{}, &workv1.ManifestWork{}},
	} {
		if err := r.live.List(ctx, kind.list, here); err != nil {
			return reconcile.Result{}, err
		}
		if meta.LenList(kind.list) > 0 {
			return reconcile.Result{RequeueAfter: time.Second}, r.hub.DeleteAllOf(ctx, kind.object, here)
		}
	}
	if !controllerutil.RemoveFinalizer(cluster, cleanupFinalizer) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.hub.Update(ctx, cluster))
}
