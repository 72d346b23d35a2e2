package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// run is one soak of a running lab.
type run struct {
	Options
	*tally
	dir      string
	progress io.Writer
	began    time.Time
	hub      client.Client
	spokes   map[string]client.Client

	// These are from before the faults.
	atRest  map[string]usage
	initial []v1alpha1.FleetCluster

	mu      sync.Mutex
	history *history
	journal *tail
	// watched are the real spokes' deeds that the history has yet to see.
	watched []deed
	spells  spells
	// timed are the edits of near.
	timed []timedEdit
}

// Run soaks the lab in a folder, which must be as o.Lab describes. It stops at the first broken promise, and writes
// its summary either way.
func Run(ctx context.Context, o Options, dir string, progress, summary io.Writer) error {
	life, stop := context.WithCancel(ctx)
	defer stop()
	r := &run{Options: o, tally: newTally(stop), dir: dir, progress: progress, began: time.Now(), spokes: map[string]client.Client{}}
	r.history, r.journal = newHistory(r.tally, o.near()), &tail{path: r.path("logs", "sim-journal.log")}

	var err error
	if r.hub, err = r.connect("hub"); err != nil {
		return err
	}
	var witness sync.WaitGroup
	witness.Go(func() { r.every(life, 250*time.Millisecond, r.collect) })
	witness.Go(func() { r.every(life, 2*time.Second, func() error { r.sampleStatus(life); return nil }) })
	witness.Go(func() { r.every(life, 5*time.Second, func() error { r.sampleHub(life); return nil }) })
	for _, phase := range []func(context.Context) error{r.prepare, r.storm, r.finish} {
		if err := phase(life); life.Err() != nil {
			break
		} else if err != nil {
			r.fail(err)
			break
		}
	}
	stop()
	witness.Wait()
	return errors.Join(r.write(summary), r.err(), ctx.Err())
}

// prepare ships the apps, and measures the fleet before anything is wrong with it.
func (r *run) prepare(ctx context.Context) (err error) {
	const baselineEdits = 5
	for _, name := range r.real() {
		if r.spokes[name], err = r.connect(name); err != nil {
			return err
		}
		if err := r.watchSpoke(ctx, name); err != nil {
			return err
		}
	}
	r.say("shipping %s", strings.Join(apps, ", "))
	for _, app := range append([]string{outsider}, apps...) {
		if err := r.ship(ctx, app); err != nil {
			return fmt.Errorf("ship %s: %w", app, err)
		}
	}
	if err := r.await(ctx, func() error { return r.settled(ctx) }); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}
	if err := r.tryCommand(ctx); err != nil {
		return fmt.Errorf("before any fault: %w", err)
	}
	for range baselineEdits {
		if err := r.change(ctx, change{verb: edit, app: near}); err != nil {
			return err
		}
		sleep(ctx, 300*time.Millisecond)
	}
	r.atRest = map[string]usage{}
	for name, processes := range r.programs() {
		if r.atRest[name], err = r.usage(ctx, processes); err != nil {
			return err
		}
	}
	r.initial, err = r.clusters(ctx)
	return err
}

// tryCommand wants a command to succeed everywhere. Under faults, a real spoke's sync may fail and its watch miss a run.
func (r *run) tryCommand(ctx context.Context) error {
	if err := r.change(ctx, change{verb: command, app: near}); err != nil {
		return err
	}
	if err := r.await(ctx, func() error { return r.settled(ctx) }); err != nil {
		return err
	}
	app := &v1alpha1.FleetApplication{ObjectMeta: named(near)}
	if err := r.hub.Get(ctx, client.ObjectKeyFromObject(app), app); err != nil {
		return err
	}
	if c := app.Status.Command; c == nil || c.Failed > 0 {
		return fmt.Errorf("a sync command has not succeeded everywhere: %+v", c)
	}
	return nil
}

func (r *run) say(format string, args ...any) {
	r.locked(func() {
		fmt.Fprintf(r.progress, "%s %6.1fs  %s\n", time.Now().Format(time.TimeOnly), time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
	})
}

func (r *run) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *run) spellsSoFar() (all spells) {
	r.locked(func() { all = slices.Clone(r.spells) })
	return all
}
