package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/wire"
)

// roll is how a wave's clusters stand against the rollout's revision.
type roll struct {
	v1alpha1.WaveStatus
	// waiting clusters are fresh and have not been given it.
	waiting []recipient
	// failure is that of the failed cluster whose name sorts first.
	failure v1alpha1.ClusterState
}

// hold is why a rollout is at a wave.
type hold struct {
	phase   v1alpha1.Phase
	message string
	// gate is set if a promotion ends the hold.
	gate string
}

func (p *planner) deliverInWaves() {
	l := p.Ledger
	if l.Target == 0 {
		return
	}
	p.welcome()
	p.restart()
	var at hold
	if l.Rollout.InFlight() {
		at = p.advance()
	}
	if r := l.Rollout; r.Phase == v1alpha1.PhaseCompleted {
		for i, wave := range p.rollCall() {
			p.serve(i, &wave)
		}
	}
	// A spread that has stalled takes in later changes by starting again.
	if r := l.Rollout; l.Target == l.Stable && (!r.InFlight() || r.Phase == v1alpha1.PhaseStalled) {
		if p.spread(); l.Rollout.ID != r.ID {
			at = p.advance()
		}
	}
	p.describe(at)
}

// advance takes the rollout as far as the evidence allows.
func (p *planner) advance() hold {
	r := &p.Ledger.Rollout
	p.enlist()
	if p.verb(v1alpha1.AnnotationAbort) == r.ID {
		p.fail(v1alpha1.FailureRollback, "it was aborted")
		return hold{}
	}
	if p.verb(v1alpha1.AnnotationPromote) == r.ID+"/full" && !r.Full {
		r.Full, r.Trusted = true, true
		p.event(false, "RolloutPromoted", "Revision %d is promoted to every wave", r.Revision)
	}
	for {
		rolls := p.rollCall()
		if why := p.verdict(rolls); why != "" {
			p.fail(p.in.App.Spec.Rollout.OnFailure, why)
			return hold{}
		}
		at := p.step(rolls)
		if at.phase != "" {
			if at.phase != r.Phase {
				r.Phase = at.phase
				p.event(at.phase == v1alpha1.PhaseStalled, "Rollout"+string(at.phase), "Revision %d: %s", r.Revision, at.message)
			}
			return at
		}
		if passed := rolls[r.Passed]; passed.Clusters > 0 {
			p.event(false, "WavePassed", "Revision %d has passed wave %q", r.Revision, passed.Name)
		}
		r.Passed, r.Approved, r.Phase, p.Changed = r.Passed+1, false, v1alpha1.PhasePending, true
		if r.Passed == len(p.waves) {
			r.Phase = v1alpha1.PhaseCompleted
			p.stabilize()
			p.event(false, "RolloutCompleted", "Revision %d has passed every wave", r.Revision)
			return hold{}
		}
	}
}

func (p *planner) verb(annotation string) string { return p.in.App.Annotations[annotation] }

// verdict says why the rollout has failed, if it has. A wave that has passed can still fail it.
func (p *planner) verdict(rolls []roll) string {
	for i, wave := range rolls {
		if allowed := tolerance(p.waves[i].MaxFailures, int(wave.Clusters)); int(wave.Failed) > allowed {
			return fmt.Sprintf("%d of %d clusters in wave %q failed, and it allows %d; %s at layer %s: %s",
				wave.Failed, wave.Clusters, wave.Name, allowed, wave.failure.Name, wave.failure.Layer, wave.failure.Message)
		}
	}
	return ""
}

// step serves the waves that are open, and returns what holds the current one. The zero value lets it pass.
func (p *planner) step(rolls []roll) hold {
	r := &p.Ledger.Rollout
	current := &rolls[r.Passed]
	if p.paused() {
		return hold{phase: v1alpha1.PhasePaused, message: p.pauseCause().Message}
	}
	for i := range rolls {
		if i < r.Passed || i > r.Passed && r.Full {
			p.serve(i, &rolls[i])
		}
	}
	if p.waves[r.Passed].Approval == v1alpha1.ApprovalManual && current.Clusters > 0 && !r.Approved && !r.Trusted {
		gate := r.ID + "/" + current.Name + "/start"
		if p.verb(v1alpha1.AnnotationPromote) != gate {
			return hold{v1alpha1.PhaseAwaitingApproval, fmt.Sprintf("wave %q waits for: %s", current.Name, suggest("promote", p.in.App)), gate}
		}
		r.Approved = true
		p.event(false, "WaveApproved", "Wave %q of revision %d is approved", current.Name, r.Revision)
	}
	opens := p.serve(r.Passed, current)
	return p.assess(rolls, opens)
}

// assess returns what the current wave lacks.
func (p *planner) assess(rolls []roll, opens time.Time) hold {
	r := p.Ledger.Rollout
	w, is := p.waves[r.Passed], rolls[r.Passed]
	held := func(phase v1alpha1.Phase, format string, args ...any) hold {
		return hold{phase: phase, message: fmt.Sprintf("wave %q ", w.Name) + fmt.Sprintf(format, args...)}
	}
	soakGate := r.ID + "/" + w.Name + "/soak"
	proof := is.Healthy + is.Soaking
	switch {
	case !opens.IsZero() && is.Progressing == 0:
		return held(v1alpha1.PhaseAwaitingWindow, "waits for its window, which opens at %s", opens.Format(time.RFC3339))
	case len(is.waiting) > 0 || is.Progressing > 0:
		return held(v1alpha1.PhaseProgressing, "is being updated")
	case is.Soaking > 0 && !r.Trusted && p.verb(v1alpha1.AnnotationPromote) != soakGate:
		at := held(v1alpha1.PhaseSoaking, "is healthy, and must stay so for %s", w.soak)
		at.gate = soakGate
		return at
	case r.Passed == len(rolls)-1 && !r.Spreading && !slices.ContainsFunc(rolls, func(r roll) bool { return r.Healthy+r.Soaking > 0 }):
		return hold{phase: v1alpha1.PhaseStalled, message: "no cluster has proved the revision yet"}
	case r.Full || w.Optional:
	case is.Clusters == 0 && w.Selector != nil && !r.Spreading:
		return held(v1alpha1.PhaseStalled, "is empty: no selected cluster matches %q. Label one, or make the wave optional", w.selector)
	case is.Clusters > 0 && is.Stale == is.Clusters:
		return held(v1alpha1.PhaseStalled, "has no fresh evidence: all of its %d clusters are offline", is.Clusters)
	case is.Clusters > 0 && proof == 0 && (!r.Spreading || is.Failed > 0):
		return held(v1alpha1.PhaseStalled, "has no cluster that is healthy at this revision")
	}
	// An optional wave that sets no limit of its own may be wholly offline.
	if allowed := w.maxOffline(int(is.Clusters)); int(is.Stale) > allowed && !r.Full && (!w.Optional || w.MaxOffline != nil) {
		return held(v1alpha1.PhaseStalled, "has %d of %d clusters offline, and allows %d", is.Stale, is.Clusters, allowed)
	}
	return hold{}
}

// rollCall counts only fresh answers to the orders of this rollout.
func (p *planner) rollCall() []roll {
	r, rolls := p.Ledger.Rollout, make([]roll, len(p.waves))
	for i, w := range p.waves {
		rolls[i].Name = w.Name
	}
	for _, c := range p.recipients {
		i, listed := r.Waves[c.Name]
		if !listed {
			continue
		}
		wave := &rolls[i]
		wave.Clusters++
		switch {
		case !c.Fresh:
			wave.Stale++
		case p.owed(c):
			wave.waiting = append(wave.waiting, c)
		default:
			p.tick(wave, c)
		}
	}
	return rolls
}

// owed reports whether the rollout has yet to give a cluster its order.
func (p *planner) owed(c recipient) bool {
	r, had := p.Ledger.Rollout, p.Ledger.Members[c.Name]
	switch {
	case had == nil || had.Revision != r.Revision:
		return true
	case had.Trial.Rollout != "":
		return had.Trial.Rollout != r.ID
	}
	return r.Spreading && r.InFlight() && p.differs(c)
}

func (p *planner) tick(wave *roll, c recipient) {
	trial, o := p.Ledger.Members[c.Name].Trial, judge(p.Ledger, c.Cluster)
	switch {
	case o.State == v1alpha1.AppHealthy && trial.Soak > 0 && !p.Ledger.Answer(c.Cluster).Soaked:
		wave.Soaking++
	case o.State == v1alpha1.AppHealthy:
		wave.Healthy++
	case o.State == v1alpha1.AppStale:
		wave.Stale++
	case o.State != v1alpha1.AppFailed:
		if trial.Rollout != "" || !p.Ledger.Rollout.InFlight() {
			wave.Progressing++
		}
	case trial.Rollout != "": // any other failure is older than this rollout
		if wave.Failed++; wave.failure.Name == "" || c.Name < wave.failure.Name {
			wave.failure = v1alpha1.ClusterState{Name: c.Name, Outcome: o}
		}
	}
}

// serve gives orders to a wave's waiting clusters, within its limits. If a window holds some, it returns when that opens.
func (p *planner) serve(index int, wave *roll) (opens time.Time) {
	r, w := p.Ledger.Rollout, p.waves[index]
	if len(wave.waiting) == 0 || p.paused() {
		return time.Time{}
	}
	slots := len(wave.waiting)
	if !r.Full {
		slots, opens = size(w.MaxConcurrent, int(wave.Clusters))-int(wave.Progressing), w.opensAt(p.now)
	}
	slices.SortFunc(wave.waiting, func(a, b recipient) int { return strings.Compare(a.Name, b.Name) })
	for ; len(wave.waiting) > 0; wave.waiting = wave.waiting[1:] {
		c := wave.waiting[0]
		next, touches, ok := p.prepare(c.Cluster, r.Revision, nil)
		if !ok {
			if p.withheld[c.Name].State == v1alpha1.AppProgressing {
				wave.Progressing++
			}
			continue
		}
		had := cmp.Or(p.Ledger.Members[c.Name], &ledger.Assignment{})
		// What an earlier rollout left unproven is tried afresh, even if it is the same.
		if touches = touches || had.Trial.Rollout != ""; touches {
			if slots <= 0 || !opens.IsZero() {
				p.recheckAt(opens)
				return opens
			}
			slots--
			next.Sequence, next.Preempt, next.Trial.Timeout = p.sequence, unproved(p.Ledger, c.Cluster), w.timeout
		}
		if r.InFlight() {
			p.putOnTrial(&next, had, w, touches)
		}
		p.assign(c.Name, next)
		p.tick(wave, c)
	}
	return time.Time{}
}

// putOnTrial notes the way back, and the terms on which the cluster must prove the order.
func (p *planner) putOnTrial(next, had *ledger.Assignment, w wave, touches bool) {
	r := p.Ledger.Rollout
	if next.Before = had.Before; next.Before == nil && had.Revision == p.Ledger.Stable && had.Revision != 0 && had.Trial.Rollout == "" {
		next.Before = &had.Inputs
	}
	if touches {
		next.Trial.Rollout = r.ID
		if !r.Trusted {
			next.Trial.Soak = w.soak
		}
	}
}

// describe fills in the rollout's status.
func (p *planner) describe(at hold) {
	r := p.Ledger.Rollout
	if r.ID == "" {
		return
	}
	p.rollout = &v1alpha1.RolloutStatus{ID: r.ID, Revision: r.Revision, Phase: r.Phase, Message: wire.Clip(cmp.Or(r.Failure, at.message), maxFailureBytes), Gate: at.gate}
	if len(r.Waves) == 0 && !r.InFlight() {
		return
	}
	for i, wave := range p.rollCall() {
		switch {
		case wave.Clusters == 0 && p.waves[i].implicit:
			continue
		case i < r.Passed:
			wave.Phase = v1alpha1.PhaseCompleted
		case i == r.Passed || r.Full:
			wave.Phase = r.Phase
		default:
			wave.Phase = v1alpha1.PhasePending
		}
		p.rollout.Waves = append(p.rollout.Waves, wave.WaveStatus)
	}
}
