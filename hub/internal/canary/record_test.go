package canary

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

func TestARecordIsWrittenOnceAndCanBeRemoved(t *testing.T) {
	c := hubtest.Client(t, server.Config)
	e := &v1alpha1.FleetEnrollment{
		ObjectMeta: metav1.ObjectMeta{Namespace: hubtest.Namespace(t, c), Name: "all"},
		Spec:       v1alpha1.FleetEnrollmentSpec{PlacementRef: v1alpha1.PlacementRef{Name: "all"}},
	}
	hubtest.Must(t, c.Create(t.Context(), e))
	outdated := e.DeepCopy()
	r := Record{Annotation: v1alpha1.AnnotationSettingsTrial, Condition: v1alpha1.ConditionSettingsUpToDate}

	for _, step := range []struct {
		state      int
		done       bool
		reason     string
		annotation string
		status     metav1.ConditionStatus
		writes     bool
	}{
		{1, false, "Soaking", "1", metav1.ConditionFalse, true},
		{1, false, "Soaking", "1", metav1.ConditionFalse, false},
		{2, true, "RolledOut", "2", metav1.ConditionTrue, true},
		{2, false, "", "", "", true},
		{2, false, "", "", "", false},
	} {
		r.State, r.Done, r.Cause = step.state, step.done, condition.Cause{Reason: step.reason}
		hubtest.Must(t, r.Write(t.Context(), c, e.DeepCopy()))
		stored := &v1alpha1.FleetEnrollment{}
		hubtest.Must(t, c.Get(t.Context(), client.ObjectKeyFromObject(e), stored))
		var status metav1.ConditionStatus
		if found := meta.FindStatusCondition(stored.Status.Conditions, r.Condition); found != nil {
			status = found.Status
		}
		wrote := stored.ResourceVersion != e.ResourceVersion
		if e = stored; e.Annotations[r.Annotation] != step.annotation || status != step.status || wrote != step.writes {
			t.Errorf("%+v: annotations %v, condition %q, wrote %t", step, e.Annotations, status, wrote)
		}
	}

	r.Cause.Reason = "Soaking"
	if err := r.Write(t.Context(), c, outdated); !apierrors.IsConflict(err) {
		t.Errorf("a write from an outdated enrollment: %v, want a conflict", err)
	}
}
