package steer

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

// Removal is a held set, with why it is held and what follows if it is approved.
type Removal struct {
	v1alpha1.HeldRemoval
	Why, Effect string
}

// Held returns the removal that an app, an enrollment or a ledger holds, or nil.
func Held(object metav1.Object) *Removal {
	switch o := object.(type) {
	case *v1alpha1.FleetApplication:
		return heldByStatus(o.Status.HeldRemoval, o.Status.Conditions, DescribePolicy(o))
	case *v1alpha1.FleetEnrollment:
		return heldByStatus(o.Status.HeldRemoval, o.Status.Conditions, "they lose the agent, and their workloads keep running")
	case *v1alpha1.FleetRollout:
		if held := o.Spec.HeldRemoval; held != nil {
			return &Removal{held.HeldRemoval, held.Message, "the Applications are deleted, and so are the workloads of those that had Argo CD's resources finalizer"}
		}
	}
	return nil
}

func heldByStatus(held *v1alpha1.HeldRemoval, conditions []metav1.Condition, effect string) *Removal {
	if held == nil {
		return nil
	}
	removal := &Removal{HeldRemoval: *held, Effect: effect}
	if cause := meta.FindStatusCondition(conditions, v1alpha1.ConditionRemovalHeld); cause != nil {
		removal.Why = cause.Reason + ": " + cause.Message
	}
	return removal
}

// DescribePolicy says what becomes of an app on a cluster that leaves.
func DescribePolicy(app *v1alpha1.FleetApplication) string {
	if app.Spec.Removal.Policy == v1alpha1.RemovalOrphan {
		return "policy Orphan deletes the Application and leaves its workloads running"
	}
	return "policy Delete deletes the Application and its workloads"
}
