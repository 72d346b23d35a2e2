// Package rollout decides what each cluster is given, and sums up the result. It has no client and no clock.
package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/render"
)

// Input is one complete observation of an app and its clusters.
type Input struct {
	App *v1alpha1.FleetApplication
	// Ledger is nil for a new app.
	Ledger *ledger.Ledger
	// Selected are the clusters that the Placement selects.
	Selected []fleet.Cluster
	// Others are the ledger's members that it does not.
	Others []Other
	// Removal is the membership reader's decision about the others.
	Removal membership.Removal
}

// Other is a member that the Placement does not select now.
type Other struct {
	fleet.Cluster
	// Bound is true while it is in a cluster set that is bound to the app's namespace.
	Bound bool
}

// Plan is what should be stored next.
type Plan struct {
	Ledger *ledger.Ledger
	// Changed is false if Ledger equals the input's.
	Changed bool
	// Invalid is why the app's template cannot be used at all.
	Invalid error
	// Unrendered says, by cluster, why the newest revision does not render. Those clusters keep what they have.
	Unrendered map[string]error
}

type planner struct {
	Plan
	in Input
	// sequence numbers every order of this pass.
	sequence int64
	// last is the previous assignment made, which the next cluster can usually share.
	last *ledger.Assignment
}

// Next returns the ledger that follows from an observation.
func Next(in Input, now time.Time) Plan {
	p := planner{in: in, Plan: Plan{Unrendered: map[string]error{}}}
	p.open(now)
	p.sequence = p.Ledger.Sequence + 1
	p.revise()
	p.dismiss()
	for _, c := range in.Selected {
		p.planSelected(c)
	}
	for _, c := range in.Others {
		p.planOther(c)
	}
	p.pruneRevisions()
	return p.Plan
}

// open starts a new epoch wherever this ledger cannot be sure that it knows the newest order that an agent holds.
func (p *planner) open(now time.Time) {
	app := p.in.App
	p.Ledger = &ledger.Ledger{App: client.ObjectKeyFromObject(app)}
	if p.in.Ledger != nil {
		p.Ledger = p.in.Ledger
	}
	p.Ledger = p.Ledger.Clone()

	l := p.Ledger
	restored := l.AppUID != app.UID
	if restored || app.Annotations[v1alpha1.AnnotationTakeOver] == l.Epoch {
		sum := sha256.Sum256(fmt.Append(nil, app.UID, l.Epoch, now.UnixNano()))
		l.AppUID, l.Epoch, l.TakeOver = app.UID, hex.EncodeToString(sum[:4]), !restored
		p.Changed = true
	}
}

func (p *planner) revise() {
	content, newest := ledger.ContentOf(p.in.App), p.Ledger.Newest()
	next := &ledger.Revision{Number: 1, Content: content}
	if newest != nil {
		if newest.Equal(content) {
			_, p.Invalid = newest.Compiled()
			return
		}
		next.Number = newest.Number + 1
	}
	if _, p.Invalid = next.Compiled(); p.Invalid == nil {
		p.Ledger.Revisions = append(p.Ledger.Revisions, next)
		p.Changed = true
	}
}

// dismiss records the removals that the membership reader allowed.
func (p *planner) dismiss() {
	if !p.Ledger.Removals.Equal(p.in.Removal.Record) {
		p.Ledger.Removals, p.Changed = p.in.Removal.Record, true
	}
	order := &ledger.Assignment{Sequence: p.sequence, Remove: v1alpha1.RemovalDelete}
	if p.in.App.Spec.Removal.Policy == v1alpha1.RemovalOrphan {
		order.Remove = v1alpha1.RemovalOrphan
	}
	for _, name := range p.in.Removal.Leave {
		p.assign(name, order)
	}
}

func (p *planner) planSelected(c fleet.Cluster) {
	if retired(c) {
		p.drop(c.Name)
	} else if c.Fleet != nil {
		p.update(c)
	}
	if a := p.Ledger.Members[c.Name]; a != nil && a.Leaving() {
		p.drop(c.Name) // it cannot be given anything, but must not be sent the removal
	}
}

func (p *planner) planOther(c Other) {
	a := p.Ledger.Members[c.Name]
	switch {
	case retired(c.Cluster):
		p.drop(c.Name)
	case a.Leaving():
		if r := answer(p.Ledger, c.Cluster); r != nil && r.State == v1alpha1.AppRemoved {
			p.drop(c.Name)
		}
	case p.in.App.DeletionTimestamp != nil:
		if !c.Attached() {
			p.drop(c.Name) // a detached cluster keeps its workloads
		}
	case c.Bound && !c.Reachable():
		// Only a taint keeps it out, so it follows new revisions. It does not follow its labels, which may be
		// about to take it out for good.
		if newest := p.Ledger.Newest(); a.Revision != newest.Number {
			p.update(c.Cluster)
		}
	}
}

// retired reports whether the cluster has no agent to give orders to, by someone's decision. A FleetCluster that is
// merely missing, as during a restore, decides nothing.
func retired(c fleet.Cluster) bool {
	return c.Fleet != nil && (c.Enrollment() == "" || c.Leaving() || c.Forgotten())
}

// update gives a cluster the newest revision, rendered from its present labels.
func (p *planner) update(c fleet.Cluster) {
	newest, had := p.Ledger.Newest(), p.Ledger.Members[c.Name]
	if newest == nil || overtaken(p.Ledger, c) {
		return
	}
	template, err := newest.Compiled()
	if err != nil {
		return
	}
	next := ledger.Assignment{Sequence: p.sequence, Revision: newest.Number, Inputs: template.Inputs(facts(c))}
	if had != nil && had.Revision == next.Revision && had.Inputs.Equal(next.Inputs) {
		return
	}
	apply, err := newest.Render(c.Name, next.Inputs)
	if err != nil {
		p.Unrendered[c.Name] = err
		return
	}
	if had != nil && !had.Leaving() {
		if old, err := p.Ledger.Revision(had.Revision).Render(c.Name, had.Inputs); err == nil && old.Digest == apply.Digest {
			next.Sequence = had.Sequence // the change does not touch this cluster, so nothing is sent
		}
	}
	if l := p.last; l == nil || l.Sequence != next.Sequence || l.Revision != next.Revision || !l.Inputs.Equal(next.Inputs) {
		p.last = &next
	}
	p.assign(c.Name, p.last)
}

func (p *planner) assign(cluster string, a *ledger.Assignment) {
	p.Ledger.Members[cluster] = a
	p.Ledger.Sequence = max(p.Ledger.Sequence, a.Sequence)
	p.Changed = true
}

func (p *planner) drop(cluster string) {
	if p.Ledger.Members[cluster] != nil {
		delete(p.Ledger.Members, cluster)
		p.Changed = true
	}
}

func (p *planner) pruneRevisions() {
	l := p.Ledger
	if !p.Changed || len(l.Revisions) < 2 {
		return
	}
	used := map[int64]bool{l.Newest().Number: true}
	for _, a := range l.Members {
		used[a.Revision] = true
	}
	l.Revisions = slices.DeleteFunc(l.Revisions, func(r *ledger.Revision) bool { return !used[r.Number] })
}

func facts(c fleet.Cluster) render.Cluster {
	f := render.Cluster{Name: c.Name, Labels: c.Managed.Labels, Annotations: c.Managed.Annotations}
	if claims := c.Managed.Status.ClusterClaims; len(claims) > 0 {
		f.Claims = make(map[string]string, len(claims))
		for _, claim := range claims {
			f.Claims[claim.Name] = claim.Value
		}
	}
	return f
}
