package rollout

import (
	"cmp"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
)

// outcomesShown is the bound on status.command.clusters.
const outcomesShown = 50

var worstOutcomeFirst = []v1alpha1.CommandState{
	v1alpha1.CommandFailed, v1alpha1.CommandRefused, v1alpha1.CommandExpired, v1alpha1.CommandPending, v1alpha1.CommandRunning, v1alpha1.CommandSucceeded,
}

// relay records the operator's newest command, with the clusters that it chooses now, and sums up their answers.
func (p *planner) relay() {
	l, rejected := p.Ledger, command.Rejection(p.takeCommand())
	if l.Rejected != rejected {
		l.Rejected, p.Changed = rejected, true
	}
	if l.Command.Sequence == 0 {
		if rejected != "" {
			p.command = &v1alpha1.CommandStatus{Rejected: rejected}
		}
		return
	}
	p.excuseLeavers()
	s := l.Excused.DeepCopy()
	s.Sequence, s.Verb, s.Expires, s.Rejected = l.Command.Sequence, l.Command.Verb, metav1.NewTime(l.Command.Expiry()).Rfc3339Copy(), rejected
	p.command = s
	for c := range p.members {
		if l.Commanded.Has(c.Name) {
			countOutcome(s, p.commandOutcome(c))
		}
	}
	if p.command.Pending > 0 {
		p.recheckAt(l.Command.Expiry())
	}
}

func (p *planner) takeCommand() error {
	l, annotation := p.Ledger, p.verb(v1alpha1.AnnotationCommand)
	if annotation == "" {
		return nil
	}
	request, err := command.Parse(annotation, l.Rejected, p.now)
	switch {
	case err != nil:
		return err
	case request.Application != "":
		return errors.New("application is for a command on a FleetCluster")
	case request.Command == l.Command:
		return nil
	case request.Sequence <= l.Command.Sequence:
		return errors.New("it was not issued after the last command")
	}
	chosen := sets.New[string]()
	for c := range p.members {
		if c.Managed != nil && request.Chooses(c.Name, c.Managed.Labels) {
			chosen.Insert(c.Name)
		}
	}
	for _, c := range p.in.Others {
		if !c.Bound {
			chosen.Delete(c.Name) // a team can hold a removal for ever, but has no say there any more
		}
	}
	if missing := slices.IndexFunc(request.Clusters, func(name string) bool { return l.Members[name] == nil }); missing >= 0 && len(chosen) > 0 {
		p.event(true, "CommandIncomplete", "Cluster %.63q does not have the app, and is left out of the command", request.Clusters[missing])
	}
	var refused v1alpha1.CommandStatus
	for name := range chosen {
		if why := p.forbidden(name); why != "" {
			chosen.Delete(name)
			countOutcome(&refused, v1alpha1.ClusterCommand{Name: name, State: v1alpha1.CommandRefused, Message: why})
		}
	}
	// It is recorded even if it chooses none, or it would run on the first cluster that came to match.
	l.Command, l.Commanded, l.Excused = request.Command, chosen, refused
	p.event(false, "CommandAccepted", "%s is ordered on %d clusters", request.Verb, len(chosen))
	return nil
}

// forbidden says why the app could not now give a member what it has, and so may not command it either.
func (p *planner) forbidden(cluster string) string {
	order, err := p.Ledger.Order(cluster)
	if err != nil {
		return err.Error()
	}
	problem := p.in.Permit(cluster, order.GetApply())
	return cmp.Or(problem.Message, string(problem.State))
}

// excuseLeavers records the last word on each chosen cluster that no longer has the app, or it would drop out of the counts.
func (p *planner) excuseLeavers() {
	l, gone := p.Ledger, sets.New[string]()
	for c := range p.observed {
		if l.Commanded.Has(c.Name) && !p.stays(c) {
			if gone.Insert(c.Name); len(gone) == 1 {
				l.Excused = *l.Excused.DeepCopy()
			}
			countOutcome(&l.Excused, p.lastOutcome(c))
		}
	}
	if len(gone) > 0 {
		l.Commanded, p.Changed = l.Commanded.Difference(gone), true
	}
}

// lastOutcome also asks the app's status, since a cluster's answer may go when the app does.
func (p *planner) lastOutcome(c fleet.Cluster) v1alpha1.ClusterCommand {
	o := p.commandOutcome(c)
	unanswered := o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandExpired
	if was := p.in.App.Status.Command; unanswered && was != nil && was.Sequence == p.Ledger.Command.Sequence {
		if i := slices.IndexFunc(was.Clusters, func(listed v1alpha1.ClusterCommand) bool { return listed.Name == c.Name }); i >= 0 {
			o = was.Clusters[i]
		} else if int(was.Failed+was.Pending+was.Running) <= len(was.Clusters) { // only successes are not listed
			o.State, o.Message = v1alpha1.CommandSucceeded, ""
		}
	}
	if o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandRunning {
		how := "left the app"
		if c.Autonomous() {
			how = "became autonomous"
		}
		o.State, o.Message = v1alpha1.CommandFailed, "the cluster "+how+" before the command was seen to end"
	}
	return o
}

// observed yields the selected clusters and the others.
func (p *planner) observed(yield func(fleet.Cluster) bool) {
	for _, c := range p.in.Selected {
		if !yield(c) {
			return
		}
	}
	for _, c := range p.in.Others {
		if !yield(c.Cluster) {
			return
		}
	}
}

// members yields the clusters that have the app and are not leaving.
func (p *planner) members(yield func(fleet.Cluster) bool) {
	p.observed(func(c fleet.Cluster) bool { return !p.stays(c) || yield(c) })
}

func (p *planner) stays(c fleet.Cluster) bool {
	a := p.Ledger.Members[c.Name]
	return a != nil && !a.Leaving()
}

func (p *planner) commandOutcome(c fleet.Cluster) v1alpha1.ClusterCommand {
	given, o := p.Ledger.Command, v1alpha1.ClusterCommand{Name: c.Name, State: v1alpha1.CommandPending}
	if r := c.App(p.Ledger.App.String()); r != nil && r.Command.Sequence == given.Sequence {
		o.State, o.Message = r.Command.State, r.Command.Message
	}
	if !c.Fresh && (o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandRunning) {
		o.Message = "the cluster is stale: " + Staleness(c).Message
	}
	if o.State == v1alpha1.CommandPending && !p.now.Before(given.Expiry()) {
		o.State = v1alpha1.CommandExpired
	}
	return o
}

func countOutcome(s *v1alpha1.CommandStatus, o v1alpha1.ClusterCommand) {
	switch o.State {
	case v1alpha1.CommandPending:
		s.Pending++
	case v1alpha1.CommandRunning:
		s.Running++
	case v1alpha1.CommandSucceeded:
		s.Succeeded++
	default:
		s.Failed++
	}
	i, _ := slices.BinarySearchFunc(s.Clusters, o, func(a, b v1alpha1.ClusterCommand) int {
		return cmp.Or(slices.Index(worstOutcomeFirst, a.State)-slices.Index(worstOutcomeFirst, b.State), cmp.Compare(a.Name, b.Name))
	})
	if i < outcomesShown {
		o.Message = wire.Clip(o.Message, wire.MaxTextBytes)
		s.Clusters = slices.Insert(s.Clusters, i, o)
		s.Clusters = s.Clusters[:min(len(s.Clusters), outcomesShown)]
	}
}
