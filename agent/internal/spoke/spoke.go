// Package spoke makes a cluster's Applications match the orders that the agent holds, and reports how they stand.
package spoke

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/liveness"
	"towline.io/towline/agent/internal/standing"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/agent/internal/trial"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	workers    = 8
	byOwner    = "owner"
	byNote     = "note"
	retryStart = 3 * time.Second
)

// Spoke is the cluster that the agent runs on.
type Spoke struct {
	clients   *kube.Clients
	outbox    *link.Outbox
	log       *slog.Logger
	store     *store.Store
	queue     workqueue.TypedRateLimitingInterface[string]
	cached    cache.Indexer
	informer  cache.Controller
	ready     chan struct{}
	markReady func()
	listed    chan struct{}
	supplier  Supplier
	onLocal   func(name string, live *argo.Application)

	keeper     *standing.Keeper
	onStanding func(standing.Standing)
	// restanding keeps changes of standing in order. It is taken before mu.
	restanding sync.Mutex

	projects        cache.Store
	projectInformer cache.Controller
	checker         Checker
	checkSlots      chan struct{}
	background      sync.WaitGroup
	// heard is when the hub last spoke.
	heard atomic.Pointer[time.Time]

	mu       sync.Mutex
	apps     map[string]*app
	loaded   bool
	started  bool
	standing standing.Standing
	local    local
	// ended has the outcome of each Application's last commanded sync.
	ended map[string]command.Entry
	// releasing is true while the hub is owed the answer to a Release.
	releasing bool
	argocd    liveness.Monitor
	// stalled is true while the hub is told that Argo CD is not reconciling.
	stalled bool
}

// app is one FleetApplication on this cluster.
type app struct {
	// Guarded by Spoke.mu.
	order    order
	refused  *pb.Version
	repeat   bool            // the hub is owed the report even if it has not changed
	occupies string          // the name of the Application that the app has made
	letGo    bool            // the app is being released
	asked    command.Request // the newest command
	uses     string          // the spec that ran last, while it may have to be written again

	// Only the worker that has the app touches the rest.
	record store.Record
	progress
}

// order is the newest one that was admitted. It may not be recorded yet.
type order struct {
	held    admit.Held
	desired *store.Application
	terms   trial.Terms
	preempt bool
}

// New returns a spoke that reports to the outbox.
func New(clients *kube.Clients, checker Checker, outbox *link.Outbox, log *slog.Logger) *Spoke {
	s := &Spoke{clients: clients, outbox: outbox, log: log, apps: map[string]*app{}, ready: make(chan struct{})}
	s.listed, s.supplier, s.onLocal = make(chan struct{}), noSupplier{}, func(string, *argo.Application) {}
	s.keeper, s.onStanding, s.ended = standing.New(clients, log, s.restand), func(standing.Standing) {}, map[string]command.Entry{}
	s.checker, s.checkSlots = checker, make(chan struct{}, maxChecking)
	s.projects, s.projectInformer = s.newProjectInformer()
	s.markReady = sync.OnceFunc(func() { close(s.ready) })
	s.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second))
	s.store = store.New(clients, log, s.queue.Add)
	cached, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatch(clients.Applications, ""),
		ObjectType:    &argo.Application{},
		Indexers: cache.Indexers{
			byOwner: func(object any) ([]string, error) { return []string{Owner(object.(*argo.Application))}, nil },
			byNote:  func(object any) ([]string, error) { return []string{noteOn(object.(*argo.Application)).App}, nil },
		},
		Transform: func(object any) (any, error) {
			object.(*argo.Application).Trim()
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { s.added(object.(*argo.Application)) },
			UpdateFunc: func(old, live any) { s.updated(old.(*argo.Application), live.(*argo.Application)) },
			DeleteFunc: func(event any) { s.deleted(kube.Deleted[*argo.Application](event)) },
		},
	})
	s.cached, s.informer = cached.(cache.Indexer), informer
	return s
}

// Ready is closed once the outbox is fit for a Hello: it has a judgement of every app, or says why it cannot.
func (s *Spoke) Ready() <-chan struct{} { return s.ready }

// Run works until the context ends.
func (s *Spoke) Run(ctx context.Context) {
	group := &s.background
	defer group.Wait()
	defer s.queue.ShutDown()

	if !s.retry(ctx, s.loadStanding) {
		return
	}
	group.Go(func() { s.keeper.Run(ctx) })
	if !s.retry(ctx, s.load) || !s.retry(ctx, s.reach) || !s.retry(ctx, s.takeCustody) {
		return
	}
	group.Go(func() { s.store.Watch(ctx) })
	group.Go(func() { s.informer.RunWithContext(ctx) })
	group.Go(func() { s.projectInformer.RunWithContext(ctx) })
	if !s.retry(ctx, s.synced) {
		return
	}
	s.markListed()
	s.judgeAll(ctx)
	s.commandLocal(ctx)
	s.start()
	for range workers {
		group.Go(func() {
			for s.work(ctx) {
			}
		})
	}
	s.watchArgoCD(ctx)
}
