package soak

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
)

func isSimulated(cluster string) bool { return strings.HasPrefix(cluster, "sim-") }

func isFresh(c v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh)
}

// showsStale judges each app, given clusters that have long been silent. One that was ever ordered off may be leaving.
func (h *history) showsStale(statuses []v1alpha1.FleetApplication, silent []v1alpha1.FleetCluster) (err error) {
	for _, app := range statuses {
		err = errors.Join(err, countsAsStale(app, slices.DeleteFunc(slices.Clone(silent), func(c v1alpha1.FleetCluster) bool {
			p := place{c.Name, app.Name}
			return !h.selects(p) || len(h.leaves[p]) > 0
		})))
	}
	return err
}

func countsAsStale(app v1alpha1.FleetApplication, silent []v1alpha1.FleetCluster) error {
	for _, c := range silent {
		if isFresh(c) {
			return fmt.Errorf("FleetCluster %s is Fresh", c.Name)
		}
		for _, listed := range app.Status.Clusters {
			if listed.Name == c.Name && listed.State != v1alpha1.AppStale {
				return fmt.Errorf("%s is %s", place{c.Name, app.Name}, listed.State)
			}
		}
	}
	if s := app.Status.Summary; int(s.Stale) < len(silent) || int(s.Selected-s.Healthy) < len(silent) {
		return fmt.Errorf("%d clusters are silent, among them %s, and %s counts %+v", len(silent), silent[0].Name, app.Name, s)
	}
	return nil
}

// showsNoFailure holds since nothing fails on a simulated spoke. On a real one a sync may, when its API server dies.
func showsNoFailure(app v1alpha1.FleetApplication) error {
	for _, c := range app.Status.Clusters {
		if c.State == v1alpha1.AppFailed && isSimulated(c.Name) {
			return fmt.Errorf("%s has failed at %s: %s", place{c.Name, app.Name}, c.Layer, c.Message)
		}
	}
	return nil
}

// settled reports why the spokes, or the hub's account of them, are not yet what was last asked for.
func (h *history) settled(names []string, statuses []v1alpha1.FleetApplication, clusters []v1alpha1.FleetCluster) error {
	if len(statuses) != len(apps) || len(clusters) != len(names) {
		return fmt.Errorf("the hub has %d of %d apps and %d of %d clusters", len(statuses), len(apps), len(clusters), len(names))
	}
	for _, c := range clusters {
		if !isFresh(c) {
			return fmt.Errorf("%s is not fresh: %+v", c.Name, c.Status.Conditions)
		}
		if i := slices.IndexFunc(c.Status.Apps, func(a v1alpha1.AppStatus) bool { return a.Unclaimed }); i >= 0 {
			return fmt.Errorf("%s shows %s as unclaimed", c.Name, c.Status.Apps[i].Name)
		}
	}
	for _, app := range statuses {
		var n int32
		for _, name := range names {
			p := place{name, app.Name}
			if err := h.settledAt(p); err != nil {
				return fmt.Errorf("%w; the hub says %+v, %+v", err, app.Status.Summary, app.Status.Conditions)
			}
			if h.selects(p) {
				n++
			}
		}
		s := app.Status
		if s.ObservedGeneration != app.Generation || s.Summary != (v1alpha1.Summary{Selected: n, Updated: n, Healthy: n}) ||
			!meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) || s.HeldRemoval != nil {
			return fmt.Errorf("%s is not ready on %d clusters: %+v, %+v, %+v", app.Name, n, s.Summary, s.Clusters, s.Conditions)
		}
		if last, c := h.lastCommand(app.Name), s.Command; last != 0 && (c == nil || c.Sequence != last || c.Succeeded+c.Failed != n) {
			return fmt.Errorf("command %d has not ended on %d clusters: %+v", last, n, c)
		}
	}
	return nil
}

func (h *history) settledAt(p place) error {
	r, holds := h.holds[p]
	switch want, last := h.latest(p.app), h.lastCommand(p.app); {
	case !h.selects(p) && holds:
		return fmt.Errorf("%s has not been removed", p)
	case !h.selects(p):
	case !holds:
		return fmt.Errorf("%s is missing", p)
	case r != want:
		return fmt.Errorf("%s is at %s, not %s", p, r, want)
	// The watch of a real spoke may miss a run while its API server restarts.
	case last != 0 && isSimulated(p.cluster) && !slices.Contains(h.runs[p], last):
		return fmt.Errorf("%s has not run command %d", p, last)
	case last != 0 && len(h.runs[p]) == 0:
		return fmt.Errorf("%s has never been seen to run a command", p)
	}
	return nil
}

func (h *history) lastCommand(app string) int64 {
	if app != near || len(h.commands) == 0 {
		return 0
	}
	return h.commands[len(h.commands)-1]
}
