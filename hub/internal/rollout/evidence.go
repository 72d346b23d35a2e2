package rollout

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
)

// healthyOnce reports whether the cluster's last word on its standing order, however old, is that it is healthy.
func healthyOnce(l *ledger.Ledger, c fleet.Cluster) bool {
	r := l.Answer(c)
	return r != nil && r.State == v1alpha1.AppHealthy
}

// unproved reports whether the cluster may still be syncing something that no rollout saw succeed there.
func unproved(l *ledger.Ledger, c fleet.Cluster) bool {
	a := l.Members[c.Name]
	return a != nil && (a.Trial.Rollout != "" || (a.Preempt || a.Trial.Timeout != 0) && !healthyOnce(l, c))
}

// judge says how a member stands against its standing order.
func judge(l *ledger.Ledger, c fleet.Cluster) v1alpha1.Outcome {
	if !c.Fresh {
		return Staleness(c)
	}
	if r := l.Answer(c); r != nil {
		return r.Outcome
	}
	switch r := c.App(l.App.String()); {
	case r != nil && r.State == v1alpha1.AppSkipped:
		return r.Outcome
	// A refusal from before a take-over is about to be overruled.
	case r != nil && r.State == v1alpha1.AppAhead && (l.Overtaken(c) || r.Epoch != l.Epoch && !l.TakeOver):
		return r.Outcome
	case l.Members[c.Name] == nil:
		return v1alpha1.Outcome{State: v1alpha1.AppProgressing, Message: "the cluster waits for its turn"}
	}
	return v1alpha1.Outcome{State: v1alpha1.AppProgressing, Message: "the agent has not answered the newest order yet"}
}

// Staleness says why a cluster is not fresh, and since when.
func Staleness(c fleet.Cluster) v1alpha1.Outcome {
	o := v1alpha1.Outcome{State: v1alpha1.AppStale, Message: "the agent has not connected to this hub"}
	if c.Fleet != nil {
		o.Since = c.Fleet.Status.Link.LastContact
		switch conditions := c.Fleet.Status.Conditions; {
		case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionFresh):
			o.Message = "the hub replica that held the link has stopped"
		case meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionFresh):
			fresh := meta.FindStatusCondition(conditions, v1alpha1.ConditionFresh)
			o.Message = fresh.Message
			if o.Since.IsZero() {
				o.Since = fresh.LastTransitionTime
			}
		}
	}
	if !c.Attached() {
		o.Message = "the cluster is detached and keeps its workloads; if it is gone for good, run: towline forget " + c.Name
	}
	return o
}
