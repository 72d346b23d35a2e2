package ocm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// KlusterletOptions configures RunKlusterlet.
type KlusterletOptions struct {
	// Name is that of a cluster that has joined.
	Name string
	// Hub has the cluster's KlusterletIdentity.
	Hub *rest.Config
	// Spoke is an administrator's.
	Spoke *rest.Config
	// CertLifetime sets the pace, and must be the hub's.
	CertLifetime time.Duration
	Log          logr.Logger
}

// RunKlusterlet runs a spoke's registration agent and work agent until ctx ends, whether or not the hub answers.
func RunKlusterlet(ctx context.Context, o KlusterletOptions) error {
	err := runKlusterlet(ctx, o)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("klusterlet of %s: %w", o.Name, err)
	}
	return nil
}

func runKlusterlet(ctx context.Context, o KlusterletOptions) error {
	spoke, err := cluster.New(unthrottled(o.Spoke), func(c *cluster.Options) { c.Scheme, c.Logger = scheme, o.Log })
	if err != nil {
		return err
	}
	if err := create(ctx, spoke.GetClient(), spokeFixtures()...); err != nil {
		return err
	}
	asWorkAgent := unthrottled(o.Spoke)
	asWorkAgent.Impersonate = rest.ImpersonationConfig{UserName: WorkAgentUser}
	limited, err := client.New(asWorkAgent, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}

	hub := rest.CopyConfig(o.Hub)
	hub.Wrap(func(next http.RoundTripper) http.RoundTripper { return patientReads{next, ctx.Done()} })
	mgr, err := newManager(hub, o.Log, cache.Options{
		DefaultNamespaces: map[string]cache.Config{o.Name: {}},
		ByObject: map[client.Object]cache.ByObject{
			&clusterv1.ManagedCluster{}:                 {Field: fields.OneTermEqualSelector("metadata.name", o.Name)},
			&certificatesv1.CertificateSigningRequest{}: {Label: labels.SelectorFromSet(labels.Set{clusterv1.ClusterNameLabelKey: o.Name})},
		},
	})
	if err != nil {
		return err
	}
	pace := paceFor(o.CertLifetime)
	err = errors.Join(
		mgr.Add(spoke),
		registrationAgent{o.Name, mgr.GetClient(), mgr.GetAPIReader(), spoke, pace}.setUp(ctx, mgr),
		workAgent{mgr.GetClient(), limited, pace}.setUp(mgr))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func spokeFixtures() []client.Object {
	return append(workAgentRights(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: agentNamespace}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: defaultAddonNamespace}})
}

// patientReads holds a read until the server answers. An informer that saw the failures would back off
// for up to a minute, and a healed cluster would seem slow to return.
type patientReads struct {
	next http.RoundTripper
	stop <-chan struct{}
}

func (p patientReads) RoundTrip(req *http.Request) (*http.Response, error) {
	for {
		resp, err := p.next.RoundTrip(req)
		if err == nil || req.Method != http.MethodGet {
			return resp, err
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-req.Context().Done():
			return nil, err
		case <-p.stop:
			return nil, err
		}
	}
}
