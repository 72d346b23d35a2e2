package spoke

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/check"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/agent/internal/window"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// The checks run every checkEvery, and every checkClosely during a soak or while one fails.
	checkEvery   = 30 * time.Second
	checkClosely = 10 * time.Second
	// maxChecking is how many apps run their checks at once.
	maxChecking = 16
)

var unchecked = judge.Awaiting(pb.Layer_LAYER_CHECK, "running the checks")

// Checker runs one check, within a bounded time.
type Checker interface {
	Run(ctx context.Context, namespace string, c *pb.Check) check.Result
}

// checking is an app's runs since Argo CD last found it healthy.
type checking struct {
	// began and ended are those of the last run that finished.
	began, ended time.Time
	running      *checkRun
}

type checkRun struct {
	began  time.Time
	result chan store.Checked
	cancel context.CancelFunc
}

// stopChecks discards the results, which say nothing about what runs next.
func (a *app) stopChecks() {
	if run := a.checks.running; run != nil {
		run.cancel()
	}
	a.checks, a.record.Checked = checking{}, store.Checked{}
}

// inheritedChecks reports whether the recorded result is all that this process knows.
func (a *app) inheritedChecks() bool {
	return a.checks.ended.IsZero() && a.record.Checked != store.Checked{}
}

// checked is the verdict on an app that Argo CD finds healthy.
func (a *app) checked() judge.Verdict {
	if run := a.checks.running; run != nil && len(run.result) > 0 {
		// The first run with an outcome speaks for those that follow, or each would be a write on the hub.
		if result, last := <-run.result, a.record.Checked; result.Passed != last.Passed || result.Outcome != last.Outcome || last.Message == "" {
			a.record.Checked = result
		}
		a.checks = checking{began: run.began, ended: time.Now()}
	}
	switch result := a.record.Checked; {
	case result.Passed:
		return judge.Verdict{State: pb.State_STATE_HEALTHY, Message: result.Message}
	case result == store.Checked{}:
		return unchecked
	default:
		return judge.Verdict{State: pb.State_STATE_FAILED, Layer: pb.Layer_LAYER_CHECK, Message: result.Message}
	}
}

// scheduleChecks starts a run if one is due. It runs off the workers, and wakes the app when it is done.
func (s *Spoke) scheduleChecks(ctx context.Context, a *app, live *argo.Application, atOnce bool) {
	if a.checks.running != nil {
		return
	}
	key, checks, every := a.record.App, a.record.Desired.Checks, checkEvery
	if !a.record.Checked.Passed || a.trial.Soak > 0 && !a.trial.Soaked {
		every = checkClosely
	}
	if left := time.Until(a.checks.ended.Add(every)); left > 0 && !atOnce {
		s.queue.AddAfter(key, left)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	run := &checkRun{began: time.Now(), result: make(chan store.Checked, 1), cancel: cancel}
	a.checks.running = run
	namespace := window.SubjectOf(live).Destination.Namespace
	s.background.Go(func() {
		defer cancel()
		select {
		case s.checkSlots <- struct{}{}:
			defer func() { <-s.checkSlots }()
		case <-ctx.Done():
			return
		}
		if result := s.runChecks(ctx, namespace, checks); ctx.Err() == nil {
			run.result <- result
			s.queue.Add(key)
		}
	})
}

// runChecks stops at the first that fails.
func (s *Spoke) runChecks(ctx context.Context, namespace string, checks [][]byte) store.Checked {
	all := store.Checked{Passed: true}
	for _, encoded := range checks {
		c := &pb.Check{}
		_ = proto.Unmarshal(encoded, c) // a damaged one is of no known kind, and fails
		result := s.checker.Run(ctx, namespace, c)
		if !result.Passed {
			return store.Checked{Outcome: result.Outcome, Message: wire.Clip(result.Message, wire.MaxTextBytes)}
		}
		if all.Message != "" {
			all.Message += "; "
		}
		all.Message += result.Message
	}
	all.Message = wire.Clip(all.Message, wire.MaxTextBytes)
	return all
}
