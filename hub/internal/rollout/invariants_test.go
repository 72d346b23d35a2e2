package rollout

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
)

// checkedPass plans once, and holds the result against what the clusters really are. It shares no code with the planner.
func (s *simulation) checkedPass() error {
	before := cmp.Or(s.ledger, &ledger.Ledger{})
	s.plan(s)
	if *onlySeed >= 0 {
		s.t.Logf("%v %+v", s.events, s.ledger.Rollout)
		s.events = nil
	}
	err := errors.Join(s.checkOrders(before), s.checkSummary())
	// A pass that ends a spread may begin the next, whose waves say nothing about the last.
	if r := s.ledger.Rollout; r.ID == before.Rollout.ID || r.InFlight() {
		for i := range s.app.Spec.Rollout.Waves {
			err = errors.Join(err, s.checkWave(before, i))
		}
	}
	return err
}

// checkOrders: no cluster is ahead of its wave, goes backwards, or keeps what was taken back.
func (s *simulation) checkOrders(before *ledger.Ledger) error {
	l := s.ledger
	r := l.Rollout
	for name, a := range l.Members {
		had := cmp.Or(before.Members[name], &ledger.Assignment{})
		wave, listed := r.Waves[name]
		relabelled := had.Revision == a.Revision && !had.Inputs.Equal(a.Inputs)
		unproven := a.Revision != l.Stable && a.Revision != before.Stable || relabelled && r.InFlight() && r.ID == before.Rollout.ID
		switch {
		case a.Sequence < had.Sequence:
			return fmt.Errorf("%s went back from order %d to %d", name, had.Sequence, a.Sequence)
		case r.Phase == v1alpha1.PhaseRolledBack && a.Revision > l.Stable:
			return fmt.Errorf("%s keeps revision %d, which was taken back", name, a.Revision)
		case a.Sequence == had.Sequence || !unproven:
		case !listed || wave > r.Passed || a.Revision != r.Revision:
			return fmt.Errorf("%s was given revision %d out of turn", name, a.Revision)
		case !s.clusters[name].Fresh:
			return fmt.Errorf("%s was given unproven revision %d while offline", name, a.Revision)
		}
	}
	return nil
}

// evidence is what a wave's clusters have really said.
type evidence struct {
	size, offline, given, busy, unproven, proved, failed int
}

func (s *simulation) evidence(before *ledger.Ledger, index int) (e evidence) {
	r, spec := s.ledger.Rollout, s.app.Spec.Rollout.Waves[index]
	for name, wave := range r.Waves {
		if wave != index {
			continue
		}
		e.size++
		a, had, report := s.ledger.Members[name], cmp.Or(before.Members[name], &ledger.Assignment{}), s.clusters[name].App("shop/orders")
		tried := had.Trial.Rollout == r.ID || a != nil && a.Trial.Rollout == r.ID
		switch {
		case !s.clusters[name].Fresh:
			e.offline++
		case a == nil || a.Revision != r.Revision:
			e.unproven++
		case report == nil || report.Sequence != a.Sequence || report.State == v1alpha1.AppProgressing:
			if tried {
				e.busy++
			}
			if tried && a.Sequence != had.Sequence {
				e.given++
			}
		case report.State == v1alpha1.AppFailed:
			if tried {
				e.failed++
			}
		case tried && spec.Soak != nil && !report.Soaked:
			e.unproven++
		default:
			e.proved++
		}
	}
	return e
}

// checkWave: no limit is exceeded, and a wave passes only on fresh evidence about this revision.
func (s *simulation) checkWave(before *ledger.Ledger, index int) error {
	r, spec, e := s.ledger.Rollout, s.app.Spec.Rollout.Waves[index], s.evidence(before, index)
	limit := func(amount *intstr.IntOrString, otherwise string, up bool) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(amount, new(intstr.Parse(otherwise))), e.size, up)
		return n
	}
	same := r.ID == before.Rollout.ID
	reached, passed := !same || before.Rollout.Passed < index || before.Rollout.Passed == index && !before.Rollout.Approved, index < r.Passed && (!same || index >= before.Rollout.Passed)
	problem := ""
	switch {
	case r.Phase == v1alpha1.PhaseRolledBack: // which no limit holds up
	case e.given > 0 && e.busy > limit(spec.MaxConcurrent, "100%", true):
		problem = "exceeds maxConcurrent"
	case e.given > 0 && reached && spec.Approval == v1alpha1.ApprovalManual && s.app.Annotations[v1alpha1.AnnotationPromote] != r.ID+"/"+spec.Name+"/start":
		problem = "started without approval"
	case r.InFlight() && e.failed > limit(spec.MaxFailures, "0", false):
		problem = "goes on past maxFailures"
	case !passed:
	case e.busy+e.unproven > 0:
		problem = "passed before every fresh cluster had answered"
	case e.offline > limit(spec.MaxOffline, "50%", false):
		problem = "passed with more than maxOffline"
	case e.proved == 0 && !r.Spreading && (spec.Selector != nil || e.size > 0):
		problem = "passed with no fresh success"
	}
	if problem != "" {
		return fmt.Errorf("wave %s %s: %+v", spec.Name, problem, e)
	}
	return nil
}

func (s *simulation) checkSummary() error {
	sum, offline := s.app.Status.Summary, int32(0)
	for _, c := range s.clusters {
		if !c.Fresh {
			offline++
		}
	}
	if sum.Healthy+sum.Progressing+sum.Failed+sum.Stale+sum.Skipped != sum.Selected || sum.Stale != offline {
		return fmt.Errorf("the summary is %+v with %d offline", sum, offline)
	}
	return nil
}
