package sim

import (
	"sync"
	"time"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/standing"
	"towline.io/towline/agent/internal/trial"
	"towline.io/towline/internal/journal"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const suspension = "the cluster is suspended"

// cluster is a spoke in memory, on which every order succeeds at once, passes its checks, and soaks for as long as it is told.
type cluster struct {
	name   string
	scribe *scribe
	outbox *link.Outbox

	mu   sync.Mutex
	held map[string]admit.Held
	// soaks has the soak of each held order that has one.
	soaks map[string]*soak
	// released stands for the notes on released Applications.
	released map[string]admit.Held
	// answers has the outcome of each app's last command, and answer that of the last one for the cluster.
	answers map[string]*pb.CommandResult
	answer  *pb.CommandResult

	autonomous, suspended bool
	// unsteady has every app progress, while the cluster flaps.
	unsteady bool
}

type soak struct {
	terms trial.Terms
	timer *time.Timer
	done  bool
}

func newCluster() *cluster {
	c := &cluster{outbox: link.NewOutbox(), held: map[string]admit.Held{}, released: map[string]admit.Held{}, soaks: map[string]*soak{}}
	c.answers = map[string]*pb.CommandResult{}
	c.outbox.SetStanding(standing.Standing{}.Message(nil))
	c.outbox.SetArgoCD(&pb.ArgoCD{Reconciling: true})
	return c
}

// Accept implements link.Cluster.
func (c *cluster) Accept(orders []*pb.Order) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.autonomous {
		return
	}
	for _, order := range orders {
		c.accept(order)
	}
}

// Release implements link.Cluster.
func (c *cluster) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.letGo()
	c.outbox.Released()
}

// Settle takes the hub's settings. A simulated cluster has no owner, and so no lock and no Applications of its own.
func (c *cluster) Settle(settings *pb.ClusterSettings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	autonomous := settings.GetMode() == pb.Mode_MODE_AUTONOMOUS
	if autonomous {
		c.letGo()
	} else if c.autonomous {
		c.outbox.Reopen()
	}
	if c.autonomous = autonomous; c.suspended != settings.GetSuspended() {
		c.suspended = !c.suspended
		for app := range c.held {
			if running := c.soaks[app]; running != nil {
				c.stopSoak(app)
				c.startSoak(app, running.terms)
			}
			c.outbox.Put(c.report(app))
		}
	}
	if sequence := settings.GetCommand().GetSequence(); sequence > c.answer.GetSequence() {
		c.answer = refusal(sequence, "a simulated cluster has no Applications of its own")
	}
	c.outbox.SetStanding(standing.Standing{Autonomous: autonomous}.Message(c.answer))
}

func refusal(sequence int64, why string) *pb.CommandResult {
	return &pb.CommandResult{Sequence: sequence, State: pb.CommandState_COMMAND_STATE_REFUSED, Message: why}
}

func (c *cluster) letGo() {
	for app, held := range c.held {
		if !held.Removed {
			c.released[app] = held
			c.note(journal.Entry{App: app, Event: journal.Release, Epoch: held.Epoch, Sequence: held.Sequence})
		}
		c.stopSoak(app)
		c.outbox.Drop(app)
	}
	clear(c.held)
}

func (c *cluster) accept(order *pb.Order) {
	app := order.GetApp()
	old, known := c.held[app]
	held, decision := admit.Decide(old, order)
	if !known {
		if held, decision = admit.TakeBack(c.released[app], order); decision == admit.Refuse {
			c.noteOrder(order, decision)
			c.outbox.Answer(held.Refusal(order))
			return
		}
	}
	if decision == admit.Ignore {
		return
	}
	if !known && len(c.held) >= wire.MaxApps {
		c.outbox.Answer(held.NoRoom(app))
		return
	}
	c.noteOrder(order, decision)
	c.held[app] = held
	delete(c.released, app)
	if held.Removed && decision == admit.Obey {
		time.AfterFunc(admit.KeepTombstone, func() { c.drop(app, held) })
	}
	if sequence := order.GetCommand().GetSequence(); decision != admit.Refuse && sequence > c.answers[app].GetSequence() {
		c.answers[app] = &pb.CommandResult{Sequence: sequence, State: pb.CommandState_COMMAND_STATE_SUCCEEDED}
		if c.suspended {
			c.answers[app] = refusal(sequence, suspension)
		} else {
			c.note(journal.Entry{App: app, Event: journal.Command, Epoch: held.Epoch, Sequence: sequence})
		}
	}
	// As on a real spoke, a repeat restarts the soak only if it comes on other terms.
	terms, running := trial.TermsOf(order), c.soaks[app]
	if decision == admit.Obey || decision == admit.Repeat && (running == nil || running.terms != terms) {
		c.stopSoak(app)
		if terms != (trial.Terms{}) && !held.Removed {
			c.startSoak(app, terms)
		}
	}
	report := c.report(app)
	if decision == admit.Refuse {
		report.Refused = order.GetVersion()
	}
	c.outbox.Put(report)
	if decision != admit.Obey {
		c.outbox.Repeat(app)
	}
}

func (c *cluster) report(app string) *pb.Report {
	report := c.held[app].Report(app, pb.State_STATE_HEALTHY)
	switch report.Command = c.answers[app]; {
	case c.suspended:
		report.State, report.Message = pb.State_STATE_SKIPPED, suspension
	case c.held[app].Removed:
		report.State = pb.State_STATE_REMOVED
	case c.unsteady:
		report.State = pb.State_STATE_PROGRESSING
	default:
		report.Soaked = c.soaks[app] != nil && c.soaks[app].done
	}
	return report
}

func (c *cluster) startSoak(app string, terms trial.Terms) {
	s := &soak{terms: terms, done: terms.Soak == 0}
	if c.soaks[app] = s; s.done {
		return
	}
	s.timer = time.AfterFunc(terms.Soak, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.soaks[app] == s {
			s.done = true
			c.outbox.Put(c.report(app))
		}
	})
}

func (c *cluster) stopSoak(app string) {
	if s := c.soaks[app]; s != nil && s.timer != nil {
		s.timer.Stop()
	}
	delete(c.soaks, app)
}

func (c *cluster) drop(app string, tombstone admit.Held) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[app] == tombstone {
		delete(c.held, app)
		delete(c.answers, app)
		c.outbox.Drop(app)
	}
}

// Configure applies Argo CD's settings at once, to nothing.
func (c *cluster) Configure(settings *pb.ArgoCDSettings) {
	c.outbox.SetSettings(&pb.SettingsReport{
		Digest: settings.GetDigest(), Enrollment: settings.GetEnrollment(), Sequence: settings.GetSequence(),
		State: pb.SettingsState_SETTINGS_STATE_APPLIED,
	})
}
