package ocm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1alpha1 "open-cluster-management.io/api/cluster/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// addonLeaseGrace does not shrink with the pace, since addons renew at their own.
const addonLeaseGrace = 5 * time.Minute

var addonAvailable = condition(addonv1beta1.ManagedClusterAddOnConditionAvailable, metav1.ConditionTrue,
	addonv1beta1.AddonAvailableReasonLeaseLeaseUpdated, "The addon is renewing its lease")

// registrationAgent is the spoke's half of registration. It is also the keeper of that spoke's credentials, as Secrets.
type registrationAgent struct {
	name  string
	hub   client.Client
	live  client.Reader
	spoke cluster.Cluster
	pace  pace
}

func (a registrationAgent) setUp(ctx context.Context, mgr manager.Manager) error {
	onSpoke := func(kind client.Object, h handler.EventHandler) source.Source {
		return source.Kind(a.spoke.GetCache(), kind, h)
	}
	thisCluster := enqueue(func(client.Object) client.ObjectKey { return client.ObjectKey{Name: a.name} })
	addonOfLease := enqueueAddons(a.hub, func(lease client.Object, addon *addonv1beta1.ManagedClusterAddOn) bool {
		return lease.GetName() == addon.Name
	})
	addonOfSecret := enqueueAddons(a.hub, func(secret client.Object, addon *addonv1beta1.ManagedClusterAddOn) bool {
		return secret.GetNamespace() == installNamespace(addon)
	})
	certificates, err := watchCertificates(ctx, mgr)
	if err != nil {
		return err
	}
	r := &requester{hub: a.hub, live: a.live, keeper: a, pace: a.pace}
	return errors.Join(
		control(certificates.WatchesRawSource(onSpoke(&corev1.Secret{}, addonOfSecret)), 1, r.reconcile),
		control(builder.ControllerManagedBy(mgr).Named("heartbeat").For(&clusterv1.ManagedCluster{}).
			WatchesRawSource(onSpoke(&clusterv1alpha1.ClusterClaim{}, thisCluster)), 1, a.heartbeat),
		control(builder.ControllerManagedBy(mgr).Named("addon-lease").For(&addonv1beta1.ManagedClusterAddOn{}).
			WatchesRawSource(onSpoke(&coordinationv1.Lease{}, addonOfLease)), 1, a.reportAddon))
}

// heartbeat renews the Lease before it says that the cluster is available, or the hub would contradict it.
func (a registrationAgent) heartbeat(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var managed clusterv1.ManagedCluster
	if err := a.hub.Get(ctx, req.NamespacedName, &managed); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var lease coordinationv1.Lease
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: a.name, Name: clusterLease}, &lease); err != nil {
		return reconcile.Result{}, fmt.Errorf("read the cluster's lease: %w", err)
	}
	lease.Spec.RenewTime = new(metav1.NowMicro())
	if err := a.hub.Update(ctx, &lease); err != nil {
		return reconcile.Result{}, fmt.Errorf("renew the cluster's lease: %w", err)
	}

	status := managed.Status.DeepCopy()
	var claims clusterv1alpha1.ClusterClaimList
	if err := a.spoke.GetAPIReader().List(ctx, &claims); err != nil {
		setJoined(status, condition(clusterv1.ManagedClusterConditionAvailable, metav1.ConditionFalse,
			"ManagedClusterKubeAPIServerUnavailable", "The cluster's API server does not answer"))
	} else {
		setJoined(status, clusterAvailable)
		status.ClusterClaims = exposedClaims(claims.Items)
	}
	if !equality.Semantic.DeepEqual(*status, managed.Status) {
		managed.Status = *status
		if err := a.hub.Status().Update(ctx, &managed); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: a.pace.leaseRenewal}, nil
}

func setJoined(status *clusterv1.ManagedClusterStatus, available metav1.Condition) {
	for _, c := range []metav1.Condition{
		condition(clusterv1.ManagedClusterConditionHubAccepted, metav1.ConditionTrue, "HubClusterAdminAccepted", "The hub accepts the cluster"),
		condition(clusterv1.ManagedClusterConditionJoined, metav1.ConditionTrue, "ManagedClusterJoined", "The cluster has joined"),
		available,
	} {
		meta.SetStatusCondition(&status.Conditions, c)
	}
}

// exposedClaims are the reserved claims and the first 20 others, each in order of name.
func exposedClaims(claims []clusterv1alpha1.ClusterClaim) []clusterv1.ManagedClusterClaim {
	slices.SortFunc(claims, func(a, b clusterv1alpha1.ClusterClaim) int { return cmp.Compare(a.Name, b.Name) })
	var reserved, custom []clusterv1.ManagedClusterClaim
	for _, c := range claims {
		claim := clusterv1.ManagedClusterClaim{Name: c.Name, Value: c.Spec.Value}
		if slices.Contains(clusterv1alpha1.ReservedClusterClaimNames[:], c.Name) {
			reserved = append(reserved, claim)
		} else if len(custom) < 20 {
			custom = append(custom, claim)
		}
	}
	return append(reserved, custom...)
}

func (a registrationAgent) reportAddon(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var addon addonv1beta1.ManagedClusterAddOn
	if err := a.hub.Get(ctx, req.NamespacedName, &addon); err != nil || addon.Status.HealthCheck.Mode == addonv1beta1.HealthCheckModeCustomized {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var lease coordinationv1.Lease
	available := addonAvailable
	switch err := a.spoke.GetClient().Get(ctx, client.ObjectKey{Namespace: installNamespace(&addon), Name: addon.Name}, &lease); {
	case apierrors.IsNotFound(err):
		available = condition(available.Type, metav1.ConditionUnknown,
			addonv1beta1.AddonAvailableReasonLeaseLeaseNotFound, "The addon has no lease")
	case err != nil:
		return reconcile.Result{}, err
	case leaseLeft(&lease, addonLeaseGrace, time.Now()) <= 0:
		available = condition(available.Type, metav1.ConditionFalse,
			addonv1beta1.AddonAvailableReasonLeaseUpdateStopped, "The addon has stopped renewing its lease")
	}
	if err := setCondition(ctx, a.hub, &addon, &addon.Status.Conditions, available); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: a.pace.addonCheck}, nil
}

func secretFor(c credential) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.secretName()}}
}

func (a registrationAgent) load(ctx context.Context, c credential) ([]byte, error) {
	secret := secretFor(c)
	err := a.spoke.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return secret.Data[corev1.TLSCertKey], client.IgnoreNotFound(err)
}

func (a registrationAgent) save(ctx context.Context, c credential, certPEM, keyPEM []byte) error {
	secret := secretFor(c)
	secret.Data = map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM, "cluster-name": []byte(c.cluster)}
	err := a.spoke.GetClient().Update(ctx, secret)
	if apierrors.IsNotFound(err) {
		err = a.spoke.GetClient().Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("write Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var addon addonv1beta1.ManagedClusterAddOn
		if err := a.live.Get(ctx, client.ObjectKey{Namespace: c.cluster, Name: c.addon}, &addon); err != nil {
			return client.IgnoreNotFound(err)
		}
		return setCondition(ctx, a.hub, &addon, &addon.Status.Conditions, condition("ClusterCertificateRotated", metav1.ConditionTrue,
			"ClientCertificateUpdated", "The certificate is due for renewal at "+c.renewAt(certPEM).UTC().Format(time.RFC3339)))
	})
}

func (a registrationAgent) remove(ctx context.Context, c credential) error {
	return client.IgnoreNotFound(a.spoke.GetClient().Delete(ctx, secretFor(c)))
}
