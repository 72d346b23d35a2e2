package spoke

import (
	"context"
	"time"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/trial"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// Heard is to be called for every message from the hub. A timeout runs only while they keep coming.
func (s *Spoke) Heard() {
	now := time.Now()
	if last := s.heard.Swap(&now); last == nil || now.Sub(*last) >= wire.StaleAfter {
		s.wakeAll()
	}
}

// contact starts the evidence with what is the same for every app.
func (s *Spoke) contact(now time.Time) (e trial.Evidence) {
	if heard := s.heard.Load(); heard != nil {
		e.Linked, e.Contact = now.Sub(*heard) < wire.StaleAfter, *heard
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if life := s.argocd.LastLife(); life.Before(e.Contact) {
		e.Contact = life
	}
	e.Reconciling = !s.stalled
	return e
}

// prove adds the checks and the trial to the verdict on an Application. A run of the checks may last as long as ctx.
func (s *Spoke) prove(ctx context.Context, a *app, verdict judge.Verdict) judge.Verdict {
	now := time.Now()
	e := s.contact(now)
	e.Verdict, e.Checked = verdict, now
	checked := verdict.State == pb.State_STATE_HEALTHY && len(a.record.Desired.Checks) > 0
	if checked {
		e.Verdict = a.checked()
		e.Checked = a.checks.began
	} else if verdict.State != pb.State_STATE_UNSPECIFIED {
		a.stopChecks()
	}
	// A result from before a restart keeps a status steady, but is too old for a rollout to act on.
	unearned := checked && a.inheritedChecks() && a.trial.Terms != trial.Terms{}
	if unearned {
		e.Verdict = judge.Verdict{}
	}
	live := a.judged
	if live != nil {
		a.refreshes.observe(live)
		e.Refreshed, e.FoundDegraded = a.refreshes.completed, a.arrival(live).Degraded
	}

	var ruling trial.Ruling
	a.trial, ruling = a.trial.Step(e, now)
	a.record.Trial, a.soaked = a.trial.Stored(), ruling.Soaked
	if checked {
		s.scheduleChecks(ctx, a, live, ruling.Check)
	}
	if ruling.RecheckIn > 0 {
		s.queue.AddAfter(a.record.App, ruling.RecheckIn)
	}

	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	if ruling.Refresh && live != nil && s.refreshForTrial(ctx, a, live, now) != nil {
		s.queue.AddAfter(a.record.App, retryStart)
	}
	if a.recorded && s.store.Save(ctx, a.record) != nil {
		s.queue.AddAfter(a.record.App, retryRejected)
	}
	if unearned {
		return unchecked
	}
	return ruling.Verdict
}
