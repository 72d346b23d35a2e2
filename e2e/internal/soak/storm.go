package soak

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

// storm runs the schedule. It returns once every change is made, and every fault but the held ones is undone.
func (r *run) storm(ctx context.Context) error {
	r.say("the faults begin")
	start := time.Now()
	var work sync.WaitGroup
	until := func(at time.Duration) bool { return sleep(ctx, time.Until(start.Add(at))) }
	must := func(what any, err error) {
		if err != nil && ctx.Err() == nil {
			r.fail(fmt.Errorf("the soak could not do its own part, %v: %w", what, err))
		}
	}

	// The faults of one target keep their order, even if the lab is slow to obey.
	byTarget := map[string][]fault{}
	for _, f := range r.planFaults() {
		byTarget[f.order.Target] = append(byTarget[f.order.Target], f)
	}
	for _, faults := range byTarget {
		work.Go(func() {
			for _, f := range faults {
				if !until(f.at) {
					return
				}
				i, err := r.inflict(ctx, f)
				if must(f, err); !f.held && until(f.until) {
					must(f, r.undo(ctx, i))
				}
			}
		})
	}
	for _, changes := range r.planChanges() {
		work.Go(func() {
			for _, c := range changes {
				if until(c.at) {
					must(c.verb, r.change(ctx, c))
				}
			}
		})
	}

	until(r.Duration)
	work.Wait()
	return nil
}

// inflict returns the index of the fault's spell.
func (r *run) inflict(ctx context.Context, f fault) (i int, err error) {
	r.say("%s, for %s", f, (f.until - f.at).Round(time.Second))
	r.locked(func() { i, r.spells = len(r.spells), append(r.spells, spell{fault: f, since: time.Now()}) })
	if err = lab.Send(ctx, r.dir, f.order); err == nil {
		r.count(r.faults, f.name)
	}
	return i, err
}

func (r *run) undo(ctx context.Context, i int) (err error) {
	ended := func() { r.locked(func() { r.spells[i].until = time.Now() }) }
	s := r.spellsSoFar()[i]
	// A cluster may be heard from as soon as the order is sent, and a server is away until it is answered.
	if s.dark() {
		ended()
	} else {
		defer ended()
	}
	if s.undo == "" {
		return nil
	}
	return lab.Send(ctx, r.dir, lab.Order{Verb: s.undo, Target: s.order.Target})
}

// sampleStatus judges what the hub shows, if its API answers.
func (r *run) sampleStatus(ctx context.Context) {
	from := time.Now()
	statuses, err := r.apps(ctx)
	if err != nil {
		return
	}
	for _, app := range statuses {
		r.judge(neverFailed, 1, showsNoFailure(app))
	}
	silent := r.spellsSoFar().silent(from, from)
	if len(silent) == 0 {
		return
	}
	clusters, err := r.someClusters(ctx, silent)
	if err == nil && slices.Equal(silent, r.spellsSoFar().silent(from, time.Now())) {
		r.locked(func() { err = r.history.showsStale(statuses, clusters) })
		r.judge(staleShown, len(silent), err)
	}
}

func (r *run) someClusters(ctx context.Context, names []string) ([]v1alpha1.FleetCluster, error) {
	clusters := make([]v1alpha1.FleetCluster, len(names))
	for i, name := range names {
		if err := r.hub.Get(ctx, client.ObjectKey{Name: name}, &clusters[i]); err != nil {
			return nil, err
		}
	}
	return clusters, nil
}

// sampleHub judges the hub's memory beside a misbehaving spoke, if every replica is running.
func (r *run) sampleHub(ctx context.Context) {
	if !r.spellsSoFar().misbehaving(time.Now()) {
		return
	}
	if now, err := r.usage(ctx, r.programs()["hub"]); err == nil {
		r.judge(bounded, 1, now.boundedBy(r.atRest["hub"]))
	}
}
