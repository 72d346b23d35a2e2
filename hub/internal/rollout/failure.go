package rollout

import (
	"slices"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
)

// maxFailureBytes leaves room for a message that quotes a cluster's.
const maxFailureBytes = wire.MaxTextBytes + 256

// fail ends the rollout, and rejects its revision.
func (p *planner) fail(policy v1alpha1.FailurePolicy, why string) {
	l := p.Ledger
	r := &l.Rollout
	r.Phase, r.Failure = v1alpha1.PhaseRolledBack, wire.Clip(why, maxFailureBytes)
	if policy == v1alpha1.FailureHalt || l.Stable == 0 {
		r.Phase = v1alpha1.PhaseHalted
		p.event(true, "RolloutHalted", "Revision %d is halted: %s", r.Revision, r.Failure)
	} else {
		p.rollBack()
		p.event(true, "RolloutRolledBack", "Revision %d is rolled back to %d: %s", r.Revision, l.Stable, r.Failure)
	}
	if r.Spreading {
		_, r.Tried = p.drifted()
	} else if past := l.Past(r.Revision); past != nil {
		past.Phase, past.Message = r.Phase, r.Failure
	}
}

// rollBack returns to stable every member that this rollout, or one that it superseded, has touched. That includes
// offline ones, so that none is sent what was taken back.
func (p *planner) rollBack() {
	l := p.Ledger
	l.Target = l.Stable
	restore := func(c fleet.Cluster) {
		had := l.Members[c.Name]
		if had == nil || had.Leaving() || had.Trial.Rollout == "" && had.Before == nil && had.Revision <= l.Stable {
			return
		}
		if had.Revision == l.Stable && had.Before == nil {
			return // a new cluster has nothing to go back to, and stays on trial
		}
		if next, touches, ok := p.prepare(c, l.Stable, had.Before); ok {
			next.Preempt = next.Preempt || touches
			p.assign(c.Name, next)
		}
	}
	for _, c := range p.in.Selected {
		restore(c)
	}
	for _, c := range p.in.Others {
		if c.Bound { // stable may be newer than anything that the team gave it while it was
			restore(c.Cluster)
		}
	}
}

// restart begins a rollout of a new target, or of the same one after an edit, a mended label or a retry.
func (p *planner) restart() {
	l := p.Ledger
	r := &l.Rollout
	halted, edited := r.Phase == v1alpha1.PhaseHalted, r.Spec != specID(p.in.App.Spec.Rollout)
	switch {
	case r.ID != "" && p.verb(v1alpha1.AnnotationRetry) == r.ID && !r.InFlight() && (r.Failure != "" || l.Source != l.Stable):
		if !r.Spreading || r.Failure == "" {
			p.retarget(l.Source)
		}
		p.startOver()
	case l.Target != l.Stable && (r.ID == "" || r.Revision != l.Target):
		p.startAll()
	case edited && (r.InFlight() || halted), halted && slices.ContainsFunc(p.recipients, p.changedOnTrial):
		p.startOver()
	case edited && r.ID != "":
		r.Spec, r.Waves, p.Changed = specID(p.in.App.Spec.Rollout), nil, true
	}
}

func (p *planner) startOver() {
	if p.Ledger.Target == p.Ledger.Stable {
		p.startSpread()
	} else {
		p.startAll()
	}
}

func (p *planner) changedOnTrial(c recipient) bool {
	return !p.behind(c) && p.Ledger.Members[c.Name].Trial.Rollout != "" && p.differs(c)
}
