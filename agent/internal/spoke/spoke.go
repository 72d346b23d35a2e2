// Package spoke makes a cluster's Applications match the orders that the agent holds, and reports how they stand.
package spoke

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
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

// retry repeats a step of starting up. Meanwhile the agent connects, to tell the hub what is wrong.
func (s *Spoke) retry(ctx context.Context, step func(context.Context) error) bool {
	for {
		stepCtx, cancel := context.WithTimeout(ctx, kube.Timeout)
		err := step(stepCtx)
		cancel()
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		s.setArgoCD(err)
		s.markReady()
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryStart):
		}
	}
}

func (s *Spoke) loadStanding(ctx context.Context) error {
	err := s.keeper.Load(ctx)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.local.result = s.keeper.Command().Result()
		s.publishStanding()
	}
	return err
}

func (s *Spoke) load(ctx context.Context) error {
	records, err := s.store.Load(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = err == nil
	for _, record := range records {
		a := &app{order: order{record.Held, record.Desired, record.Trial.Terms, record.Preempt}, record: record}
		a.progress = progress{accepted: record.Previous, recorded: true, trial: record.Trial}
		if record.Desired != nil && !record.Waiting {
			a.occupies = record.Desired.Name
		}
		a.uses, s.apps[record.App] = a.lastSpec(), a
		report := record.Held.Report(record.App, pb.State_STATE_UNSPECIFIED)
		report.Command = record.Command.Result()
		s.outbox.Put(report)
	}
	return err
}

func (s *Spoke) synced(ctx context.Context) error {
	if !cache.WaitForCacheSync(ctx.Done(), s.informer.HasSynced, s.projectInformer.HasSynced) {
		return errNoWatch
	}
	return nil
}

func (s *Spoke) markListed() {
	defer s.supplier.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.listed)
	if s.standing.Autonomous {
		s.letGoOfAll()
	}
}

func (s *Spoke) isListed() bool {
	select {
	case <-s.listed:
		return true
	default:
		return false
	}
}

// judgeAll goes over every recorded app once, so that a restart does not show on the hub.
func (s *Spoke) judgeAll(ctx context.Context) {
	s.mu.Lock()
	keys := make(chan string, len(s.apps))
	for key := range s.apps {
		keys <- key
	}
	s.mu.Unlock()
	close(keys)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for key := range keys {
				s.process(ctx, key)
			}
		})
	}
	group.Wait()
}

func (s *Spoke) start() {
	s.mu.Lock()
	s.started = true
	s.mu.Unlock()
	now := time.Now()
	s.inheritProbes(now)
	s.setArgoCD(s.stopped(now))
	// A stream that is already open began with an incomplete Hello, and its orders were dropped.
	s.outbox.Reopen()
	s.markReady()
}

func (s *Spoke) added(live *argo.Application) {
	s.tell(nil, live)
	s.witness(live.Name, live)
	s.changedHands(live)
}

func (s *Spoke) deleted(old *argo.Application) {
	s.tell(old, nil)
	s.witness(old.Name, nil)
	s.changedHands(old)
}

func (s *Spoke) updated(old, live *argo.Application) {
	s.tell(old, live)
	s.witness(live.Name, live)
	if old.Refreshing() && !live.Refreshing() || live.Status.ReconciledAt > old.Status.ReconciledAt {
		s.mu.Lock()
		s.argocd.Alive(time.Now())
		s.argocd.Compared(old.LastCompared(), live.LastCompared())
		s.mu.Unlock()
	}
	if Owner(old) != Owner(live) {
		s.changedHands(old)
	}
	if key := Owner(live); key != "" {
		s.queue.Add(key)
	} else if !sameForClaimants(old, live) {
		s.changedHands(live)
	}
}

// sameForClaimants reports whether only what has no bearing on taking the Application over has changed.
func sameForClaimants(old, live *argo.Application) bool {
	return maps.Equal(old.Annotations, live.Annotations) && len(old.OwnerReferences) == len(live.OwnerReferences) && bytes.Equal(old.Spec, live.Spec)
}

// changedHands wakes an Application's owner, and every app that wants its name.
func (s *Spoke) changedHands(live *argo.Application) {
	if key := cmp.Or(Owner(live), noteOn(live).App); key != "" {
		s.queue.Add(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeClaimants(live.Name)
}

func (s *Spoke) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.apps {
		s.queue.Add(key)
	}
	s.queue.Add(localCommand)
}

func (s *Spoke) wakeClaimants(name string) {
	for key, a := range s.apps {
		if a.order.desired != nil && a.order.desired.Name == name {
			s.queue.Add(key)
		}
	}
}

// owned returns the cached Applications that carry an app's mark.
func (s *Spoke) owned(key string) []*argo.Application { return s.indexed(byOwner, key) }

func (s *Spoke) indexed(index, key string) []*argo.Application {
	objects, _ := s.cached.ByIndex(index, key) // fails only for an unknown index
	found := make([]*argo.Application, len(objects))
	for i, object := range objects {
		found[i] = object.(*argo.Application)
	}
	return found
}
