package sim

import (
	"sync"
	"time"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// cluster is a spoke in memory, on which every order succeeds at once.
type cluster struct {
	outbox *link.Outbox

	mu   sync.Mutex
	held map[string]admit.Held
	// released stands for the notes on released Applications.
	released map[string]admit.Held
}

func newCluster() *cluster {
	c := &cluster{outbox: link.NewOutbox(), held: map[string]admit.Held{}, released: map[string]admit.Held{}}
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
	c.outbox.Put(report)
	if decision != admit.Obey {
		c.outbox.Repeat(app)
	}
}

func (c *cluster) drop(app string, tombstone admit.Held) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[app] == tombstone {
		delete(c.held, app)
		c.outbox.Drop(app)
	}
}
