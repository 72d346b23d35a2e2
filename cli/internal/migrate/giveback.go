package migrate

import (
	"fmt"
	"slices"
)

// giveBack returns each marked Application to what delivered it. agentless has the clusters whose agent mode is not back yet.
func (p *planner) giveBack(agentless map[string]bool) {
	for _, app := range p.apps.sorted() {
		if _, marked := recordOn[marks](app); !marked {
			continue
		}
		r := p.routeOf(app)
		if r.from == "" || !p.covers(r.cluster) {
			p.staying[app] = true
		} else if why := p.noWayBack(r); why != "" && (r.from != fromAgent || !agentless[r.cluster]) {
			p.staying[app] = true
			p.refuse(subject(applications, app), why)
		} else {
			p.add(p.give(app, r, agentless[r.cluster]))
		}
	}
}

func (p *planner) give(app *application, r route, agentless bool) Track {
	t := Track{Subject: subject(applications, app)}
	if r.from == fromAgent {
		t.await(!agentless, "agent mode to be switched on")
		t.await(r.secret != nil && r.secret.agent, "RHACM to make agent mode's cluster Secret for "+r.cluster)
		p.note("the hub does not show when agent mode's agents deliver again; check that each cluster gets its Applications back")
	}
	t.do("have Towline orphan it", edit(applications, app, optOut))
	report := p.report(r.cluster, app)
	// An agent can hold what it has not reported yet, and would then delete the Application that RHACM has put back.
	t.await(report == nil && !p.ordered[keyOf(app)] || p.enrolled(r.cluster) == nil, "Towline to let go of it on "+r.cluster+detail(report))

	works := p.works[keyOf(app)]
	for _, work := range works {
		// RHACM's controller would update a work that is going, and make no other.
		t.await(work.DeletionTimestamp == nil, subject(manifestWorks, work)+" to go")
		t.do("restore "+subject(manifestWorks, work), edit(manifestWorks, work, thaw))
	}
	t.do(fmt.Sprintf("give it back (to: %s)", r.from), edit(applications, app, reinstate))
	if r.from == fromWork {
		t.await(slices.ContainsFunc(works, applied), "RHACM's ManifestWork to deliver it to "+r.cluster)
	}
	t.do("remove Towline's marks", edit(applications, app, unmark))
	return t
}

// noWayBack says why nothing would deliver an Application that Towline let go of.
func (p *planner) noWayBack(r route) string {
	switch {
	case r.from == fromWork && p.pullOff:
		return "RHACM's pull model is off; set pullModel.basic.disabled to false in ConfigMap multicluster-integrations-config"
	case r.from == fromPush && (r.secret == nil || !r.secret.credential):
		return "the hub's Argo CD has no credential for " + r.cluster + " any more; put one in its cluster Secret"
	case r.from == fromPush && r.secret.issued && r.secret.account().Name != "" && p.accounts[r.secret.account()] == nil:
		return fmt.Sprintf("the token in Secret %s died with %s %s; make that again", r.secret, serviceAccounts.kind, r.secret.account())
	case r.from == fromAgent && (r.secret == nil || !r.secret.agent) && !p.servedByAgent(r.cluster):
		return "agent mode no longer serves " + r.cluster + "; add it to a GitOpsCluster's Placement"
	}
	for _, g := range p.gitOps.sorted() {
		if r.from == fromAgent && g.agentMode() && slices.Contains(p.decided[g.placement()], r.cluster) && !p.agentsRun(g) {
			return fmt.Sprintf("the agents of %s were stopped by hand; start them, and remove its annotation %s if it has that", subject(rhacmGitOps, g), annotationStopped)
		}
	}
	return ""
}

func (s *State) servedByAgent(cluster string) bool {
	for _, g := range s.gitOps {
		if g.agentMode() && slices.Contains(s.decided[g.placement()], cluster) {
			return true
		}
	}
	return false
}
