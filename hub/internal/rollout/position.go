package rollout

import (
	"cmp"
	"fmt"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
)

// Position is where one cluster is in a plan.
type Position struct {
	v1alpha1.Outcome
	// Withheld is true if the outcome is the hub's own reason for not sending the newest spec or commit.
	Withheld bool
	// Hold is why the rollout keeps the newest spec or commit from the cluster.
	Hold condition.Cause
}

// Position places a cluster that is selected or a member. The app must be of the generation that was planned.
func (p Plan) Position(app *v1alpha1.FleetApplication, c fleet.Cluster) Position {
	_, withheld := p.withheld[c.Name]
	at := Position{Outcome: outcome(p, c), Withheld: withheld}
	refuse := func(state v1alpha1.AppState, layer v1alpha1.Layer, why string) Position {
		return Position{Outcome: v1alpha1.Outcome{State: state, Layer: layer, Message: why}, Withheld: true}
	}
	switch {
	case at.State == v1alpha1.AppStale || at.State == v1alpha1.AppSkipped || at.State == v1alpha1.AppAhead:
		return at
	case p.invalid.Reason == reasonInvalidTemplate:
		return refuse(v1alpha1.AppFailed, v1alpha1.LayerTemplate, p.invalid.Message)
	case p.invalid.Reason != "":
		at.Hold = p.invalid
		return at
	case withheld:
		return at
	case p.Resolving():
		return refuse(v1alpha1.AppProgressing, v1alpha1.LayerRepository, resolving.Message)
	}
	if at.Hold = p.holdOn(app, c, at.State); at.Hold.Reason == "" {
		if source, found := p.lostSource(c); found.Err != nil {
			return refuse(v1alpha1.AppFailed, found.Layer, fmt.Sprintf("cannot resolve %s: %v; the cluster keeps the pin that it has", source, found.Err))
		}
	}
	return at
}

func (p Plan) holdOn(app *v1alpha1.FleetApplication, c fleet.Cluster, state v1alpha1.AppState) condition.Cause {
	l, planner := p.Ledger, planner{Plan: p, in: Input{App: app}}
	current := !planner.differs(recipient{Cluster: c, tainted: !c.Reachable()})
	index, listed := l.Rollout.Waves[c.Name]
	switch rejection := p.rejection(app); {
	case rejection.Reason != "" && (!current || l.Source != l.Target):
		return rejection
	case current && state == v1alpha1.AppHealthy && p.unsettled.Reason == reasonQueued:
		return p.unsettled
	case current:
		return condition.Cause{}
	case planner.paused():
		return planner.pauseCause()
	case !listed || app.Spec.Rollout == nil:
		return cmp.Or(p.moving(), condition.Cause{Reason: "Progressing", Message: "the cluster waits for its turn"})
	}
	name := remainingWave
	if waves := app.Spec.Rollout.Waves; index < len(waves) {
		name = waves[index].Name
	}
	hold := p.moving()
	if index < l.Rollout.Passed {
		hold = cmp.Or(p.unsettled, condition.Cause{Reason: "Progressing", Message: "that has passed, and serves the cluster once its window and maxConcurrent allow"})
	}
	return condition.Cause{Reason: cmp.Or(hold.Reason, "Progressing"), Message: fmt.Sprintf("the cluster is in wave %q; %s", name, hold.Message)}
}

// lostSource returns a source of the cluster's own whose last look-up failed, if it has one.
func (p Plan) lostSource(c fleet.Cluster) (lost render.Source, why Resolution) {
	source := p.Ledger.Revision(p.Ledger.Source)
	if len(p.failed) == 0 || source == nil {
		return lost, why
	}
	// With no pins, rendering asks about each source in turn.
	renderPinning(&ledger.Revision{Content: source.Content}, c.Name, inputs(source, c), func(s render.Source) Resolution {
		if found, failed := p.failed[s]; failed {
			lost, why = s, found
		}
		return Resolution{Pin: source.PinOf(s)}
	})
	return lost, why
}
