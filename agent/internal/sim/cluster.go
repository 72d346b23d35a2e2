package sim

import (
	"sync"
	"time"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/trial"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// cluster is a spoke in memory, on which every order succeeds at once, passes its checks, and soaks for as long as it is told.
type cluster struct {
	outbox *link.Outbox

	mu   sync.Mutex
	held map[string]admit.Held
	// soaks has the soak of each held order that has one.
	soaks map[string]*soak
	// released stands for the notes on released Applications.
	released map[string]admit.Held
}

type soak struct {
	terms trial.Terms
	timer *time.Timer
	done  bool
}

func newCluster() *cluster {
	c := &cluster{outbox: link.NewOutbox(), held: map[string]admit.Held{}, released: map[string]admit.Held{}, soaks: map[string]*soak{}}
	c.outbox.SetArgoCD(&pb.ArgoCD{Reconciling: true})
	return c
}

// Accept implements link.Cluster.
func (c *cluster) Accept(orders []*pb.Order) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, order := range orders {
		c.accept(order)
	}
}

// Release implements link.Cluster.
func (c *cluster) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for app, held := range c.held {
		if !held.Removed {
			c.released[app] = held
		}
		c.stopSoak(app)
		c.outbox.Drop(app)
	}
	clear(c.held)
	c.outbox.Released()
}

func (c *cluster) accept(order *pb.Order) {
	app := order.GetApp()
	old, known := c.held[app]
	held, decision := admit.Decide(old, order)
	if !known {
		if held, decision = admit.TakeBack(c.released[app], order); decision == admit.Refuse {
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
	c.held[app] = held
	delete(c.released, app)
	report := held.Report(app, pb.State_STATE_HEALTHY)
	if held.Removed {
		report.State = pb.State_STATE_REMOVED
	}
	if held.Removed && decision == admit.Obey {
		time.AfterFunc(admit.KeepTombstone, func() { c.drop(app, held) })
	}
	if decision == admit.Refuse {
		report.Refused = order.GetVersion()
	}
	// As on a real spoke, a repeat restarts the soak only if it comes on other terms.
	terms, running := trial.TermsOf(order), c.soaks[app]
	if decision == admit.Obey || decision == admit.Repeat && (running == nil || running.terms != terms) {
		c.stopSoak(app)
		if terms != (trial.Terms{}) && !held.Removed {
			c.startSoak(app, terms)
		}
	}
	report.Soaked = c.soaks[app] != nil && c.soaks[app].done
	c.outbox.Put(report)
	if decision != admit.Obey {
		c.outbox.Repeat(app)
	}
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
			report := c.held[app].Report(app, pb.State_STATE_HEALTHY)
			s.done, report.Soaked = true, true
			c.outbox.Put(report)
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
		c.outbox.Drop(app)
	}
}
