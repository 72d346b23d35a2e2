package sim

import (
	"context"
	"fmt"
	"time"

	"towline.io/towline/agent/internal/admit"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	flappingApps = 500
	flapInterval = 100 * time.Millisecond
)

// flap swings every app between healthy and progressing until the context ends. If the cluster holds too few,
// it makes up the rest, which the hub sees as unclaimed.
func (c *cluster) flap(ctx context.Context) {
	c.mu.Lock()
	madeUp := make([]string, max(flappingApps-len(c.held), 0))
	c.mu.Unlock()
	for i := range madeUp {
		madeUp[i] = fmt.Sprintf("flap/app-%d", i+1)
	}
	ticker := time.NewTicker(flapInterval)
	defer ticker.Stop()
	for unsteady := true; ctx.Err() == nil; unsteady = !unsteady {
		state := c.swing(unsteady)
		for _, app := range madeUp {
			c.outbox.Put(admit.Held{Epoch: flap, Sequence: 1, Digest: flap}.Report(app, state))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	c.swing(false)
	for _, app := range madeUp {
		c.outbox.Drop(app)
	}
}

// swing reports the held apps anew, and returns the state of those that run.
func (c *cluster) swing(unsteady bool) pb.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsteady = unsteady
	for app := range c.held {
		c.outbox.Put(c.report(app))
	}
	if unsteady {
		return pb.State_STATE_PROGRESSING
	}
	return pb.State_STATE_HEALTHY
}
