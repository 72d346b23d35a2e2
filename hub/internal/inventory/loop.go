package inventory

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 4
	// gather is how long changes are collected before a pass. A pass writes only a few mirrors, so this also bounds
	// the rate of one cluster's writes, and the others get their turns.
	gather       = 100 * time.Millisecond
	passTimeout  = 30 * time.Second
	maxPassDelay = 10 * time.Second
)

// A pass does a bounded part of the work for one cluster or one app, and returns when to come back, or zero.
type pass func(ctx context.Context, key string) (again time.Duration, err error)

// loop is a manager.Runnable that runs passes once Applications are listed, which may be never. A controller would
// stop the hub over that.
type loop struct {
	log    logr.Logger
	listed toolscache.InformerSynced
	pass   pass
	leader bool
	queue  workqueue.TypedRateLimitingInterface[string]
}

func newLoop(log logr.Logger, listed toolscache.InformerSynced, pass pass, leader bool) *loop {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](gather, maxPassDelay))
	return &loop{log: log, listed: listed, pass: pass, leader: leader, queue: queue}
}

func (l *loop) soon(key string) { l.queue.AddAfter(key, gather) }
func (l *loop) now(key string)  { l.queue.Add(key) }

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (l *loop) NeedLeaderElection() bool { return l.leader }

// Start works until ctx ends.
func (l *loop) Start(ctx context.Context) error {
	context.AfterFunc(ctx, l.queue.ShutDown)
	if !toolscache.WaitForCacheSync(ctx.Done(), l.listed) {
		return nil
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for l.work(ctx) {
			}
		})
	}
	group.Wait()
	return nil
}

func (l *loop) work(ctx context.Context) bool {
	key, shutdown := l.queue.Get()
	if shutdown {
		return false
	}
	defer l.queue.Done(key)
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	again, err := l.pass(bounded, key)
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			l.log.Error(err, "Cannot keep Applications up to date", "for", key)
		}
		l.queue.AddRateLimited(key)
		return true
	}
	l.queue.Forget(key)
	if again > 0 {
		l.queue.AddAfter(key, again)
	}
	return true
}
