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

// A pass does a bounded part of one cluster's work, and returns when to come back, or zero.
type pass func(ctx context.Context, cluster string) (again time.Duration, err error)

// loop is a manager.Runnable that runs passes once the mirrors are listed, which may be never. A controller would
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

func (l *loop) soon(cluster string) { l.queue.AddAfter(cluster, gather) }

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
	cluster, shutdown := l.queue.Get()
	if shutdown {
		return false
	}
	defer l.queue.Done(cluster)
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	again, err := l.pass(bounded, cluster)
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			l.log.Error(err, "Cannot keep a cluster's mirrors", "cluster", cluster)
		}
		l.queue.AddRateLimited(cluster)
		return true
	}
	l.queue.Forget(cluster)
	if again > 0 {
		l.queue.AddAfter(cluster, again)
	}
	return true
}
