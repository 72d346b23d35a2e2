package canary

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

// Record is how a change stands, as its FleetEnrollment keeps it.
type Record struct {
	// State is stored as JSON in Annotation, since backups drop status.
	Annotation string
	State      any
	// Condition is True if the change is Done. With no Cause it is removed, and so is the annotation.
	Condition string
	Done      bool
	Cause     condition.Cause
}

// Write stores what has changed, the state first. It fails with a conflict if the enrollment is outdated.
func (r Record) Write(ctx context.Context, c client.Client, enrollment *v1alpha1.FleetEnrollment) error {
	text, err := json.Marshal(r.State)
	if err != nil {
		return err
	}
	locked := func() client.Patch {
		return client.MergeFromWithOptions(enrollment.DeepCopy(), client.MergeFromWithOptimisticLock{})
	}
	patch, was := locked(), enrollment.Annotations[r.Annotation]
	if r.Cause.Reason == "" {
		delete(enrollment.Annotations, r.Annotation)
	} else {
		metav1.SetMetaDataAnnotation(&enrollment.ObjectMeta, r.Annotation, string(text))
	}
	if enrollment.Annotations[r.Annotation] != was {
		if err := c.Patch(ctx, enrollment, patch); err != nil {
			return err
		}
	}

	patch, before := locked(), slices.Clone(enrollment.Status.Conditions)
	switch conditions := &enrollment.Status.Conditions; {
	case r.Cause.Reason == "":
		meta.RemoveStatusCondition(conditions, r.Condition)
	case r.Done:
		condition.Set(conditions, enrollment.Generation, r.Condition, metav1.ConditionTrue, r.Cause)
	default:
		condition.Set(conditions, enrollment.Generation, r.Condition, metav1.ConditionFalse, r.Cause)
	}
	if equality.Semantic.DeepEqual(before, enrollment.Status.Conditions) {
		return nil
	}
	return c.Status().Patch(ctx, enrollment, patch)
}
