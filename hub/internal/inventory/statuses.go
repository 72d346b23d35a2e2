package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/stream"
)

// StatusOptions are what Statuses share with the rest of the hub.
type StatusOptions struct {
	Options
	Ledgers *ledger.Store
	// Holds reports whether a ledger's order is the Application as it is given. It reads no status.
	Holds func(*ledger.Ledger, *unstructured.Unstructured) bool
}

// Statuses is a stream.Topic that keeps the status of each hub Application that Towline delivers.
//
// Only the replica that holds a cluster's stream writes a verdict. The leader only takes verdicts back, which needs
// no stream: when the cluster is stale, or the Application is no longer what the cluster reported on.
type Statuses struct {
	StatusOptions
	apps *hubApps
	// The keys of both loops are apps, as the wire names them.
	relaying, withdrawing *loop
	// held counts the bytes of the statuses that wait to be written.
	held atomic.Int64

	mu       sync.Mutex
	hearings map[string]*hearing
	// delivered has each cluster's apps.
	delivered map[string]sets.Set[string]
}

// SetupStatuses adds them to a manager.
func SetupStatuses(ctx context.Context, mgr manager.Manager, o StatusOptions) (*Statuses, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("make a client for Applications: %w", err)
	}
	s := &Statuses{StatusOptions: o, hearings: map[string]*hearing{}, delivered: map[string]sets.Set[string]{}}
	if s.apps, err = newHubApps(client, o.Ledgers.WaitForSync, s.appChanged); err != nil {
		return nil, err
	}
	clustersListed, err := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetCluster{}, s.clusterChanged)
	if err != nil {
		return nil, err
	}
	listed := func() bool { return s.apps.informer.HasSynced() && clustersListed() }
	log := mgr.GetLogger().WithName("statuses")
	s.relaying, s.withdrawing = newLoop(log, listed, s.relay, false), newLoop(log, listed, s.withdraw, true)
	o.Ledgers.Subscribe(s.ledgerChanged)
	return s, errors.Join(mgr.Add(s.apps), mgr.Add(s.relaying), mgr.Add(s.withdrawing))
}

// Open implements stream.Topic.
func (s *Statuses) Open(cluster string, wake func()) stream.Exchange {
	return &hearing{statuses: s, cluster: cluster, wake: wake}
}

func (s *Statuses) register(h *hearing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hearings[h.cluster] = h
	for app := range s.delivered[h.cluster] {
		s.relaying.now(app)
	}
}

func (s *Statuses) unregister(h *hearing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hearings[h.cluster] == h {
		delete(s.hearings, h.cluster)
	}
}

// hearing returns nil unless this replica speaks for the cluster.
func (s *Statuses) hearing(cluster string) *hearing {
	if holder(s.Fleet.Cluster(cluster).Fleet) != s.Replica {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hearings[cluster]
}

func (s *Statuses) deliveredTo(app string) string {
	stored, _ := s.Ledgers.Get(ledger.ParseApp(app)) // one that cannot be read delivers nothing
	return clusterOf(stored.Ledger)
}

func clusterOf(l *ledger.Ledger) string {
	if l == nil {
		return ""
	}
	return l.Origin.Cluster
}

// look does not gather: until it is done, an old verdict may stand beside a new spec.
func (s *Statuses) look(app string) {
	s.withdrawing.now(app)
	s.relaying.now(app)
}

func (s *Statuses) appChanged(name types.NamespacedName) {
	s.look(ledger.Key(v1alpha1.KindApplication, name).String())
}

func (s *Statuses) ledgerChanged(key types.NamespacedName, before, after *ledger.Ledger) {
	if kind, _ := ledger.Subject(key); kind != v1alpha1.KindApplication {
		return
	}
	app, from, to := key.String(), clusterOf(before), clusterOf(after)
	defer s.look(app)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.delivered[from].Delete(app).Len() == 0 {
		delete(s.delivered, from)
	}
	if to == "" {
		return
	}
	if s.delivered[to] == nil {
		s.delivered[to] = sets.New[string]()
	}
	s.delivered[to].Insert(app)
}

func (s *Statuses) clusterChanged(before, after *v1alpha1.FleetCluster) {
	was, is := fleet.Cluster{Fleet: before}, fleet.Cluster{Fleet: after}
	all := holder(before) != holder(after) || holder(after) == ""
	if after == nil {
		after = before
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for app := range s.delivered[after.Name] {
		if all || obstacleIn(was.App(app)) != obstacleIn(is.App(app)) {
			s.look(app)
		}
	}
}
