package enrollment

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

// status describes an enrollment after a plan was carried out. failures holds the clusters for which it was not.
func (e *enrollment) status(plan map[string]assignment, failures map[string]error) v1alpha1.FleetEnrollmentStatus {
	s := v1alpha1.FleetEnrollmentStatus{
		ObservedGeneration: e.Generation,
		HeldRemoval:        e.settled.Held,
		Conditions:         e.Status.DeepCopy().Conditions,
	}
	for name, a := range plan {
		if a.owner == e.Name && failures[name] == nil {
			s.Enrolled++
			if a.cluster.Fresh {
				s.Fresh++
			}
		}
	}
	for _, c := range e.settled.Selected {
		if owner := plan[c.Name].owner; owner != "" && owner != e.Name {
			s.Overlapping++
		}
	}

	stalled, held, retrying := cmp.Or(e.damage, e.settled.Fault), e.held(), e.retrying(plan, failures)
	condition.Flag(&s.Conditions, e.Generation, v1alpha1.ConditionStalled, stalled, "NotStalled")
	condition.Flag(&s.Conditions, e.Generation, v1alpha1.ConditionRemovalHeld, held, "NothingHeld")
	condition.Flag(&s.Conditions, e.Generation, v1alpha1.ConditionReconciling, cmp.Or(retrying, e.releasing(plan)), "Settled")
	ready, cause := readiness(s, cmp.Or(stalled, held, retrying))
	condition.Set(&s.Conditions, e.Generation, v1alpha1.ConditionReady, ready, cause)
	return s
}

func readiness(s v1alpha1.FleetEnrollmentStatus, problem condition.Cause) (metav1.ConditionStatus, condition.Cause) {
	switch {
	case problem.Reason != "":
		return metav1.ConditionFalse, problem
	case s.Enrolled > 0 && s.Fresh == 0:
		return metav1.ConditionUnknown, condition.Cause{Reason: "NoneFresh", Message: fmt.Sprintf(
			"none of %d enrolled clusters is fresh; if this lasts, see why with: towline get clusters", s.Enrolled)}
	}
	return metav1.ConditionTrue, condition.Cause{Reason: "Enrolled", Message: fmt.Sprintf("%d of %d enrolled clusters are fresh", s.Fresh, s.Enrolled)}
}

func (e *enrollment) held() condition.Cause {
	cause := e.settled.HeldCause
	if e.settled.Held != nil {
		cause.Message += fmt.Sprintf(". Approve with: kubectl annotate --overwrite -n %s fleetenrollment %s %s=%s",
			e.Namespace, e.Name, v1alpha1.AnnotationApproveRemoval, e.settled.Held.ID)
	}
	return cause
}

// retrying names the first failure by cluster name, so that the same failures give the same status.
func (e *enrollment) retrying(plan map[string]assignment, failures map[string]error) condition.Cause {
	count, first := 0, ""
	for name := range failures {
		if a := plan[name]; cmp.Or(a.owner, a.cluster.Enrollment()) == e.Name {
			count++
			first = min(cmp.Or(first, name), name)
		}
	}
	if count == 0 {
		return condition.Cause{}
	}
	return condition.Cause{Reason: "Retrying", Message: fmt.Sprintf("retrying %d clusters, such as %s: %v", count, first, failures[first])}
}

// releasing names the first cluster that is waited for.
func (e *enrollment) releasing(plan map[string]assignment) condition.Cause {
	count, first := 0, ""
	for _, c := range e.members {
		if step := plan[c.Name].step; step == stopWriting || step == awaitRelease {
			count++
			first = min(cmp.Or(first, c.Name), c.Name)
		}
	}
	if count == 0 {
		return condition.Cause{}
	}
	return condition.Cause{Reason: "Releasing", Message: fmt.Sprintf(
		"waiting for %d leaving clusters to release their Applications; see one with: towline get cluster %s", count, first)}
}
