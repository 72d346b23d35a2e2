package rollout

import (
	"cmp"
	"slices"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
)

// clustersShown is the bound on status.clusters.
const clustersShown = 20

// worstFirst orders the states that status.clusters lists.
var worstFirst = []v1alpha1.AppState{
	v1alpha1.AppFailed, v1alpha1.AppAhead, v1alpha1.AppStale, v1alpha1.AppRemoving, v1alpha1.AppProgressing,
	v1alpha1.AppWaiting, v1alpha1.AppSkipped,
}

// tally counts an app's clusters and keeps the worst.
type tally struct {
	v1alpha1.Summary
	worst []v1alpha1.ClusterState
	// ahead clusters have refused the hub's order. They also count as progressing or leaving.
	ahead int
	// outdated clusters are fresh and healthy, but at an older revision.
	outdated int
}

func count(in Input, p Plan) tally {
	var t tally
	for _, c := range in.Selected {
		t.add(p, c)
	}
	for _, c := range in.Others {
		if p.Ledger.Members[c.Name] != nil {
			t.add(p, c.Cluster)
		}
	}
	return t
}

func (t *tally) add(p Plan, c fleet.Cluster) {
	a, o := p.Ledger.Members[c.Name], outcome(p, c)
	if o.State == v1alpha1.AppAhead {
		t.ahead++
	}
	if a != nil && a.Leaving() {
		t.Leaving++
		if o.State == v1alpha1.AppProgressing {
			o.State = v1alpha1.AppRemoving
		}
		t.list(c.Name, o)
		return
	}

	t.Selected++
	_, withheld := p.withheld[c.Name]
	r := p.Ledger.Answer(c)
	updated := r != nil && a.Revision == p.Ledger.Target && p.invalid.Reason == "" && !withheld && o.State != v1alpha1.AppSkipped
	if updated {
		t.Updated++
	}
	if r != nil && r.Adopted {
		t.Adopted++
	}
	switch o.State {
	case v1alpha1.AppHealthy:
		t.Healthy++
		if !updated {
			t.outdated++
		}
		return
	case v1alpha1.AppFailed:
		t.Failed++
	case v1alpha1.AppStale:
		t.Stale++
	case v1alpha1.AppSkipped:
		t.Skipped++
	default:
		t.Progressing++
	}
	t.list(c.Name, o)
}

func outcome(p Plan, c fleet.Cluster) v1alpha1.Outcome {
	member, withheld := p.Ledger.Members[c.Name] != nil, p.withheld[c.Name]
	if !member && p.invalid.Reason != "" {
		withheld = v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerTemplate, Message: p.invalid.Message}
	}
	switch {
	case !member && c.Forgotten():
		return v1alpha1.Outcome{State: v1alpha1.AppSkipped, Message: "the cluster was forgotten, and has not connected since"}
	case !member && (c.Enrollment() == "" || c.Leaving()):
		return v1alpha1.Outcome{State: v1alpha1.AppSkipped, Message: "the cluster is not enrolled; ask an administrator to add it to a FleetEnrollment"}
	case c.Autonomous():
		return v1alpha1.Outcome{State: v1alpha1.AppSkipped, Message: "the cluster is autonomous"}
	case c.Suspended():
		return v1alpha1.Outcome{State: v1alpha1.AppSkipped, Message: "an administrator has suspended the cluster"}
	case withheld.State != "" && c.Fresh:
		return withheld
	}
	return judge(p.Ledger, c)
}

// list keeps the cluster if it is among the worst, at constant cost.
func (t *tally) list(name string, o v1alpha1.Outcome) {
	if !slices.Contains(worstFirst, o.State) {
		return
	}
	entry := v1alpha1.ClusterState{Name: name, Outcome: o}
	i, _ := slices.BinarySearchFunc(t.worst, entry, func(a, b v1alpha1.ClusterState) int {
		return cmp.Or(slices.Index(worstFirst, a.State)-slices.Index(worstFirst, b.State), cmp.Compare(a.Name, b.Name))
	})
	if i < clustersShown {
		entry.Message = wire.Clip(entry.Message, wire.MaxTextBytes)
		t.worst = slices.Insert(t.worst, i, entry)
		t.worst = t.worst[:min(len(t.worst), clustersShown)]
	}
}
