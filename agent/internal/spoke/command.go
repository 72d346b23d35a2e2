package spoke

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/standing"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// localCommand is queued like an app. No app has this key.
	localCommand = "command"
	retryRaced   = 50 * time.Millisecond
)

// local is the newest command for an Application that Towline does not own.
type local struct {
	request command.Request
	name    string
	result  *pb.CommandResult
}

// errand is one pass over the commands for one Application.
type errand struct {
	// key is what to queue for another pass.
	key, name string
	last      command.Entry
	request   command.Request
	// aim says what stands in the way. The Application may be nil.
	aim  func(*argo.Application) command.Target
	save func(command.Entry) error
}

// command sees to an app's command, after its order.
func (s *Spoke) command(ctx context.Context, a *app, verdict judge.Verdict) *pb.CommandResult {
	e := errand{key: a.record.App, name: a.record.Name, last: a.record.Command, request: a.request}
	if a.record.Desired != nil {
		e.name = a.record.Desired.Name
	}
	e.aim = func(live *argo.Application) command.Target { return a.aim(live, verdict) }
	e.save = func(entry command.Entry) error {
		next := a.record
		next.Command = entry
		err := s.store.Save(ctx, next)
		if err == nil {
			a.record = next
		}
		return err
	}
	return s.runErrand(ctx, e)
}

func (a *app) aim(live *argo.Application, verdict judge.Verdict) command.Target {
	t, want, sync := command.Target{Live: live}, a.record.Desired, a.request.GetSync() != nil
	if live != nil && Owner(live) != a.record.App {
		t.Live = nil
	}
	switch {
	case want == nil:
		t.Refusal = "the app is being removed"
	case t.Live == nil, sync && (live.Annotations[annotationDigest] != want.Digest || !argo.SameSpec(live.Spec, []byte(want.Spec))):
		t.Wait = judge.Clean("the order is not in place: " + verdict.Message)
	case sync && !refreshDone(live):
		// Or it would take the place of an automated sync, which may prune.
		t.Wait = "waiting for Argo CD to compare the Application"
	}
	return t
}

// commandLocal sees to the command for an Application that Towline does not own.
func (s *Spoke) commandLocal(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	s.mu.Lock()
	newest, allowed := s.local, s.standing.CommandsAllowed
	s.mu.Unlock()
	last := s.keeper.Command()
	e := errand{key: localCommand, name: last.Application, last: last.Entry, request: newest.request}
	if e.request.Due(e.last) {
		e.name = newest.name
	}
	e.aim = func(live *argo.Application) command.Target {
		t := command.Target{Live: live}
		switch {
		case !allowed:
			t.Refusal = "the cluster's owner does not allow commands; they can with allowCommands in ConfigMap " + standing.ConfigName
		case live == nil:
			t.Refusal = "the cluster has no such Application"
		case Owner(live) != "":
			t.Refusal = judge.Clean("the Application belongs to the FleetApplication " + Owner(live) + "; command that")
		}
		return t
	}
	e.save = func(entry command.Entry) error {
		return s.keeper.SaveCommand(ctx, standing.Command{Application: e.name, Entry: entry})
	}
	result := s.runErrand(ctx, e)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.local.result = result
	s.publishStanding()
}

func (s *Spoke) runErrand(ctx context.Context, e errand) *pb.CommandResult {
	step := command.Step{Entry: e.last}
	if !e.request.Due(e.last) && !e.last.Open() {
		return step.Result(e.request)
	}
	step, err := s.stepErrand(ctx, e)
	switch {
	case raced(err):
		s.queue.AddAfter(e.key, retryRaced)
	case err != nil:
		step.Pending = judge.Clean(err.Error())
		s.queue.AddAfter(e.key, retryStart)
	case e.request.Due(step.Entry):
		s.queue.AddAfter(e.key, time.Until(e.request.Deadline))
	}
	return step.Result(e.request)
}

// stepErrand returns a step whose entry is durable, also with an error.
func (s *Spoke) stepErrand(ctx context.Context, e errand) (command.Step, error) {
	durable := command.Step{Entry: e.last}
	commit := func(step command.Step) error {
		if step.Entry != durable.Entry {
			if err := e.save(step.Entry); err != nil {
				return err
			}
		}
		durable = step
		return nil
	}
	t, err := s.target(ctx, e)
	if err != nil {
		return durable, err
	}
	step := command.Next(e.last, e.request, t, time.Now())
	if err := commit(step); err != nil {
		return durable, err
	}
	if step.TerminateAgain {
		if _, err = s.send(ctx, t.Live, terminate(t.Live)); err != nil && !raced(err) {
			s.log.Warn("cannot terminate the sync again; retrying", "application", e.name, "error", judge.Clean(err.Error()))
		}
	}
	if step.Start == nil {
		return durable, err
	}
	t.Live, err = s.send(ctx, t.Live, startCommand(t.Live, step.Start))
	if refusal, refused := judge.Refusal(err); refused {
		err = commit(command.Step{Entry: step.Entry.Failed(refusal.Message)})
	} else if err == nil {
		s.log.Info("started a command", "application", e.name, "verb", step.Start.Verb, "sequence", step.Entry.Sequence)
		err = commit(command.Next(step.Entry, e.request, t, time.Now()))
	}
	return durable, err
}

// target follows a command through the cache, which misses no version, and starts one only from the API server's.
func (s *Spoke) target(ctx context.Context, e errand) (command.Target, error) {
	object, _, _ := s.cached.GetByKey(s.clients.Applications.GetNamespace() + "/" + e.name) // a local store cannot fail
	live, _ := object.(*argo.Application)
	if (e.request.Due(e.last) || !e.last.Shows(live)) && len(validation.IsDNS1123Subdomain(e.name)) == 0 {
		var err error
		if live, err = s.clients.Applications.Get(ctx, e.name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			live = nil
		} else if err != nil {
			return command.Target{}, err
		}
	}
	t := e.aim(live)
	// Refused, not held: whoever lifts a suspension does not expect a sync to follow.
	if err := s.mayWrite(t.Live); err != nil && t.Refusal == "" {
		t.Refusal = judge.Clean(err.Error())
	}
	t.Window = func() string { return s.watchWindow(e.key, live) }
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Ended = s.ended[e.name]
	return t, nil
}

func startCommand(live *argo.Application, start *command.Start) []operation {
	operations := []operation{set("/metadata/annotations", start.Annotations)}
	switch {
	case start.Sync != nil:
		return append(operations, startSync(live, *start.Sync)...)
	case start.Terminate:
		return append(operations, terminate(live)...)
	}
	return operations
}

// witness keeps the end of a commanded sync, which an automated one may erase at once. live is nil once it is gone.
func (s *Spoke) witness(name string, live *argo.Application) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if live == nil {
		delete(s.ended, name)
	} else if ended := command.Ended(live); ended != (command.Entry{}) {
		s.ended[name] = ended
	}
	if name == s.local.name || name == s.keeper.Command().Application {
		s.queue.Add(localCommand)
	}
}
