package ocm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-logr/logr"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const hubCAConfigMap = "towline-hub-ca"

// SimulatedOptions configures RunSimulated.
type SimulatedOptions struct {
	// Names are those of clusters that JoinSimulated adds, before or meanwhile.
	Names []string
	// Hub is an administrator's.
	Hub *rest.Config
	// Dir gets certs/CLUSTER/tls.crt, tls.key and ca.crt.
	Dir string
	// CertLifetime sets the pace, and must be the hub's.
	CertLifetime time.Duration
	Log          logr.Logger
	// APICut says whether a cluster cannot reach the hub's API now. It is asked often and concurrently.
	APICut func(cluster string) bool
}

// RunSimulated is the klusterlet of many clusters that have no API server, until ctx ends. To spare the hub,
// it renews no Lease and writes no status to a healthy cluster's works or addons.
func RunSimulated(ctx context.Context, o SimulatedOptions) error {
	if o.APICut == nil {
		o.APICut = func(string) bool { return false }
	}
	cfg := rest.CopyConfig(o.Hub)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	mgr, err := newManager(cfg, o.Log, cache.Options{ByObject: map[client.Object]cache.ByObject{
		&certificatesv1.CertificateSigningRequest{}: {Transform: trimRequest},
		&workv1.ManifestWork{}:                      {Transform: trimWork},
	}})
	if err != nil {
		return err
	}
	f := simulatedFleet{
		names: sets.New(o.Names...), cut: o.APICut, hub: mgr.GetClient(), live: mgr.GetAPIReader(),
		files: certFiles(filepath.Join(o.Dir, "certs")), pace: paceFor(o.CertLifetime), log: o.Log,
	}
	certificates, err := watchCertificates(ctx, mgr)
	r := &requester{hub: f.hub, live: f.live, keeper: f.files, pace: f.pace}
	err = errors.Join(err,
		control(certificates, 16, f.asKlusterlet(r.reconcile)),
		control(builder.ControllerManagedBy(mgr).Named("hub-ca").For(&workv1.ManifestWork{}), 2, f.asKlusterlet(f.copyHubCA)),
		mgr.Add(manager.RunnableFunc(f.trackCuts)))
	if err != nil {
		return fmt.Errorf("set up the simulated klusterlets: %w", err)
	}
	return mgr.Start(ctx)
}

type simulatedFleet struct {
	names sets.Set[string]
	cut   func(cluster string) bool
	hub   client.Client
	live  client.Reader
	files certFiles
	pace  pace
	log   logr.Logger
}

// asKlusterlet runs r for the simulated clusters that can reach the hub, each as itself.
func (f simulatedFleet) asKlusterlet(r reconcile.Func) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		switch cluster := req.Namespace; {
		case !f.names.Has(cluster):
			return reconcile.Result{}, nil
		case f.cut(cluster):
			return reconcile.Result{RequeueAfter: time.Second}, nil
		default:
			return r(context.WithValue(ctx, klusterletKey{}, cluster), req)
		}
	}
}

type klusterletKey struct{}

// impersonator sends a request as the klusterlet that its context names, so that all share one connection.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(req *http.Request) (*http.Response, error) {
	cluster, ok := req.Context().Value(klusterletKey{}).(string)
	if !ok {
		return i.next.RoundTrip(req)
	}
	user, groups := KlusterletIdentity(cluster)
	return transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user, Groups: groups}, i.next).RoundTrip(req)
}

// trimWork keeps only the manifests that could be the hub's CA, to save memory.
func trimWork(o any) (any, error) {
	if work, ok := o.(*workv1.ManifestWork); ok {
		manifests := slices.DeleteFunc(work.Spec.Workload.Manifests, func(m workv1.Manifest) bool {
			return !bytes.Contains(m.Raw, []byte(`"kind":"ConfigMap"`))
		})
		work.ManagedFields, work.Annotations, work.Status = nil, nil, workv1.ManifestWorkStatus{}
		work.Spec = workv1.ManifestWorkSpec{Workload: workv1.ManifestsTemplate{Manifests: manifests}}
	}
	return o, nil
}

func (f simulatedFleet) copyHubCA(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var work workv1.ManifestWork
	if err := f.hub.Get(ctx, req.NamespacedName, &work); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, manifest := range work.Spec.Workload.Manifests {
		var config corev1.ConfigMap
		if json.Unmarshal(manifest.Raw, &config) == nil && config.Kind == "ConfigMap" && config.Name == hubCAConfigMap {
			return reconcile.Result{}, f.files.saveCA(work.Namespace, []byte(config.Data[caFile]))
		}
	}
	return reconcile.Result{}, nil
}

// trackCuts makes a cluster Unknown when its Lease would have lapsed, and available again when it returns.
func (f simulatedFleet) trackCuts(ctx context.Context) error {
	cutSince, lapsed := map[string]time.Time{}, sets.New[string]()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for name := range f.names {
			if !f.cut(name) {
				delete(cutSince, name)
			} else if cutSince[name].IsZero() {
				cutSince[name] = time.Now()
			}
			since, cut := cutSince[name]
			silent := cut && time.Since(since) > f.pace.leaseGrace
			if silent == lapsed.Has(name) {
				continue
			}
			if err := f.setSilent(ctx, name, silent); client.IgnoreNotFound(err) != nil {
				f.log.Error(err, "Update a simulated cluster's availability", "cluster", name)
			} else if silent {
				lapsed.Insert(name)
			} else {
				lapsed.Delete(name)
			}
		}
	}, f.pace.leaseRenewal/5)
	return nil
}

func (f simulatedFleet) setSilent(ctx context.Context, name string, silent bool) error {
	var cluster clusterv1.ManagedCluster
	if err := f.live.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		return err
	}
	if silent {
		return setCondition(ctx, f.hub, &cluster, &cluster.Status.Conditions, clusterSilent)
	}
	if err := setCondition(ctx, f.hub, &cluster, &cluster.Status.Conditions, clusterAvailable); err != nil {
		return err
	}
	return setAddonsAvailable(ctx, f.hub, name, addonAvailable)
}
