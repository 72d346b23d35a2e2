package ocm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/e2e/internal/ocm/placement"
)

// HubOptions configures RunHub.
type HubOptions struct {
	// Config is an administrator's.
	Config *rest.Config
	// CertLifetime sets the pace: OCM's own at 24 hours, quicker below.
	CertLifetime time.Duration
	Log          logr.Logger
}

// RunHub runs placement, registration and the addon manager until ctx ends. It creates the cluster sets
// "default" and "global", and also cleans up certificate requests, which Kubernetes does only hourly.
func RunHub(ctx context.Context, o HubOptions) error {
	mgr, err := newManager(o.Config, o.Log, cache.Options{ByObject: map[client.Object]cache.ByObject{
		&coordinationv1.Lease{}:                     {Field: fields.OneTermEqualSelector("metadata.name", clusterLease)},
		&certificatesv1.CertificateSigningRequest{}: {Transform: trimRequest},
	}})
	if err != nil {
		return err
	}
	if err := create(ctx, mgr.GetClient(), hubFixtures()...); err != nil {
		return err
	}
	hub, pace := mgr.GetClient(), paceFor(o.CertLifetime)
	scheduler := placement.Scheduler{Client: hub}
	err = errors.Join(
		control(scheduler.Watch(mgr), 1, scheduler.Reconcile),
		registrar{hub, mgr.GetAPIReader(), pace}.setUp(mgr),
		addonManager{hub}.setUp(mgr),
		cleanRequests(mgr, pace))
	if err != nil {
		return fmt.Errorf("set up the hub's controllers: %w", err)
	}
	return mgr.Start(ctx)
}

func hubFixtures() []client.Object {
	everything := clusterv1beta2.ManagedClusterSelector{SelectorType: clusterv1beta2.LabelSelector, LabelSelector: &metav1.LabelSelector{}}
	return append(
		grant("open-cluster-management:managedcluster:certificates", group(everyCluster),
			allow(certificatesv1.GroupName, "certificatesigningrequests", "create get list watch")),
		&clusterv1beta2.ManagedClusterSet{ObjectMeta: metav1.ObjectMeta{Name: "default"}},
		&clusterv1beta2.ManagedClusterSet{
			ObjectMeta: metav1.ObjectMeta{Name: "global"},
			Spec:       clusterv1beta2.ManagedClusterSetSpec{ClusterSelector: everything},
		})
}

// trimRequest keeps the answer to a certificate request and drops the question, to save memory.
func trimRequest(o any) (any, error) {
	if csr, ok := o.(*certificatesv1.CertificateSigningRequest); ok {
		csr.ManagedFields, csr.Spec = nil, certificatesv1.CertificateSigningRequestSpec{}
	}
	return o, nil
}

func cleanRequests(mgr manager.Manager, pace pace) error {
	hub := mgr.GetClient()
	b := builder.ControllerManagedBy(mgr).Named("csr-cleaner").For(&certificatesv1.CertificateSigningRequest{})
	return control(b, 2, func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		var csr certificatesv1.CertificateSigningRequest
		if err := hub.Get(ctx, req.NamespacedName, &csr); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if left := time.Until(keepUntil(&csr, pace)); left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(hub.Delete(ctx, &csr))
	})
}

func keepUntil(csr *certificatesv1.CertificateSigningRequest, pace pace) time.Time {
	for _, c := range csr.Status.Conditions {
		if c.Type != certificatesv1.CertificateApproved || len(csr.Status.Certificate) > 0 {
			return c.LastUpdateTime.Add(pace.csrIssued)
		}
	}
	return csr.CreationTimestamp.Add(pace.csrPending)
}
