package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
)

const (
	// In arrivalPeriod, a tenth of the fleet, but from 1 to maxArrivals clusters, may join without a rollout.
	arrivalPeriod = 10 * time.Minute
	maxArrivals   = 10
)

// start begins a rollout of the target to some clusters.
func (p *planner) start(clusters []recipient) {
	l := p.Ledger
	r := ledger.Rollout{
		ID: fingerprint(l.Epoch, l.Rollout.ID, p.now.UnixNano()), Revision: l.Target, Spec: specID(p.in.App.Spec.Rollout),
		Waves: p.deal(clusters), Spreading: l.Target == l.Stable, Phase: v1alpha1.PhaseProgressing,
	}
	if r.Spreading {
		r.Waves = withoutIdleWaits(r.Waves, clusters)
	} else if past := l.Past(l.Target); past != nil {
		past.Phase, past.Message, r.Trusted = v1alpha1.PhaseProgressing, "", past.CopyOf != 0
	}
	if l.Rollout.InFlight() {
		p.event(false, "RolloutSuperseded", "The rollout of revision %d is superseded", l.Rollout.Revision)
	}
	l.Rollout, l.Drift = r, 0
	p.event(false, "RolloutStarted", "Rolling out revision %d to %d clusters", r.Revision, len(r.Waves))
}

// startAll begins a rollout to every cluster but the new ones that are not heard from, which join when they are.
func (p *planner) startAll() {
	p.start(slices.DeleteFunc(slices.Clone(p.recipients), p.yetToArrive))
}

func (p *planner) yetToArrive(c recipient) bool {
	return !c.Fresh && p.Ledger.Stable != 0 && p.isNew(c)
}

func (p *planner) isNew(c recipient) bool { return p.Ledger.Members[c.Name] == nil }

// deal gives each cluster to the first wave that takes it. A wave of limited size takes those that can prove something:
// fresh ones, that the change touches.
func (p *planner) deal(clusters []recipient) map[string]int {
	rank := make(map[string]int, len(clusters))
	if slices.ContainsFunc(p.waves, func(w wave) bool { return w.Size != nil }) {
		for _, c := range clusters {
			if _, touches, _ := p.prepare(c.Cluster, p.Ledger.Target, nil); !c.Fresh {
				rank[c.Name] = 2
			} else if !touches {
				rank[c.Name] = 1
			}
		}
		slices.SortFunc(clusters, func(a, b recipient) int { return cmp.Or(rank[a.Name]-rank[b.Name], cmp.Compare(a.Name, b.Name)) })
	}
	dealt := make(map[string]int, len(clusters))
	for i, w := range p.waves {
		room := size(w.Size, len(clusters))
		for _, c := range clusters {
			if _, taken := dealt[c.Name]; !taken && room > 0 && w.matches(c) {
				dealt[c.Name], room = i, room-1
			}
		}
	}
	return dealt
}

// enlist puts the clusters that joined during a rollout in its waves. Waves keep their members, except that one
// which has stalled takes matching clusters from later ones: labelling another canary is how to mend it.
func (p *planner) enlist() {
	r := &p.Ledger.Rollout
	moves, current := map[string]int{}, p.waves[r.Passed]
	room := 0
	if r.Phase == v1alpha1.PhaseStalled && (current.Size == nil || !slices.ContainsFunc(p.recipients, func(c recipient) bool {
		i, ok := r.Waves[c.Name]
		return ok && i == r.Passed && c.Fresh
	})) {
		room = size(current.Size, len(p.recipients))
	}
	for _, c := range p.recipients {
		switch i, listed := r.Waves[c.Name]; {
		case !listed && r.Spreading:
		case room > 0 && (!listed || i > r.Passed) && c.Fresh && current.matches(c):
			moves[c.Name], room = r.Passed, room-1
		case !listed && !p.yetToArrive(c):
			moves[c.Name] = slices.IndexFunc(p.waves, func(w wave) bool { return w.Size == nil && w.matches(c) })
		}
	}
	if len(moves) > 0 {
		waves := maps.Clone(r.Waves)
		if waves == nil {
			waves = map[string]int{}
		}
		maps.Copy(waves, moves)
		r.Waves, p.Changed = waves, true
	}
}

// welcome gives the stable revision to new clusters, unless they are a crowd, which goes through the waves.
func (p *planner) welcome() {
	l := p.Ledger
	if l.Stable == 0 || p.paused() {
		return
	}
	arrivals := map[string]ledger.Assignment{}
	spent := l.Arrivals
	if p.now.Sub(time.Unix(spent.Since, 0)) >= arrivalPeriod {
		spent = ledger.Arrivals{Since: p.now.Unix()}
	}
	allowed := min(max(len(l.Members)/10, 1), maxArrivals) - spent.Count
	for _, c := range p.recipients {
		if _, listed := l.Rollout.Waves[c.Name]; listed || !c.Fresh || !p.isNew(c) {
			continue
		}
		if next, _, ok := p.prepare(c.Cluster, l.Stable, nil); ok {
			if arrivals[c.Name] = next; len(arrivals) > allowed {
				return
			}
		}
	}
	for name, a := range arrivals {
		p.assign(name, a)
		spent.Count++
		l.Arrivals = spent
	}
}
