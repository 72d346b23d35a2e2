package spoke

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/kube"
	pb "towline.io/towline/proto/towline/v1"
)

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
