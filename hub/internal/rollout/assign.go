package rollout

import (
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
)

// behind reports whether a cluster lacks the target revision.
func (p *planner) behind(c recipient) bool {
	had := p.Ledger.Members[c.Name]
	return had == nil || had.Revision != p.Ledger.Target
}

// differs reports whether a cluster lacks the target revision, or has changed in a way that the template reads.
func (p *planner) differs(c recipient) bool {
	return p.behind(c) || !c.tainted && !p.Ledger.Members[c.Name].Inputs.Equal(inputs(p.Ledger.Revision(p.Ledger.Target), c.Cluster))
}

// prepare returns the assignment of a revision to a cluster, rendered from the given inputs or else its present ones.
// touches is false if the cluster runs the same thing already, so that nothing is sent.
func (p *planner) prepare(c fleet.Cluster, revision int64, in *render.Inputs) (next ledger.Assignment, touches, ok bool) {
	if p.Ledger.Overtaken(c) {
		return next, false, false
	}
	next = ledger.Assignment{Sequence: p.sequence, Revision: revision}
	if in != nil {
		next.Inputs = *in
	} else {
		next.Inputs = inputs(p.Ledger.Revision(revision), c)
	}
	var problem v1alpha1.Outcome
	apply := p.pinned[delivery{revision, c.Name}]
	if apply == nil || in != nil {
		apply, problem = p.render(revision, c.Name, next.Inputs)
	}
	if apply != nil {
		problem = p.in.Permit(c.Name, apply)
	}
	if problem.State != "" {
		p.withheld[c.Name] = problem
		return next, false, false
	}
	if had := p.Ledger.Members[c.Name]; had != nil && !had.Leaving() {
		if old, err := p.Ledger.Revision(had.Revision).Render(c.Name, had.Inputs); err == nil && old.Digest == apply.Digest {
			next.Sequence, next.Preempt, next.Trial.Timeout = had.Sequence, had.Preempt, had.Trial.Timeout
			return next, false, true
		}
	}
	return next, true, true
}

func (p *planner) assign(cluster string, a ledger.Assignment) {
	if p.last == nil || !p.last.Equal(a) {
		p.last = &a
	}
	p.Ledger.Members[cluster] = p.last
	p.Ledger.Sequence = max(p.Ledger.Sequence, a.Sequence)
	p.Changed = true
}

func (p *planner) drop(cluster string) {
	if p.Ledger.Members[cluster] != nil {
		delete(p.Ledger.Members, cluster)
		p.Changed = true
	}
}

// inputs returns what a revision reads of a cluster.
func inputs(r *ledger.Revision, c fleet.Cluster) render.Inputs {
	template, err := r.Compiled()
	if err != nil || c.Managed == nil {
		return render.Inputs{} // rendering says what is wrong
	}
	facts := render.Cluster{Name: c.Name, Labels: c.Managed.Labels, Annotations: c.Managed.Annotations}
	if claims := c.Managed.Status.ClusterClaims; len(claims) > 0 {
		facts.Claims = make(map[string]string, len(claims))
		for _, claim := range claims {
			facts.Claims[claim.Name] = claim.Value
		}
	}
	return template.Inputs(facts)
}
