package rollout

import (
	"cmp"
	"errors"
	"fmt"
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
	l, rejected := p.Ledger, ""
	if err := p.takeCommand(); err != nil {
		rejected = wire.Clip(fmt.Sprintf("annotation %s: %v", v1alpha1.AnnotationCommand, err), wire.MaxTextBytes)
	}
	if l.Command.Sequence == 0 {
		if rejected != "" {
			p.command = &v1alpha1.CommandStatus{Rejected: rejected}
		}
		return
	}
	p.command = &v1alpha1.CommandStatus{
		Sequence: l.Command.Sequence, Verb: l.Command.Verb, Expires: metav1.NewTime(l.Command.Expiry()).Rfc3339Copy(), Rejected: rejected,
	}
	for c := range p.members {
		if l.Commanded.Has(c.Name) {
			p.countOutcome(p.commandOutcome(c))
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
	request, err := command.Parse(annotation, p.now)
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
	// It is recorded even if it chooses none, or it would run on the first cluster that came to match.
	l.Command, l.Commanded = request.Command, chosen
	p.event(false, "CommandAccepted", "%s is ordered on %d clusters", request.Verb, len(chosen))
	return nil
}

// members yields the clusters that have the app and are not leaving.
func (p *planner) members(yield func(fleet.Cluster) bool) {
	visit := func(c fleet.Cluster) bool {
		a := p.Ledger.Members[c.Name]
		return a == nil || a.Leaving() || yield(c)
	}
	for _, c := range p.in.Selected {
		if !visit(c) {
			return
		}
	}
	for _, c := range p.in.Others {
		if !visit(c.Cluster) {
			return
		}
	}
}

func (p *planner) commandOutcome(c fleet.Cluster) v1alpha1.ClusterCommand {
	given, o := p.Ledger.Command, v1alpha1.ClusterCommand{Name: c.Name, State: v1alpha1.CommandPending}
	if r := c.App(p.Ledger.App.String()); r != nil && r.Command.Sequence == given.Sequence {
		o.State, o.Message = r.Command.State, r.Command.Message
	}
	if !c.Fresh && (o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandRunning) {
		o.Message = "the cluster is stale: " + staleness(c).Message
	}
	if o.State == v1alpha1.CommandPending && !p.now.Before(given.Expiry()) {
		o.State = v1alpha1.CommandExpired
	}
	return o
}

func (p *planner) countOutcome(o v1alpha1.ClusterCommand) {
	s := p.command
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
