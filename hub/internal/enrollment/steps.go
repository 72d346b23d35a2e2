package enrollment

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

// releasePatience is how long a leaving cluster that is not fresh is waited for. It outlasts a restart of either end.
const releasePatience = 2 * time.Minute

// step is what a pass does about a cluster. It follows from the FleetCluster and the addon, so any leader can go on.
type step int

const (
	stay step = iota
	// enrol names the owner and its mode on the FleetCluster, which ends any leaving, and installs the addon.
	enrol
	install

	// A cluster leaves by these, in order.
	stopWriting
	awaitRelease
	revoke // and uninstall
	uninstall
)

// next returns a cluster's step. overdue says that the patience for its release is spent.
func next(a assignment, installed, overdue bool) step {
	c := a.cluster
	switch {
	case a.owner != "" && (a.owner != c.Enrollment() || c.Leaving() || cmp.Or(a.mode, v1alpha1.ModeManaged) != c.EnrollmentMode()):
		return enrol
	case a.owner != "" && c.Attached() && !installed:
		return install
	case a.owner != "":
		return stay
	case !c.Leaving():
		return stopWriting
	case c.Enrollment() == "" && installed:
		return uninstall
	case c.Enrollment() == "":
		return stay
	case released(c), !c.Fresh && (overdue || !c.Attached() || c.Forgotten() || c.Fleet.Spec.Revoked):
		return revoke
	}
	return awaitRelease
}

func released(c fleet.Cluster) bool {
	return meta.IsStatusConditionTrue(c.Fleet.Status.Conditions, v1alpha1.ConditionReleased)
}

// departures times the waits for a release. Like a grace, a wait is time that this process has watched:
// a hub that was itself away must not give up on clusters that have yet to reconnect.
type departures struct {
	patience  time.Duration
	deadlines map[string]time.Time
}

// schedule gives each cluster of the plan its step, and returns how soon a wait ends, or zero.
func (d *departures) schedule(plan map[string]assignment, installed sets.Set[string], now time.Time) (recheckIn time.Duration) {
	deadlines := map[string]time.Time{}
	for name, a := range plan {
		deadline, waiting := d.deadlines[name]
		if !waiting {
			deadline = now.Add(d.patience)
		}
		a.step = next(a, installed.Has(name), !now.Before(deadline))
		plan[name] = a
		if !a.cluster.Fresh && (a.step == awaitRelease || a.step == revoke) {
			deadlines[name] = deadline
			recheckIn = sooner(recheckIn, max(deadline.Sub(now), 0))
		}
	}
	d.deadlines = deadlines
	return recheckIn
}

// sooner returns the shorter of two waits, of which zero is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
