package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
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

func (r *run) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

func (r *run) read(parts ...string) (string, error) {
	text, err := os.ReadFile(r.path(parts...))
	return strings.TrimSpace(string(text)), err
}

func (r *run) config(cluster string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", r.path(cluster+".kubeconfig"))
	if err == nil {
		config.QPS, config.Timeout = -1, time.Minute
	}
	return config, err
}

func (r *run) connect(cluster string) (client.Client, error) {
	config, err := r.config(cluster)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: lab.Scheme()})
}

func (r *run) clusters(ctx context.Context) ([]v1alpha1.FleetCluster, error) {
	var list v1alpha1.FleetClusterList
	err := r.hub.List(ctx, &list)
	return list.Items, err
}

func (r *run) apps(ctx context.Context) ([]v1alpha1.FleetApplication, error) {
	var list v1alpha1.FleetApplicationList
	err := r.hub.List(ctx, &list, client.InNamespace(teamNamespace))
	return list.Items, err
}
