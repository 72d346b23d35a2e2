package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// maxRehearsed is room for several trips through the longest list of waves.
const maxRehearsed = 200

// Forecast is where an app ends if every gate is opened, and every fresh cluster turns healthy on what it is given.
type Forecast struct {
	// Fates has the clusters that would be given something else, and the selected ones that cannot be.
	Fates map[string]Fate
	// Blocked is why the rollout would not end by itself.
	Blocked string
	// Unresolved names a source that keeps its pin, or has none.
	Unresolved string
}

// Fate is what would become of an app on one cluster.
type Fate struct {
	// Before and After are digests. Before is empty if the cluster does not have the app.
	Before, After string
	// Render returns those two Applications. A fleet's would not all fit in memory.
	Render func() (before, after *towlinev1.Apply)
	// Wave is empty if the order would go through none, or through one that has passed.
	Wave string
	// Ordered is false if the order would be held back, until the cluster is fresh or the block is lifted.
	Ordered, Fresh bool
	Refusal        v1alpha1.Outcome
}

// Foresee plays Next against agents that never fail, until it has nothing more to do. It changes nothing that it is given.
func Foresee(ctx context.Context, in Input, now time.Time) (Forecast, error) {
	before := cmp.Or(in.Ledger, &ledger.Ledger{})
	if err := in.openGates(); err != nil {
		return Forecast{}, err
	}
	in.Selected, in.Others = slices.Clone(in.Selected), slices.Clone(in.Others)
	in.Removal.RecheckIn = 0
	waves := map[string]int{}
	for range maxRehearsed {
		if err := ctx.Err(); err != nil {
			return Forecast{}, err
		}
		plan := Next(in, now)
		if plan.invalid.Reason != "" {
			return Forecast{}, errors.New(plan.invalid.Message)
		}
		noteWaves(waves, before, cmp.Or(in.Ledger, before), plan.Ledger)
		if answered := in.follow(plan.Ledger); !answered && !plan.Changed && plan.RecheckIn == 0 {
			return conclude(ctx, in, plan, before, waves)
		}
		now = now.Add(plan.RecheckIn)
	}
	return Forecast{}, errors.New("the rollout does not come to an end")
}

// openGates takes out of the waves whatever only delays them, so that each takes one pass.
func (in *Input) openGates() error {
	in.App = in.App.DeepCopy()
	spec := in.App.Spec.Rollout
	if spec == nil {
		return nil
	}
	if _, err := compileWaves(spec); err != nil {
		return err
	}
	written := specID(spec)
	for i := range spec.Waves {
		w := &spec.Waves[i]
		w.MaxConcurrent, w.Windows, w.Approval = nil, nil, ""
	}
	if in.Ledger != nil {
		in.Ledger = in.Ledger.Clone()
		if r := &in.Ledger.Rollout; r.Spec == written {
			r.Spec = specID(spec)
		} else {
			r.Spec = ""
		}
	}
	return nil
}

// noteWaves records the wave in which each new order was given.
func noteWaves(waves map[string]int, first, before, after *ledger.Ledger) {
	for name, a := range after.Members {
		if had := before.Members[name]; had != nil && had.Sequence == a.Sequence {
			continue
		}
		// Only a wave gives an order a timeout.
		if i, listed := waveAhead(first, after, name); listed && a.Trial.Timeout != 0 {
			waves[name] = i
		} else {
			delete(waves, name)
		}
	}
}

// waveAhead returns a cluster's wave, unless that had passed before the forecast: a latecomer meets no gate.
func waveAhead(first, l *ledger.Ledger, cluster string) (int, bool) {
	i, listed := l.Rollout.Waves[cluster]
	return i, listed && (l.Rollout.ID != first.Rollout.ID || i >= first.Rollout.Passed)
}

// follow makes the input of the next pass, and reports whether any agent had something new to say.
func (in *Input) follow(l *ledger.Ledger) (answered bool) {
	in.Ledger, in.Removal.Leave = l, nil
	in.Others = slices.DeleteFunc(in.Others, func(c Other) bool { return l.Members[c.Name] == nil })
	for i := range in.Selected {
		answered = succeed(l, &in.Selected[i]) || answered
	}
	for i := range in.Others {
		answered = succeed(l, &in.Others[i].Cluster) || answered
	}
	return answered
}

// succeed has a cluster prove its standing order. A failure that it has really reported stands.
func succeed(l *ledger.Ledger, c *fleet.Cluster) bool {
	a := l.Members[c.Name]
	if a == nil || a.Leaving() || !c.Fresh {
		return false
	}
	switch o := judge(l, *c); o.State {
	case v1alpha1.AppProgressing, v1alpha1.AppWaiting:
	case v1alpha1.AppHealthy:
		if a.Trial.Soak == 0 || l.Answer(*c).Soaked {
			return false
		}
	default:
		return false
	}
	object := *c.Fleet
	object.Status.Apps = []v1alpha1.AppStatus{{
		Name: l.App.String(), Epoch: l.EpochOf(a), Sequence: a.Sequence, Soaked: true, Outcome: v1alpha1.Outcome{State: v1alpha1.AppHealthy},
	}}
	c.Fleet = &object
	return true
}

// conclude compares the last plan with the first ledger, and asks the planner what it still owes.
func conclude(ctx context.Context, in Input, last Plan, before *ledger.Ledger, waves map[string]int) (Forecast, error) {
	f := Forecast{Fates: map[string]Fate{}, Unresolved: last.unresolved, Blocked: cmp.Or(last.rejection(in.App).Message, last.moving().Message)}
	p := planner{in: in, Plan: last, app: last.Ledger.App.String()}
	if spec := in.App.Spec.Rollout; spec != nil {
		p.waves, _ = compileWaves(spec) // they have compiled before
	}
	if p.muster(); p.paused() {
		if f.Blocked = p.pauseCause().Message; last.unsettled.Reason == reasonQueued {
			f.Blocked += "; " + last.unsettled.Message
		}
	}
	l := p.Ledger
	for _, c := range in.Selected {
		if o := outcome(last, c); o.State == v1alpha1.AppSkipped {
			f.Fates[c.Name] = Fate{Refusal: o}
		}
	}
	for _, c := range p.recipients {
		if err := ctx.Err(); err != nil {
			return Forecast{}, err
		}
		had, gets := before.Members[c.Name], l.Members[c.Name]
		fate := Fate{Before: applied(before, c.Name, had).GetDigest(), After: applied(l, c.Name, gets).GetDigest(), Ordered: true, Fresh: c.Fresh}
		fate.Render = func() (_, _ *towlinev1.Apply) { return applied(before, c.Name, had), applied(l, c.Name, gets) }
		wave, listed := waves[c.Name]
		// What happens by itself, such as a new cluster's getting the stable revision, comes before what is owed after that.
		if fate.Before == fate.After && l.Target != 0 && p.differs(c) {
			if next, touches, _ := p.prepare(c.Cluster, l.Target, nil); touches {
				gets, fate.After, fate.Ordered = &next, applied(l, c.Name, &next).GetDigest(), false
				wave, listed = waveAhead(before, l, c.Name)
			} else if fate.Refusal = p.withheld[c.Name]; fate.Refusal.State != "" {
				listed = false
			}
		}
		if listed && wave < len(p.waves) {
			fate.Wave = p.waves[wave].Name
		}
		if fate.Refusal.State != "" || fate.Before != fate.After {
			f.Fates[c.Name] = fate
		}
	}
	return f, nil
}

// applied returns the Application that an assignment stands for, or nil.
func applied(l *ledger.Ledger, cluster string, a *ledger.Assignment) *towlinev1.Apply {
	if a == nil || a.Leaving() {
		return nil
	}
	apply, _ := l.Revision(a.Revision).Render(cluster, a.Inputs) // it was assigned only because it rendered
	return apply
}
