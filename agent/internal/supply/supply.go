// Package supply keeps the AppProjects and repository Secrets that the hub sends, and holds Applications back until
// theirs are in place. The objects are their own record: no credential is stored anywhere else.
package supply

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/spoke"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	project    = pb.SupplyKind_SUPPLY_KIND_PROJECT
	repository = pb.SupplyKind_SUPPLY_KIND_REPOSITORY

	// firstRead is how long a Hello waits to list what is on the cluster. One that does not is sent it all again.
	firstRead = 3 * time.Second
)

// Cluster is what a Keeper needs of spoke.Spoke.
type Cluster interface {
	Listed() <-chan struct{}
	Stance() spoke.Stance
	Uses() []argo.Needs
	Wake()
}

// Options name the two namespaces that a project reaches only by naming them.
type Options struct {
	Namespace, ArgoCDNamespace string
}

// Keeper is a spoke.Supplier, and the link.Source of the cluster's stock.
type Keeper struct {
	cluster  Cluster
	outbox   *link.Outbox
	log      *slog.Logger
	reserved []string
	shelves  map[pb.SupplyKind]*shelf
	changed  chan struct{}
	ready    chan struct{}
	// deleted are the objects that are gone and may still be cached. Only Run touches it.
	deleted sets.Set[types.UID]
	// wrote is when the last object was written. Only Run touches it.
	wrote time.Time

	mu    sync.Mutex
	items map[key]*item
	// found were on the cluster, and the hub has yet to hear of them.
	found sets.Set[key]
	// released lasts until the next stream. busy is true during a pass.
	released, busy bool
}

type key struct {
	kind pb.SupplyKind
	name string
}

// item is one supply. A word from the hub replaces it, so that a pass cannot take an old result for a new one.
type item struct {
	key
	want       content
	withdrawal *pb.Withdrawal
	// lack is why it is not in place. Guarded by Keeper.mu.
	lack judge.Verdict

	// Only Run touches the rest. usable is true of a project that apps can run in, if not in its newest form.
	usable  bool
	writes  *rate.Limiter
	retryAt time.Time
}

// New returns a Keeper that does not contact the server until it is run.
func New(config *rest.Config, o Options, cluster Cluster, outbox *link.Outbox, log *slog.Logger) (*Keeper, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS = kube.Manager, -1 // one write at a time bounds the load
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	k := &Keeper{
		cluster: cluster, outbox: outbox, log: log, reserved: []string{o.ArgoCDNamespace, o.Namespace},
		changed: make(chan struct{}, 1), ready: make(chan struct{}),
		deleted: sets.New[types.UID](), items: map[key]*item{}, found: sets.New[key](),
	}
	k.shelves = map[pb.SupplyKind]*shelf{
		project:    newShelf(projects, client, o, k.Changed),
		repository: newShelf(repositories, client, o, k.Changed),
	}
	outbox.Attach(k)
	return k, nil
}

// Ready is closed once a Hello need wait no longer.
func (k *Keeper) Ready() <-chan struct{} { return k.ready }

// Run works until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	var informers sync.WaitGroup
	defer informers.Wait()
	for _, s := range k.shelves {
		informers.Go(func() { s.informer.RunWithContext(ctx) })
	}
	markReady := sync.OnceFunc(func() { close(k.ready) })
	defer markReady()
	defer time.AfterFunc(firstRead, markReady).Stop()
	if !cache.WaitForCacheSync(ctx.Done(), k.shelves[project].informer.HasSynced, k.shelves[repository].informer.HasSynced) {
		return
	}
	k.discover()
	markReady()
	select {
	case <-k.cluster.Listed():
	case <-ctx.Done():
		return
	}
	for {
		var retry <-chan time.Time
		if !k.pass(ctx) {
			retry = time.After(retryEvery)
		}
		select {
		case <-k.changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// Supply takes what the hub has sent, without waiting for it to be written.
func (k *Keeper) Supply(supplies *pb.Supplies) {
	if k.cluster.Stance().Autonomous {
		return
	}
	defer k.Changed()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.released = false
	for _, s := range supplies.GetSupplies() {
		id := key{s.GetKind(), s.GetName()}
		switch old := k.items[id]; {
		case s.GetProject() != nil && id.kind == project:
			k.put(id, projectContent(s, k.reserved))
		case s.GetRepository() != nil && id.kind == repository:
			k.put(id, repositoryContent(s))
		case s.GetWithdrawal() != nil && old != nil:
			k.items[id] = old.with(s.GetWithdrawal())
		}
	}
}

func (k *Keeper) put(id key, want content) {
	form := k.shelves[id.kind].form
	k.items[id] = &item{key: id, want: want, lack: judge.Awaiting(form.layer, fmt.Sprintf("waiting for %s %s to be written", form.kind, id.name))}
}

func (it *item) with(withdrawal *pb.Withdrawal) *item {
	return &item{key: it.key, want: it.want, lack: it.lack, withdrawal: withdrawal}
}

// Lacks implements spoke.Supplier. It never lets an Application into a project that the hub has not vouched for.
func (k *Keeper) Lacks(needs argo.Needs) judge.Verdict {
	k.mu.Lock()
	defer k.mu.Unlock()
	own := k.items[key{project, needs.Project}]
	if own == nil {
		return judge.Awaiting(pb.Layer_LAYER_PROJECT, fmt.Sprintf("waiting for the hub to send AppProject %.64s", needs.Project))
	}
	if own.lack != (judge.Verdict{}) {
		return own.lack
	}
	var first *item
	for _, it := range k.items {
		if it.kind == repository && it.lack != (judge.Verdict{}) && it.want.serves(needs) && (first == nil || it.name < first.name) {
			first = it
		}
	}
	if first == nil {
		return judge.Verdict{}
	}
	return first.lack
}

// Changed implements spoke.Supplier.
func (k *Keeper) Changed() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// Release implements spoke.Supplier. The objects keep their mark, so that a cluster which comes back has no conflict.
func (k *Keeper) Release() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.released = true
	clear(k.items)
	clear(k.found)
}

// Released implements spoke.Supplier.
func (k *Keeper) Released() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.busy || !k.released
}

// Snapshot implements link.Source. Withdrawals lapse: the hub of the new stream may need the supply again.
func (k *Keeper) Snapshot(status *pb.Status) {
	defer k.Changed()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.released = false
	clear(k.found)
	for id, it := range k.items {
		if it.withdrawal != nil {
			k.items[id] = it.with(nil)
		}
		it.report(status)
	}
}

// Next implements link.Source.
func (k *Keeper) Next(status *pb.Status) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for id := range k.found {
		if it := k.items[id]; it != nil {
			it.report(status)
		}
	}
	clear(k.found)
	return false
}

func (it *item) report(status *pb.Status) {
	if status.Stock == nil {
		status.Stock = &pb.Stock{}
	}
	status.Stock.Held = append(status.Stock.Held, &pb.Held{Kind: it.kind, Name: it.name, Digest: it.want.digest})
}
