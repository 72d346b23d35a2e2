package soak

import (
	"context"
	"fmt"
	"time"
)

// every calls f until the context ends. An error fails the run.
func (r *run) every(ctx context.Context, interval time.Duration, f func() error) {
	for sleep(ctx, interval) {
		if err := f(); err != nil && ctx.Err() == nil {
			r.fail(err)
		}
	}
}

// await calls try until it succeeds. Its patience only bounds a failure, so it allows for a slow machine.
func (r *run) await(ctx context.Context, try func() error) error {
	patience := 3*time.Minute + time.Duration(r.Simulated)*100*time.Millisecond
	const remind = 20 * time.Second
	for deadline, said := time.Now().Add(patience), time.Now(); ; {
		began := time.Now()
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		if time.Since(said) > remind {
			said = time.Now()
			r.say("still waiting: %.400s", err)
		}
		// A list of a large fleet must not starve what it waits for.
		if !sleep(ctx, min(250*time.Millisecond+3*time.Since(began), 3*time.Second)) {
			return ctx.Err()
		}
	}
}

// sleep reports whether the context is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
