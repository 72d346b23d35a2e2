package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

// finish heals the held faults, and judges how the fleet ends.
func (r *run) finish(ctx context.Context) error {
	expect := func(c check, n int, try func() error) {
		if ctx.Err() != nil {
			return
		}
		r.say("checking that %s", c[2:])
		if err := r.await(ctx, try); ctx.Err() == nil {
			r.judge(c, n, err)
		}
	}
	expect(staleShown, 2, func() error { return r.bothEndsStale(ctx) })
	for i, s := range r.spellsSoFar() {
		if s.order.Target == absentee {
			sleep(ctx, time.Until(s.since.Add(r.certLifetime()+time.Second)))
		}
		if s.held {
			if err := r.undo(ctx, i); err != nil {
				return err
			}
		}
	}
	// OCM may have made a decision for a Placement that was already gone; see replacePlacement.
	if err := errors.Join(r.undecide(ctx, wide), r.undecide(ctx, near)); err != nil {
		return err
	}
	clusters := r.Spokes + r.Simulated
	expect(converged, clusters, func() error { return r.settled(ctx) })
	expect(rotated, clusters, func() error { return r.allRenewed(ctx) })
	r.expectQuiet(ctx)

	programs := r.programs()
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		var now usage
		expect(flat, 1, func() (err error) {
			if now, err = r.usage(ctx, programs[name]); err == nil {
				err = now.flatSince(r.atRest[name], heapSlack(name))
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.note("%s: %s before, %s after; its oldest process had run for %s", name, r.atRest[name], now, r.age(programs[name]))
	}
	if err := r.restartAgents(ctx); err != nil {
		return err
	}
	expect(converged, clusters, func() error { return r.settled(ctx) })

	var alone, beside []time.Duration
	r.locked(func() { alone, beside = r.spells.delays(r.timed, r.history.arrivals) })
	if r.Duration >= longRun { // a short run's few edits time the machine more than the hub
		r.judge(undelayed, len(beside), notDelayed(alone, beside))
	}
	r.note("median from an edit to a bystander: %s of %d beside a misbehaving spoke, %s of %d otherwise",
		median(beside), len(beside), median(alone), len(alone))
	return errors.Join(r.collect(), r.checkProcesses(), r.allMade(r.Duration))
}

func (r *run) bothEndsStale(ctx context.Context) error {
	statuses, appsErr := r.apps(ctx)
	clusters, err := r.someClusters(ctx, []string{absentee, r.lastSpoke()})
	if err := errors.Join(appsErr, err); err != nil {
		return err
	}
	for _, app := range statuses {
		// Until the others are back, they could make up the count.
		if s := app.Status.Summary; int(s.Stale) > len(clusters) {
			return fmt.Errorf("only %d clusters are silent, and %s counts %+v: %+v", len(clusters), app.Name, s, app.Status.Clusters)
		}
	}
	var status corev1.ConfigMap
	key := client.ObjectKey{Namespace: "open-cluster-management-agent-addon", Name: "towline-agent-status"}
	if err := r.spokes[r.lastSpoke()].Get(ctx, key, &status); err != nil {
		return err
	}
	if link := status.Data["hubLink"]; link != "Stale" {
		return fmt.Errorf("%s says that its link is %s", r.lastSpoke(), link)
	}
	r.locked(func() { err = r.history.showsStale(statuses, clusters) })
	return err
}

// restartAgents tempts each real agent to do again what it did last. Among the faults, a newer command would hide that.
func (r *run) restartAgents(ctx context.Context) error {
	const temptation = 3 * time.Second
	for _, name := range r.real() {
		var before, after v1alpha1.FleetCluster
		if err := r.hub.Get(ctx, client.ObjectKey{Name: name}, &before); err != nil {
			return err
		}
		i, err := r.inflict(ctx, fault{name: "agent killed", order: lab.Order{Verb: lab.Kill, Target: "agent/" + name}, undo: lab.Revive})
		if err := errors.Join(err, r.undo(ctx, i)); err != nil {
			return err
		}
		err = r.await(ctx, func() error {
			if err := r.hub.Get(ctx, client.ObjectKey{Name: name}, &after); err != nil || after.Status.Link.Claim > before.Status.Link.Claim {
				return err
			}
			return fmt.Errorf("the agent of %s has not come back", name)
		})
		if err != nil {
			return err
		}
	}
	sleep(ctx, temptation)
	return nil
}

// settled reports why the fleet has not converged.
func (r *run) settled(ctx context.Context) error {
	statuses, appsErr := r.apps(ctx)
	clusters, clustersErr := r.clusters(ctx)
	if err := errors.Join(appsErr, clustersErr); err != nil {
		return err
	}
	var err error
	if r.locked(func() { err = r.history.settled(r.all(), statuses, clusters) }); err != nil {
		return err
	}
	for name, spoke := range r.spokes {
		for _, app := range apps {
			p, want := place{name, app}, "" // no workload
			r.locked(func() {
				if r.history.selects(p) {
					want = strconv.Itoa(r.history.latest(app).commit)
				}
			})
			var workload appsv1.Deployment
			if err := spoke.Get(ctx, client.ObjectKey{Namespace: app, Name: "web"}, &workload); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			if got := workload.Annotations["commit"]; got != want {
				return fmt.Errorf("the Deployment of %s is from commit %q, not %q", p, got, want)
			}
		}
	}
	return nil
}

func (r *run) allRenewed(ctx context.Context) error {
	clusters, err := r.clusters(ctx)
	for name, is := range renewed(r.initial, clusters) {
		if !is {
			return fmt.Errorf("%s still has its first certificate", name)
		}
	}
	return err
}

// checkProcesses lets a replica restart, as one does that loses the lead, but not panic.
func (r *run) checkProcesses() error {
	supervisor, err := r.read("logs", "supervisor.log")
	if err != nil {
		return err
	}
	for _, name := range append(slices.Concat(slices.Collect(maps.Values(r.programs()))...), "sim") {
		log, err := r.read("logs", name+".log")
		if err != nil {
			return err
		}
		crashed := strings.Contains(log, "\npanic: ") || strings.Contains(log, "\nfatal error: ") || strings.Contains(log, "Observed a panic")
		r.check(noRestart, !crashed, "logs/%s.log has a panic", name)
		if strings.HasPrefix(name, "hub") {
			continue
		}
		exits, kills := strings.Count(supervisor, "process exited name="+name+" "), 0
		for _, s := range r.spellsSoFar() {
			if s.order.Verb == lab.Kill && strings.Replace(s.order.Target, "/", "-", 1) == name {
				kills++
			}
		}
		r.check(noRestart, exits == kills, "%s exited %d times, and was killed %d times", name, exits, kills)
	}
	return nil
}
