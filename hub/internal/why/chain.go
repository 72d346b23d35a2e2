package why

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
)

// facts are all that the chain is judged by.
type facts struct {
	app     *v1alpha1.FleetApplication
	cluster fleet.Cluster

	bound, selected bool
	// fault is the Placement's own, and leftOut is why it does not select the cluster.
	fault   condition.Cause
	leftOut string

	// planned is false until the leader has made a pass over this generation of the app. The rest is from that pass.
	planned  bool
	order    *ledger.Assignment
	position rollout.Position
}

// walk stops at the first link that does not hold, so nothing is told of a cluster that the namespace is not bound to.
func walk(f facts) answer.Why {
	var why answer.Why
	for _, step := range []struct {
		name  string
		judge func() answer.Link
	}{{"binding", f.binding}, {"placement", f.placement}, {"enrollment", f.enrollment}, {"link", f.link}, {"wave", f.wave}} {
		link := step.judge()
		link.Name = step.name
		if why.Links = append(why.Links, link); link.Stops() {
			return why
		}
	}
	why.Links = append(why.Links, f.delivery()...)
	return why
}

func ok(format string, args ...any) answer.Link {
	return answer.Link{State: answer.LinkOK, Message: fmt.Sprintf(format, args...)}
}

func waiting(message, next string, run ...string) answer.Link {
	return answer.Link{State: answer.LinkWaiting, Message: message, Next: next, Run: run}
}

func broken(message, next string, run ...string) answer.Link {
	return answer.Link{State: answer.LinkBroken, Message: message, Next: next, Run: run}
}

// command spells a towline command about the app.
func (f facts) command(verb string, more ...string) []string {
	return slices.Concat([]string{verb, f.app.Name}, more, []string{"-n", f.app.Namespace})
}

func (f facts) binding() answer.Link {
	if f.bound {
		return ok("the cluster is in a set that is bound to namespace %q", f.app.Namespace)
	}
	return broken(fmt.Sprintf("no cluster set that is bound to namespace %q has a cluster %q", f.app.Namespace, f.cluster.Name),
		"Check the name. If it is right, ask an administrator for a ManagedClusterSetBinding to the cluster's set, or to put the cluster in a bound set.")
}

func (f facts) placement() answer.Link {
	name, member := f.app.Spec.PlacementRef.Name, f.order != nil && !f.order.Leaving()
	switch {
	case f.app.DeletionTimestamp != nil:
		return broken("the app is being deleted", "See which clusters have yet to let it go.", f.command("status")...)
	case f.fault.Reason != "":
		return broken(f.fault.Message, "Mend the Placement, or name another in spec.placementRef.")
	case f.selected:
		return ok("Placement %q selects it", name)
	case member && !f.cluster.Reachable():
		return ok("OCM cannot reach it, so it stays although Placement %q does not select it", name)
	}
	message := fmt.Sprintf("Placement %q does not select it: %s", name, f.leftOut)
	if member {
		message += ". It keeps the app until its removal is due and within the budget"
	} else if f.order != nil {
		message += ". It was ordered to remove the app, and has not confirmed that"
	}
	return broken(message, "Change the cluster's labels, or the Placement; try either with plan first.", "plan", "--help")
}

func (f facts) enrollment() answer.Link {
	switch c := f.cluster; {
	case c.Enrollment() == "":
		return broken("no FleetEnrollment gives the cluster an agent", "Ask an administrator to add it to the Placement of a FleetEnrollment.")
	case c.Leaving():
		return broken("the cluster is being unenrolled", fmt.Sprintf("Ask an administrator to put it back in the Placement of FleetEnrollment %q.", c.Enrollment()))
	case c.Autonomous() && c.Fleet.Status.ModeLocked:
		return broken("the cluster's owner has locked it in mode Autonomous", "Ask its owner to lift the lock.")
	case c.Autonomous():
		return broken("the cluster is in mode Autonomous", "Ask an administrator to set spec.mode of its FleetCluster to Managed.")
	case c.Suspended():
		return broken("an administrator has suspended the cluster", "Ask them to clear spec.suspended of its FleetCluster.")
	}
	return ok("FleetEnrollment %q gives it an agent", f.cluster.Enrollment())
}

func (f facts) link() answer.Link {
	c := f.cluster
	status, look := c.Fleet.Status, []string{"get", "clusters", c.Name}
	fresh := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionFresh)
	switch {
	case c.Fleet.Spec.Revoked:
		return broken("an administrator has revoked the cluster", "Ask them to clear spec.revoked of its FleetCluster.")
	case c.Fresh:
		return ok("its agent is connected, and its reports are fresh")
	case fresh == nil || status.Link.Claim == 0:
		return broken("its agent has never connected to this hub",
			"Ask an administrator to check the ManagedClusterAddOn in the cluster's namespace, and that the cluster can reach the hub's address.", look...)
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionFresh):
		return waiting("the hub replica that held the link has stopped", "The agent dials another by itself. Ask again in a minute.")
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionConnected):
		return broken("its agent is connected, but cannot vouch for its reports: "+fresh.Message, "Ask an administrator to check the cluster's Argo CD and API server.", look...)
	}
	message := "the cluster is stale: " + fresh.Message
	if last := status.Link.LastContact; !last.IsZero() {
		message += "; last heard at " + last.UTC().Format(time.RFC3339)
	}
	return broken(message, "Check that the cluster is up and can reach the hub. It keeps what it runs, and catches up once it is back.", look...)
}

func (f facts) wave() answer.Link {
	s, follow := f.position, f.command("status")
	if stalled := meta.FindStatusCondition(f.app.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil &&
		(stalled.Reason == rollout.ReasonLedgerUnreadable || stalled.Reason == rollout.ReasonLedgerTooLarge) {
		return broken(stalled.Message, "No cluster is given anything until an administrator has mended that.")
	}
	switch {
	case !f.planned:
		return waiting("the hub has yet to plan this generation of the app", "Ask again in a moment.")
	case s.State == v1alpha1.AppAhead:
		return broken("the cluster runs something that this hub did not give it, and keeps it", "If the spec is what it should run, overrule it.", f.command("resume")...)
	case s.Hold.Reason == "" && (s.Withheld || s.State == v1alpha1.AppSkipped || f.order == nil):
		return answer.Link{State: answer.LinkUnknown}
	}
	switch v1alpha1.Phase(s.Hold.Reason) {
	case "":
		return ok("the ledger gives it revision %d", f.order.Revision)
	case v1alpha1.PhaseAwaitingApproval:
		return waiting(s.Hold.Message, "Approve the wave.", f.command("promote")...)
	case v1alpha1.PhasePaused:
		return waiting(s.Hold.Message, "Resume the app.", f.command("resume")...)
	case v1alpha1.PhaseRolledBack, v1alpha1.PhaseHalted:
		return broken(s.Hold.Message, "Push or apply a fix. If the cause lay elsewhere and is gone, try the same again.", f.command("retry")...)
	case v1alpha1.PhaseStalled:
		return broken(s.Hold.Message, "Give that wave a fresh, healthy cluster, or loosen its terms.", follow...)
	case rollout.ReasonInvalidRollout, rollout.ReasonTooManyClusters:
		return broken(s.Hold.Message, "Mend the FleetApplication.")
	}
	return waiting(s.Hold.Message, "Follow the rollout.", follow...)
}
