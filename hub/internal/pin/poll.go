package pin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"towline.io/towline/api/v1alpha1"
)

const (
	lookupTimeout = 30 * time.Second
	// A repository is asked lookupBurst times at once at most, and then once a second.
	lookupBurst = 5
	// A look-up gives up its place in a lane after laneTime, though it runs on. So those that hang hold nobody up for
	// long, and no more than laneWidth * lookupTimeout / laneTime are ever in flight from a lane.
	laneWidth = 16
	laneTime  = 2 * time.Second
)

// query is a source, less its repository.
type query struct{ chart, revision string }

// answer has a pin or an error.
type answer struct {
	pin string
	err error
}

// lookup answers every query about one remote. Its errors are fit to show to the apps' teams.
type lookup func(context.Context, []query) map[query]answer

// repository is a remote that some app watches. Pins.mu guards it.
type repository struct {
	remote  remote
	watches map[*watch]struct{}
	// begun counts look-ups. failed says that the last one pinned nothing.
	begun  int
	failed bool
	kicked chan struct{}
	stop   context.CancelFunc
}

func (p *Pins) repository(to remote) *repository {
	if r := p.repositories[to]; r != nil {
		return r
	}
	ctx, stop := context.WithCancel(p.ctx)
	r := &repository{remote: to, watches: map[*watch]struct{}{}, kicked: make(chan struct{}, 1), stop: stop}
	p.repositories[to] = r
	p.pollers.Go(func() { p.poll(ctx, r) })
	return r
}

func (r *repository) kick() {
	select {
	case r.kicked <- struct{}{}:
	default:
	}
}

func (p *Pins) poll(ctx context.Context, r *repository) {
	look, limiter, queue := p.connect(r.remote), rate.NewLimiter(1, lookupBurst), p.unproven
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.kicked:
		case <-time.After(wait.Jitter(p.interval, 0.1)):
		}
		if limiter.Wait(ctx) != nil {
			return
		}
		queue.run(ctx, func() {
			if queue = p.unproven; p.lookUp(ctx, r, look) {
				queue = p.proven
			}
		})
	}
}

// lookUp answers the watches that a repository has now, and reports whether it pinned any.
func (p *Pins) lookUp(ctx context.Context, r *repository, look lookup) (pinned bool) {
	p.mu.Lock()
	r.begun++
	select {
	case <-r.kicked: // this is the look-up that was asked for
	default:
	}
	watches := slices.Collect(maps.Keys(r.watches))
	p.mu.Unlock()

	queries := map[query]struct{}{}
	for _, w := range watches {
		queries[w.query()] = struct{}{}
	}
	bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	answers := look(bounded, slices.Collect(maps.Keys(queries)))
	if ctx.Err() != nil {
		return false
	}
	p.revise(func(each func(*watch, func())) {
		for _, w := range watches {
			found := answers[w.query()]
			pinned = pinned || found.err == nil
			if w.repository == r {
				each(w, func() { w.record(found) })
			}
		}
		r.failed = !pinned
	})
	return pinned
}

func (w *watch) query() query { return query{w.source.Chart, w.source.Revision} }

// record keeps the last pin through a failure.
func (w *watch) record(found answer) {
	now := &w.resolution
	now.Pending, now.Err = w.repository.begun < w.awaits, found.err
	if found.err != nil {
		now.Layer = v1alpha1.LayerRepository
	} else {
		now.Pin, now.Layer = found.pin, ""
	}
}

// lane is a semaphore whose places are held for laneTime at most.
type lane chan struct{}

func (l lane) run(ctx context.Context, f func()) {
	select {
	case <-ctx.Done():
		return
	case l <- struct{}{}:
	}
	leave := sync.OnceFunc(func() { <-l })
	defer leave()
	defer time.AfterFunc(laneTime, leave).Stop()
	f()
}
