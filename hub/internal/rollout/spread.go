package rollout

import (
	"maps"
	"slices"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

// gatherFor lets a change that reaches the hub piece by piece, as PlacementDecisions do, make one rollout.
const gatherFor = 5 * time.Second

// drifted lists the clusters for which the target, as they are now, is something that they were not given.
// It also identifies that set of changes.
func (p *planner) drifted() (fresh []recipient, id string) {
	changes := map[string]any{}
	for _, c := range p.recipients {
		if !p.differs(c) {
			continue
		}
		next, _, ok := p.prepare(c.Cluster, p.Ledger.Target, nil)
		if !ok {
			continue
		}
		if changes[c.Name] = next.Inputs; c.Fresh {
			fresh = append(fresh, c)
		}
	}
	if len(changes) == 0 {
		return nil, ""
	}
	return fresh, fingerprint(changes)
}

// spread takes the stable revision through the waves, to the clusters that are new or whose labels have changed.
func (p *planner) spread() {
	l := p.Ledger
	r := &l.Rollout
	clusters, id := p.drifted()
	clusters = slices.DeleteFunc(clusters, func(c recipient) bool {
		_, listed := r.Waves[c.Name]
		// Its own wave serves it.
		return listed && (r.Phase == v1alpha1.PhaseCompleted && p.behind(c) || r.InFlight() && !p.changedOnTrial(c))
	})
	if r.Tried != "" && id == "" {
		r.Phase, r.Failure, r.Tried, r.Waves = v1alpha1.PhaseCompleted, "", "", nil
		p.event(false, "RolloutCompleted", "No cluster differs from revision %d any more", r.Revision)
	}
	if len(clusters) == 0 || id == r.Tried {
		if l.Drift != 0 {
			l.Drift, p.Changed = 0, true
		}
		return
	}
	if l.Drift == 0 {
		l.Drift, p.Changed = p.now.UnixMilli(), true
	}
	if due := time.UnixMilli(l.Drift).Add(gatherFor); p.now.Before(due) {
		p.unsettled = condition.Cause{Reason: "Progressing", Message: "clusters have joined or changed, and a rollout to them is about to start"}
		p.recheckAt(due)
		return
	}
	p.startSpread()
}

// startSpread includes the clusters that an earlier rollout left on trial, and the changed ones that are offline.
// Without them a canary that has failed or gone quiet would be missing from the waves, and hold back nothing.
func (p *planner) startSpread() {
	p.start(slices.DeleteFunc(slices.Clone(p.recipients), func(c recipient) bool {
		return p.yetToArrive(c) || !p.differs(c) && p.Ledger.Members[c.Name].Trial.Rollout == ""
	}))
}

// withoutIdleWaits drops the offline clusters that no fresh one comes after. They have a spread of their own later.
func withoutIdleWaits(dealt map[string]int, clusters []recipient) map[string]int {
	last, fresh := 0, map[string]bool{}
	for _, c := range clusters {
		if c.Fresh {
			last, fresh[c.Name] = max(last, dealt[c.Name]), true
		}
	}
	maps.DeleteFunc(dealt, func(name string, wave int) bool { return wave >= last && !fresh[name] })
	return dealt
}
