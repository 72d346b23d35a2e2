// Package rollout decides what each cluster is given, and sums up the result. It has no client and no clock.
package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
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
	// Resolve says what is known of a source, without waiting. It is nil if pinning is off.
	Resolve func(render.Source) Resolution
	// Permit returns why the app may not give a cluster a rendered Application, or the zero value if it may.
	Permit func(cluster string, apply *towlinev1.Apply) v1alpha1.Outcome
}

// Other is a member that the Placement does not select now.
type Other struct {
	fleet.Cluster
	// Bound is true while it is in a cluster set that is bound to the app's namespace.
	Bound bool
}

// Others goes by the list that was settled, not by a second look, so that no member is in both or in neither.
func Others(l *ledger.Ledger, settled membership.Result, cluster func(string) fleet.Cluster) []Other {
	selected := make(map[string]struct{}, len(settled.Selected))
	for _, c := range settled.Selected {
		selected[c.Name] = struct{}{}
	}
	var others []Other
	for name := range l.Members {
		if _, ok := selected[name]; !ok {
			c := cluster(name)
			others = append(others, Other{Cluster: c, Bound: settled.Bound(c)})
		}
	}
	return others
}

// Plan is what should be stored next.
type Plan struct {
	Ledger *ledger.Ledger
	// Changed is false if Ledger equals the input's.
	Changed bool
	// Events are the transitions that storing it makes.
	Events []Event
	// RecheckIn is when time alone changes the plan, or zero.
	RecheckIn time.Duration

	// invalid is why the spec cannot be used.
	invalid condition.Cause
	// withheld says, by cluster, why it cannot be given the target. Those clusters keep what they have.
	withheld map[string]v1alpha1.Outcome
	// unsettled is a change that is known and has not started.
	unsettled condition.Cause
	lookups
	rollout *v1alpha1.RolloutStatus
	command *v1alpha1.CommandStatus
}

// Event is a transition.
type Event struct {
	Warning         bool
	Reason, Message string
	// Revision is the one that it is about, and Subject says where its rollout was.
	Revision int64
	Subject  string
}

type planner struct {
	Plan
	in  Input
	now time.Time
	// app is its name as reports spell it.
	app string
	// recipients are the clusters that may be given a revision.
	recipients []recipient
	waves      []wave
	// sequence numbers every order of this pass.
	sequence int64
	// last is the previous assignment made, which the next cluster can usually share.
	last *ledger.Assignment
	// pinned has what the revision that this pass made gives each cluster, as far as there was room.
	pinned map[delivery]*towlinev1.Apply
}

type delivery struct {
	revision int64
	cluster  string
}

type recipient struct {
	fleet.Cluster
	// tainted is true if only a taint keeps it out of the Placement. It follows new revisions, but not its labels,
	// which may be about to take it out for good.
	tainted bool
}

// Next returns the ledger that follows from an observation.
func Next(in Input, now time.Time) Plan {
	p := planner{in: in, now: now, app: in.App.Namespace + "/" + in.App.Name, Plan: Plan{RecheckIn: in.Removal.RecheckIn, withheld: map[string]v1alpha1.Outcome{}}}
	p.open()
	p.dismiss()
	p.muster()
	if in.App.DeletionTimestamp == nil {
		p.deliver()
		p.adopt()
	}
	p.relay()
	p.pruneRevisions()
	return p.Plan
}

func (p *planner) deliver() {
	if p.invalid = tooManyClusters(len(p.in.Selected)); p.invalid.Reason != "" {
		return
	}
	spec := p.in.App.Spec.Rollout
	if spec == nil {
		p.revise()
		p.deliverAtOnce()
		return
	}
	var err error
	if p.waves, err = compileWaves(spec); err != nil {
		p.invalid = condition.Cause{Reason: ReasonInvalidRollout, Message: err.Error()}
		return
	}
	p.revise()
	p.deliverInWaves()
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
		p.assign(name, *order)
	}
}

// muster drops the members that are gone, and lists the recipients.
func (p *planner) muster() {
	p.recipients = make([]recipient, 0, len(p.in.Selected))
	for _, c := range p.in.Selected {
		if c.Retired() {
			p.drop(c.Name)
		} else if c.Fleet != nil && !p.handsOff(c) {
			p.recipients = append(p.recipients, recipient{Cluster: c})
		}
		if a := p.Ledger.Members[c.Name]; a != nil && a.Leaving() {
			p.reinstate(c)
		}
	}
	for _, c := range p.in.Others {
		switch {
		case c.Retired():
			p.drop(c.Name)
		case p.Ledger.Members[c.Name].Leaving():
			if r := p.Ledger.Answer(c.Cluster); r != nil && r.State == v1alpha1.AppRemoved {
				p.drop(c.Name)
			}
		case p.in.App.DeletionTimestamp != nil:
			if !c.Attached() {
				p.drop(c.Name) // a detached cluster keeps its workloads
			}
		case c.Bound && !c.Reachable() && !p.handsOff(c.Cluster):
			p.recipients = append(p.recipients, recipient{Cluster: c.Cluster, tainted: true})
		}
	}
}

// reinstate takes back the removal of a cluster that is selected again. That waits for no wave.
func (p *planner) reinstate(c fleet.Cluster) {
	if stable := p.Ledger.Stable; stable != 0 {
		if next, _, ok := p.prepare(c, stable, nil); ok {
			p.assign(c.Name, next)
			return
		}
	}
	p.drop(c.Name)
}

// handsOff reports whether someone has told Towline to leave the app on a cluster as it is. The cluster stays a member,
// and is in no wave until that ends.
func (p *planner) handsOff(c fleet.Cluster) bool {
	r := c.App(p.app)
	return c.Suspended() || r != nil && r.State == v1alpha1.AppSkipped
}

// deliverAtOnce serves an app that has no rollout. Its target is stable once it is healthy wherever it is heard of.
func (p *planner) deliverAtOnce() {
	l := p.Ledger
	if l.Rollout.ID != "" {
		l.Rollout, l.Drift, p.Changed = ledger.Rollout{}, 0, true
	}
	if l.Target == 0 {
		return
	}
	healthy, unproven := 0, 0
	for _, c := range p.recipients {
		if p.differs(c) {
			if p.paused() {
				p.unsettled = p.pauseCause()
			} else if next, _, ok := p.prepare(c.Cluster, l.Target, nil); ok {
				p.assign(c.Name, next)
			}
		}
		if l.Stable == l.Target || !c.Fresh {
			continue
		}
		if a := l.Members[c.Name]; a != nil && a.Revision == l.Target && judge(l, c.Cluster).State == v1alpha1.AppHealthy {
			healthy++
		} else {
			unproven++
		}
	}
	if healthy > 0 && unproven == 0 {
		p.stabilize()
	}
}

func (p *planner) paused() bool {
	_, paused := p.in.App.Annotations[v1alpha1.AnnotationPause]
	return paused
}

func (p *planner) pauseCause() condition.Cause {
	return condition.Cause{Reason: "Paused", Message: "the app is paused; go on with: " + suggest("resume", p.in.App)}
}

func (p *planner) event(warning bool, reason, format string, args ...any) {
	r := p.Ledger.Rollout
	p.Events, p.Changed = append(p.Events, Event{
		Warning: warning, Reason: reason, Message: fmt.Sprintf(format, args...),
		Revision: r.Revision, Subject: fmt.Sprintf("Rollout/%s/%d", r.ID, r.Passed),
	}), true
}

func (p *planner) recheckAt(t time.Time) {
	if wait := t.Sub(p.now); wait > 0 && (p.RecheckIn == 0 || wait < p.RecheckIn) {
		p.RecheckIn = wait
	}
}

func fingerprint(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:4])
}
