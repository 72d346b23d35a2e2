// Package supply sends each cluster the AppProjects and repository credentials that its orders need. Nothing of it is
// stored: every replica works it out from the orders, and from the hub's Argo CD namespace as it is now.
package supply

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/utils/lru"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/pin"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/destination"
	"towline.io/towline/internal/render"
)

// kept is the size of each cache. Clusters share most of their orders, so few entries serve a fleet.
const kept = 4096

// Options are what the topic reads.
type Options struct {
	Fleet    *fleet.View
	Projects *project.Store
	Secrets  *pin.Secrets
}

// Topic is a stream.Topic.
type Topic struct {
	Options
	changed chan struct{}
	// needs are by order. repositories are by source, and are replaced when a project or a Secret changes.
	needs        *lru.Cache
	repositories atomic.Pointer[lru.Cache]

	mu sync.Mutex
	// open has more than one exchange for a cluster while a stream takes over from another.
	open map[string][]*exchange
}

// Setup returns a topic that follows the hub's settings once mgr is started.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (*Topic, error) {
	t := &Topic{Options: o, changed: make(chan struct{}, 1), needs: lru.New(kept), open: map[string][]*exchange{}}
	t.settingsChanged()
	o.Projects.Subscribe(t.settingsChanged)
	o.Secrets.Subscribe(t.settingsChanged)
	_, managedErr := fleet.Follow(ctx, mgr.GetCache(), &clusterv1.ManagedCluster{}, t.managedChanged)
	_, fleetErr := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetCluster{}, t.fleetChanged)
	return t, errors.Join(managedErr, fleetErr, mgr.Add(t))
}

// NeedLeaderElection is false: any replica serves any agent.
func (*Topic) NeedLeaderElection() bool { return false }

// Start wakes the streams that a change concerns, and no others. Changes that come during a round share the next.
func (t *Topic) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-t.changed:
		}
		t.mu.Lock()
		all := slices.Concat(slices.Collect(maps.Values(t.open))...)
		t.mu.Unlock()
		for _, e := range all {
			if e.behind() {
				e.wake()
			}
		}
	}
}

// Open implements stream.Topic.
func (t *Topic) Open(cluster string, wake func()) stream.Exchange {
	e := &exchange{
		topic: t, cluster: cluster, wake: wake,
		needs: map[string]*need{}, held: map[key]string{}, translated: map[key]translation{},
		withdrawn: map[key]string{}, sources: map[string]render.Source{},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[cluster] = append(t.open[cluster], e)
	return e
}

func (t *Topic) close(e *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[e.cluster] = slices.DeleteFunc(t.open[e.cluster], func(other *exchange) bool { return other == e }); len(t.open[e.cluster]) == 0 {
		delete(t.open, e.cluster)
	}
}

func (t *Topic) settingsChanged() {
	t.repositories.Store(lru.New(kept))
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *Topic) managedChanged(before, after *clusterv1.ManagedCluster) {
	addresses := func(managed *clusterv1.ManagedCluster) [2][]string {
		names, servers := destination.Addresses("", managed)
		return [2][]string{names, servers}
	}
	if after != nil && !reflect.DeepEqual(addresses(before), addresses(after)) {
		t.clusterChanged(after.Name)
	}
}

func (t *Topic) fleetChanged(before, after *v1alpha1.FleetCluster) {
	if after != nil && (fleet.Cluster{Fleet: before}).Autonomous() != (fleet.Cluster{Fleet: after}).Autonomous() {
		t.clusterChanged(after.Name)
	}
}

func (t *Topic) clusterChanged(name string) {
	t.mu.Lock()
	exchanges := slices.Clone(t.open[name])
	t.mu.Unlock()
	for _, e := range exchanges {
		e.forgetTranslations()
		e.wake()
	}
}
