package ocm

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// requestLimit is how many requests of one addon may exist, in any state, before a klusterlet stops asking.
	requestLimit = 10
	addonIndex   = "addon"
)

// A keeper is where a cluster's credentials live.
type keeper interface {
	// load returns the certificate, or nothing if there is none.
	load(context.Context, credential) ([]byte, error)
	save(ctx context.Context, c credential, certPEM, keyPEM []byte) error
	remove(context.Context, credential) error
}

// requester gets and renews addons' certificates, for one real cluster or for all the simulated ones.
type requester struct {
	hub    client.Client
	live   client.Reader
	keeper keeper
	pace   pace
	// held maps an addon's key to its []*holding. Only the worker that has the key touches the value.
	held sync.Map
}

// A holding is a credential and the request for it that is under way, which only memory knows of.
type holding struct {
	credential
	request string
	keyPEM  []byte
}

func addonOfRequest(csr client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: csr.GetLabels()[clusterv1.ClusterNameLabelKey], Name: csr.GetLabels()[addonv1beta1.AddonLabelKey]}
}

func watchCertificates(ctx context.Context, mgr manager.Manager) (*builder.Builder, error) {
	csr := &certificatesv1.CertificateSigningRequest{}
	err := mgr.GetFieldIndexer().IndexField(ctx, csr, addonIndex, func(o client.Object) []string { return []string{addonOfRequest(o).String()} })
	return builder.ControllerManagedBy(mgr).Named("certificates").
		For(&addonv1beta1.ManagedClusterAddOn{}).
		Watches(csr, enqueue(addonOfRequest)), err
}

func (r *requester) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var addon addonv1beta1.ManagedClusterAddOn
	if err := r.hub.Get(ctx, req.NamespacedName, &addon); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	holdings, err := r.track(ctx, req.NamespacedName, credentialsOf(&addon))
	if err != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	for _, h := range holdings {
		left, err := r.advance(ctx, h)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("certificate from %s: %w", h.signer, err)
		}
		// OCM looks at intervals, so it is late by up to one of them.
		left += wait.Jitter(r.pace.renewalCheck/2, 1)
		if result.RequeueAfter == 0 || left < result.RequeueAfter {
			result.RequeueAfter = left
		}
	}
	return result, nil
}

// track removes each credential that is no longer wanted as it was, before its successor is issued.
func (r *requester) track(ctx context.Context, addon client.ObjectKey, wanted []credential) ([]*holding, error) {
	value, _ := r.held.Load(addon)
	before, _ := value.([]*holding)
	var after []*holding
	for _, h := range before {
		if slices.ContainsFunc(wanted, h.equal) {
			after = append(after, h)
			wanted = slices.DeleteFunc(wanted, h.equal)
		} else if err := r.keeper.remove(ctx, h.credential); err != nil {
			return nil, err
		}
	}
	for _, c := range wanted {
		after = append(after, &holding{credential: c})
	}
	if len(after) == 0 {
		r.held.Delete(addon)
	} else {
		r.held.Store(addon, after)
	}
	return after, nil
}

// advance takes a credential one step on, and returns how long it needs no attention.
func (r *requester) advance(ctx context.Context, h *holding) (time.Duration, error) {
	if h.request != "" {
		if err := r.collect(ctx, h); err != nil || h.request != "" {
			return 0, err
		}
	}
	cert, err := r.keeper.load(ctx, h.credential)
	if err != nil {
		return 0, err
	}
	if left := time.Until(h.renewAt(cert)); left > 0 {
		return left, nil
	}
	var existing certificatesv1.CertificateSigningRequestList
	key := client.ObjectKey{Namespace: h.cluster, Name: h.addon}
	if err := r.hub.List(ctx, &existing, client.MatchingFields{addonIndex: key.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return 0, err
	}
	if len(existing.Items) >= requestLimit {
		logr.FromContextOrDiscard(ctx).Info("Too many certificate requests exist; waiting for one to be deleted")
		return 0, nil
	}
	csr, keyPEM, err := h.newRequest()
	if err != nil {
		return 0, err
	}
	if err := r.hub.Create(ctx, csr); err != nil {
		return 0, err
	}
	h.request, h.keyPEM = csr.Name, keyPEM
	return 0, nil
}

// collect ends the request once it is issued or deleted. A denied one is waited on like a pending one.
func (r *requester) collect(ctx context.Context, h *holding) error {
	var csr certificatesv1.CertificateSigningRequest
	err := r.hub.Get(ctx, client.ObjectKey{Name: h.request}, &csr)
	if apierrors.IsNotFound(err) {
		err = r.live.Get(ctx, client.ObjectKey{Name: h.request}, &csr)
	}
	switch cert := csr.Status.Certificate; {
	case apierrors.IsNotFound(err):
	case err != nil || len(cert) == 0:
		return err
	default:
		if _, err := tls.X509KeyPair(cert, h.keyPEM); err != nil {
			h.request, h.keyPEM = "", nil
			return fmt.Errorf("the answer to %s is unusable: %w", csr.Name, err)
		}
		if err := r.keeper.save(ctx, h.credential, cert, h.keyPEM); err != nil {
			return err
		}
	}
	h.request, h.keyPEM = "", nil
	return nil
}
