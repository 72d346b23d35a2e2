package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
)

const (
	// probeInterval is how often the Leases are read. A lapse is not an event, and few users may watch them.
	probeInterval = 2 * time.Second
	// probeTimeout finds an API server that has gone silent, which to a watch looks like a quiet fleet.
	probeTimeout = 5 * time.Second
	// probeLife finds a probe that outlasts its timeout, as behind a credential plugin that waits for a login.
	probeLife = probeInterval + probeTimeout + 2*time.Second
)

// fleet follows the hub, for all the pages that are open.
type fleet struct {
	hub                                          *hub.Client
	clusters, labels, apps, enrollments, ledgers *mirror
	// narrowed says why only one namespace's apps are shown, unless the user asked for that.
	narrowed []string
	probed   atomic.Pointer[probe]
	// changes rises after each write to a mirror and each probe, so that a stream can skip a quiet frame.
	changes atomic.Uint64
}

// probe is the last that was read of the Leases, and why they have not been read since.
type probe struct {
	replicas hub.Replicas
	at       time.Time
	err      error
}

// newFleet fails on a hub that cannot be read at all, so that the terminal says why.
func newFleet(ctx context.Context, c *hub.Client, options Options) (*fleet, error) {
	f, namespace := &fleet{hub: c}, options.Namespace
	if options.AllNamespaces {
		switch err := c.CanList(ctx, &v1alpha1.FleetApplicationList{}, metav1.NamespaceAll); {
		case err == nil:
			namespace = metav1.NamespaceAll
		case !apierrors.IsForbidden(err):
			return nil, err
		default:
			f.narrowed = []string{fmt.Sprintf("You may not list apps in every namespace, so these are the apps of %q. Choose another with -n.", namespace)}
		}
	}
	if err := c.CanList(ctx, &v1alpha1.FleetApplicationList{}, namespace); err != nil {
		return nil, err
	}
	managed := &metav1.PartialObjectMetadataList{}
	managed.SetGroupVersionKind(schema.GroupVersion(clusterv1.GroupVersion).WithKind("ManagedClusterList"))
	f.apps = newMirror(&v1alpha1.FleetApplicationList{}, namespace, "You may not watch FleetApplications, so no apps are shown.")
	f.clusters = newMirror(&v1alpha1.FleetClusterList{}, "", "You may not watch FleetClusters, so clusters are shown only with their apps.")
	f.labels = newMirror(managed, "", "You may not watch ManagedClusters, so clusters have no labels.")
	f.enrollments = newMirror(&v1alpha1.FleetEnrollmentList{}, c.Namespace, "You may not watch FleetEnrollments, so their held removals are not shown.")
	f.ledgers = newMirror(&v1alpha1.FleetRolloutList{}, c.Namespace, "You may not watch FleetRollouts, so the held removals of ApplicationSets are not shown.")

	replicas, err := c.Replicas(ctx)
	f.probed.Store(&probe{replicas: replicas, at: c.Now()})
	return f, err
}

// run follows the hub until ctx ends.
func (f *fleet) run(ctx context.Context) {
	ctx = logr.NewContext(ctx, logr.Discard()) // the page reports failures, so client-go need not
	var running sync.WaitGroup
	for _, m := range []*mirror{f.clusters, f.labels, f.apps, f.enrollments, f.ledgers} {
		running.Go(func() { m.run(ctx, f.hub, &f.changes) })
	}
	wait.UntilWithContext(ctx, f.probe, probeInterval)
	running.Wait()
}

func (f *fleet) probe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	next := *f.probed.Load()
	replicas, err := f.hub.Replicas(ctx)
	if next.err = err; err == nil {
		next.replicas, next.at = replicas, f.hub.Now()
	}
	f.probed.Store(&next)
	f.changes.Add(1)
}

// sight is what is known of the fleet at one moment.
type sight struct {
	state                                        hubState
	replicas                                     hub.Replicas
	clusters, labels, apps, enrollments, ledgers cache.Store
}

func (f *fleet) look() sight {
	probed := f.probed.Load()
	state := hubState{Server: f.hub.Host(), Now: f.hub.Now(), Hidden: slices.Clone(f.narrowed)}
	if probed.err != nil {
		state.lose(probed.err, probed.at)
	} else if state.Now.Round(0).Sub(probed.at) > probeLife { // by the wall clock, which runs on while a laptop sleeps
		state.lose(errors.New("the API server has not answered; see whether the terminal asks you to log in"), probed.at)
	}
	if probed.replicas.Down() {
		state.Down = probed.replicas.Absence()
	} else if !probed.replicas.Known {
		state.Unchecked = true
		state.Hidden = append(state.Hidden, fmt.Sprintf("You may not list Leases in namespace %q, so a hub that has stopped would go unnoticed.", f.hub.Namespace))
	}
	s := sight{
		replicas: probed.replicas, clusters: f.clusters.read(&state), labels: f.labels.read(&state),
		apps: f.apps.read(&state), enrollments: f.enrollments.read(&state), ledgers: f.ledgers.read(&state),
	}
	s.state = state
	return s
}

// lose keeps the oldest loss, since the page is as old as its oldest part.
func (s *hubState) lose(err error, since time.Time) {
	if s.Lost == "" || since.Before(s.LostSince) {
		s.Lost, s.LostSince = err.Error(), since
	}
}

// managed returns the metadata of a cluster's ManagedCluster, which is empty if that is missing or hidden.
func (s sight) managed(name string) *hub.Object {
	if item, found, _ := s.labels.GetByKey(name); found {
		return item.(*hub.Object)
	}
	return &hub.Object{}
}
