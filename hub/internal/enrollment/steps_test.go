package enrollment

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/apitest"
)

func TestAReleaseIsAwaitedWhileItCanCome(t *testing.T) {
	for name, test := range map[string]struct {
		edit        func(*fleet.Cluster)
		first, late step
	}{
		"fresh":                    {func(c *fleet.Cluster) { c.Fresh = true }, awaitRelease, awaitRelease},
		"silent":                   {func(*fleet.Cluster) {}, awaitRelease, revoke},
		"detached":                 {func(c *fleet.Cluster) { c.Managed = nil }, revoke, revoke},
		"revoked":                  {func(c *fleet.Cluster) { c.Fleet.Spec.Revoked = true }, revoke, revoke},
		"forgotten":                {func(c *fleet.Cluster) { c.Fleet.Annotations[v1alpha1.AnnotationForget] = "0" }, revoke, revoke},
		"cut short after revoking": {func(c *fleet.Cluster) { c.Fleet.Labels = nil }, uninstall, uninstall},
	} {
		c := fleet.Cluster{Name: "a", Managed: &clusterv1.ManagedCluster{}, Fleet: &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{v1alpha1.LabelEnrollment: "all"},
			Annotations: map[string]string{v1alpha1.AnnotationLeaving: "2020-01-01T00:00:00Z"}, // long before this process
		}}}
		test.edit(&c)
		d, plan, now := departures{patience: time.Minute}, map[string]assignment{"a": {cluster: c}}, time.Now()
		recheckIn := d.schedule(plan, sets.New("a"), now)
		first := plan["a"].step
		d.schedule(plan, sets.New("a"), now.Add(time.Minute))
		if late := plan["a"].step; first != test.first || late != test.late || first != late && recheckIn != time.Minute {
			t.Errorf("%s: steps %d and, after %s, %d; want %d and %d", name, first, recheckIn, late, test.first, test.late)
		}
	}
}

func (h *hub) awaitLeaving(cluster string, want bool) {
	h.Helper()
	apitest.Eventually(h, func() error {
		fc := h.fleetCluster(cluster)
		h.must(h.get(fc))
		if metav1.HasAnnotation(fc.ObjectMeta, v1alpha1.AnnotationLeaving) != want {
			return fmt.Errorf("%s has the annotations %v", cluster, fc.Annotations)
		}
		return nil
	})
}

func TestLeavingWaitsForTheReleaseAndCanBeUndone(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.stop()
	h.patience = time.Hour
	h.start()
	h.enrol("all", 2, "a", "b", "c")
	h.awaitOwner("all", "a", "b", "c")
	agent := h.addonUID("c")
	h.decide("all", "a")
	h.awaitLeaving("b", true)
	h.awaitLeaving("c", true)
	h.awaitStatus("all", brief{Enrolled: 1, Reason: "NoneFresh"}) // not held: the budget is charged once

	h.stop()
	h.start()
	fc := h.fleetCluster("b")
	h.must(h.get(fc))
	condition.Set(&fc.Status.Conditions, 0, v1alpha1.ConditionReleased, metav1.ConditionTrue, condition.Cause{Reason: "Released"})
	h.must(h.client.Status().Update(h.Context(), fc))
	h.awaitOwner("", "b")
	h.awaitOwner("all", "c")

	h.decide("all", "a", "b", "c")
	h.awaitLeaving("b", false)
	h.awaitLeaving("c", false)
	h.awaitOwner("all", "b", "c")
	if h.addonUID("c") != agent {
		t.Error("the agent was installed again")
	}
}

func TestRestoredEnrollmentLetsNobodyLeaveUnasked(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.enrol("all", 10, "a", "b", "c")
	e := h.awaitStatus("all", brief{Enrolled: 3, Reason: "NoneFresh"})
	if !metav1.HasLabel(e.ObjectMeta, v1alpha1.LabelBackup) {
		t.Errorf("a backup would skip it: %v", e.Labels)
	}
	h.stop()
	h.patch(h.enrollment("all"), `{"metadata":{"finalizers":null}}`)
	h.delete(h.enrollment("all"))
	h.decide("all", "a", "b")
	e.UID, e.ResourceVersion = "", ""
	h.create(e)
	h.start()

	e = h.awaitStatus("all", brief{Enrolled: 3, Held: 1, Reason: "HubRestored"})
	h.annotate(e, v1alpha1.AnnotationApproveRemoval, e.Status.HeldRemoval.ID)
	h.awaitOwner("", "c")
	h.decide("all", "a")
	h.awaitOwner("", "b")
}
