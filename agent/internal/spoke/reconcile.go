package spoke

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/inventory"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/agent/internal/trial"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// progress is what the agent knows of an app beyond its record. A restart may lose it.
type progress struct {
	// accepted is the last Application that the API server took.
	accepted *store.Application
	// recorded is the record's order once it is known to be durable.
	recorded bool
	// newest is the last answer from the API server, kept until the cache has caught up with it.
	newest *argo.Application
	// refreshed is the Application, if any, that Argo CD has refreshed since the agent last wrote its spec.
	refreshed types.UID
	// rejection is why the API server would not have the desired Application. It is not asked again before retryAt.
	rejection judge.Verdict
	retryAt   time.Time
	repairs   *rate.Limiter
	verdict   judge.Verdict
	// judged is the desired Application, during a pass that has got as far as judging it.
	judged *argo.Application
	// held says that a sync window held the sync in the last pass.
	held      bool
	trial     trial.Trial
	soaked    bool
	refreshes refreshes
	checks    checking
	// deleteAt is when a cascade that has its finalizer in place may begin.
	deleteAt time.Time
	// request is the newest command as this pass found it, and answer what the hub is told of commands.
	request command.Request
	answer  *pb.CommandResult
}

func (s *Spoke) work(ctx context.Context) bool {
	key, shutdown := s.queue.Get()
	if shutdown {
		return false
	}
	defer s.queue.Done(key)
	switch key {
	case endOfRelease:
		s.endRelease(ctx)
	case localCommand:
		s.commandLocal(ctx)
	default:
		s.process(ctx, key)
	}
	return ctx.Err() == nil
}

func (s *Spoke) process(ctx context.Context, key string) {
	s.mu.Lock()
	a := s.apps[key]
	if a == nil {
		s.mu.Unlock()
		return
	}
	newest, letGo := a.order, a.letGo
	a.request = a.asked
	s.mu.Unlock()
	if newest.held != a.record.Held {
		a.take(key, newest)
		s.recallCommand(key, a)
	}
	// The same order may come again on other terms.
	if a.record.Preempt = newest.preempt; newest.terms != a.trial.Terms {
		a.trial = trial.Trial{Terms: newest.terms}
		a.record.Trial = a.trial
	}
	defer func() { a.judged = nil }()

	callCtx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	step := s.reconcile
	if letGo {
		step = s.release
	}
	verdict, err := step(callCtx, a)
	if why, is := errors.AsType[spared](err); is {
		verdict, err = judge.Skipped(string(why)), nil
	}
	if err == nil {
		s.queue.Forget(key)
	} else {
		s.queue.AddRateLimited(key)
		if ctx.Err() != nil || raced(err) {
			return
		}
		var refused bool
		if verdict, refused = judge.Refusal(err); !refused {
			verdict.Message = judge.Clean(err.Error())
		}
	}
	if a.soaked = false; !letGo && a.record.Desired != nil {
		verdict = s.prove(ctx, a, verdict)
	}
	if !letGo {
		a.answer = s.command(callCtx, a, verdict)
	}
	s.publish(a, verdict)
}

// take makes an order the app's record.
func (a *app) take(key string, o order) {
	a.stopChecks()
	a.trial = trial.Trial{}
	next := store.Record{App: key, Held: o.held, Desired: o.desired, Name: a.record.Name, Command: a.record.Command}
	if a.record.Desired != nil {
		next.Name = a.record.Desired.Name
	}
	if o.desired != nil {
		next.Name, next.Previous = "", a.accepted
		next.Rejected, next.Waiting = a.record.Rejected, a.record.Waiting
	} else {
		if o.held.Cascade {
			next.Remains = cmp.Or(a.accepted, a.record.Remains)
		}
		a.accepted = nil
	}
	a.record, a.recorded, a.repairs = next, false, nil
	a.retryAt, a.deleteAt = time.Time{}, time.Time{}
}

func (s *Spoke) reconcile(ctx context.Context, a *app) (judge.Verdict, error) {
	if err := s.disarm(ctx, a); err != nil {
		return judge.Verdict{}, err
	}
	// The record comes before the order: after a crash the agent must not put an older spec back.
	if err := s.store.Save(ctx, a.record); err != nil {
		if !a.recorded {
			return judge.Verdict{}, err
		}
		s.queue.AddAfter(a.record.App, retryRejected)
	}
	a.recorded = true
	step := s.apply
	if a.record.Held.Removed {
		step = s.remove
	}
	verdict, err := step(ctx, a, false)
	if raced(err) {
		verdict, err = step(ctx, a, true)
	}
	return verdict, err
}

// raced reports whether a write failed only because the agent's copy was out of date.
func raced(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// read returns nil if there is no such Application. Every write has a precondition, so an old copy does no harm.
func (s *Spoke) read(ctx context.Context, a *app, name string, uncached bool) (*argo.Application, error) {
	if uncached {
		live, err := s.clients.Applications.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			a.newest = nil
			if apierrors.IsNotFound(err) {
				err = nil
			}
			return nil, err
		}
		return a.remember(live), nil
	}
	object, found, err := s.cached.GetByKey(s.clients.Applications.GetNamespace() + "/" + name)
	if !found {
		return nil, err
	}
	live := object.(*argo.Application)
	if a.newest != nil && a.newest.Name == name && kube.Older(live.ResourceVersion, a.newest.ResourceVersion) {
		return a.newest, nil
	}
	a.newest = nil
	return live, nil
}

func (a *app) remember(live *argo.Application) *argo.Application {
	live.Trim()
	a.newest = live
	return live
}

func (s *Spoke) publish(a *app, verdict judge.Verdict) {
	key := a.record.App
	if verdict != a.verdict && verdict.State != pb.State_STATE_PROGRESSING {
		s.log.Info("app changed", "app", key, "state", verdict.State, "layer", verdict.Layer, "message", verdict.Message)
	}
	a.verdict = verdict
	report := a.record.Held.Report(key, verdict.State)
	report.Layer, report.Message, report.Soaked = cmp.Or(verdict.Layer, verdict.Awaits), verdict.Message, a.soaked
	report.Adopted, report.Command, report.StatusDigest = s.adopted(key) || verdict == contested, a.answer, a.statusDigest()

	if a.lastSpec() != a.uses { // only this worker writes it
		defer s.supplier.Changed()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.apps[key] != a {
		return
	}
	a.uses = a.lastSpec()
	was := a.occupies
	if a.occupies = ""; a.accepted != nil {
		a.occupies = a.accepted.Name
	}
	if was != "" && was != a.occupies {
		s.wakeClaimants(was)
	}
	report.Refused = a.refused
	s.outbox.Put(report)
	if a.repeat {
		a.repeat = false
		s.outbox.Repeat(key)
	}
}

// statusDigest vouches for the status of a hub Application that this pass has found compared.
func (a *app) statusDigest() string {
	live := a.judged
	if _, whole := wire.HubApplication(a.record.App); !whole || live == nil {
		return ""
	}
	if !judge.Compared(live, json.RawMessage(a.record.Desired.Spec), a.refreshed == live.UID) {
		return ""
	}
	return inventory.StatusDigest(live)
}

func (a *app) lastSpec() string {
	if last := cmp.Or(a.accepted, a.record.Remains); last != nil {
		return last.Spec
	}
	return ""
}
