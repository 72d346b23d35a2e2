package enrollment

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

func TestClustersJoinAndLeave(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.enrol("all", 10, "a", "b", "c")
	h.awaitOwner("all", "a", "b", "c")
	fc, agent := h.fleetCluster("a"), h.addon("a")
	h.must(h.get(fc))
	h.must(h.get(agent))
	if _, ok := fc.Labels[v1alpha1.LabelBackup]; !ok || len(fc.OwnerReferences)+len(agent.OwnerReferences) > 0 {
		t.Errorf("would not survive a restore: %+v, %+v", fc.ObjectMeta, agent.ObjectMeta)
	}

	h.delete(agent)
	h.awaitOwner("all", "a")

	h.patch(h.managed("c"), `{"spec":{"taints":[{"key":%q,"effect":"NoSelect","timeAdded":"2026-01-01T00:00:00Z"}]}}`, clusterv1.ManagedClusterTaintUnreachable)
	h.decide("all", "a")
	h.awaitOwner("", "b")
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "NoneFresh"})
	h.awaitOwner("all", "a", "c")

	h.decide("all", "a", "b")
	h.awaitOwner("all", "b")
}

func TestBudgetOutlivesRestartAndApprovalReleases(t *testing.T) {
	h := newHub(t, "a", "b", "c", "d")
	h.enrol("all", 2, "a", "b", "c", "d")
	h.awaitOwner("all", "a", "b", "c", "d")
	h.decide("all", "a", "b", "c")
	h.awaitOwner("", "d")
	h.decide("all", "a", "b") // fits only if the first was charged once
	h.awaitOwner("", "c")

	h.stop()
	h.start()
	h.decide("all", "a")
	e := h.awaitStatus("all", brief{Enrolled: 2, Held: 1, Reason: "BudgetExceeded"})
	h.awaitOwner("all", "b")
	h.annotate(e, v1alpha1.AnnotationApproveRemoval, e.Status.HeldRemoval.ID)
	h.awaitOwner("", "b")
	h.awaitStatus("all", brief{Enrolled: 1, Reason: "NoneFresh"})
}

func TestMissingPlacementHolds(t *testing.T) {
	h := newHub(t, "a")
	h.enrol("all", 10, "a")
	h.awaitOwner("all", "a")
	h.delete(&clusterv1beta1.Placement{ObjectMeta: h.local("all")})
	h.awaitStatus("all", brief{Enrolled: 1, Held: 1, Reason: "PlacementNotFound"})
	h.awaitOwner("all", "a")
}

func TestLastClusterLeavesOnlyWhenApproved(t *testing.T) {
	h := newHub(t, "a")
	h.enrol("all", 10, "a")
	h.awaitOwner("all", "a")
	h.decide("all")
	e := h.awaitStatus("all", brief{Enrolled: 1, Held: 1, Reason: "PlacementEmpty"})
	h.awaitOwner("all", "a")
	h.annotate(e, v1alpha1.AnnotationApproveRemoval, e.Status.HeldRemoval.ID)
	h.awaitOwner("", "a")

	h.decide("all", "a")
	h.awaitOwner("all", "a")
}

func TestOlderKeepsTheClusterAndHandsItOver(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.enrol("first", 10, "a", "b")
	h.awaitOwner("first", "a", "b")
	h.enrol("second", 10, "a", "b", "c")
	h.awaitStatus("second", brief{Enrolled: 1, Overlapping: 2, Reason: "NoneFresh"})
	a, b := h.addonUID("a"), h.addonUID("b")

	h.decide("first", "a")
	h.awaitOwner("second", "b")
	h.decide("first", "a", "b")
	h.awaitOwner("first", "b")
	h.delete(h.enrollment("first"))
	h.awaitGone(h.enrollment("first"))
	h.awaitStatus("second", brief{Enrolled: 3, Reason: "NoneFresh"})
	if h.addonUID("a") != a || h.addonUID("b") != b {
		t.Error("an agent was installed again")
	}
}

func TestAgeOutlivesRestore(t *testing.T) {
	restored := func(name, record string, at int64) *enrollment {
		return newEnrollment(&v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(time.Unix(at, 0)), Annotations: map[string]string{annotationMembership: record},
		}})
	}
	list := []*enrollment{restored("a", `{"created":20}`, 100), restored("b", `{"created":10}`, 101)}
	if oldest := slices.MinFunc(list, olderFirst); oldest.Name != "b" {
		t.Errorf("%s is the oldest, want b", oldest.Name)
	}
}

func TestDeletionKeepsToTheBudget(t *testing.T) {
	h := newHub(t, "a", "b", "gone")
	h.enrol("all", 1, "a", "b", "gone")
	h.awaitOwner("all", "a", "b", "gone")
	h.patch(h.enrollment("all"), `{"spec":{"removal":{"grace":"24h"}}}`)
	h.delete(h.managed("gone"))
	h.delete(h.enrollment("all"))
	e := h.awaitStatus("all", brief{Enrolled: 2, Held: 2, Reason: "BudgetExceeded"})
	h.awaitOwner("all", "a", "b")

	h.annotate(e, v1alpha1.AnnotationApproveRemoval, e.Status.HeldRemoval.ID)
	h.awaitGone(e)
	h.awaitOwner("", "a", "b", "gone")
}

func TestMissingEnrollmentRemovesNothing(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.enrol("lost", 10, "a", "b")
	h.awaitOwner("lost", "a", "b")
	h.stop()
	h.patch(h.enrollment("lost"), `{"metadata":{"finalizers":null}}`)
	h.delete(h.enrollment("lost"))
	h.start()

	h.enrol("new", 10, "b", "c")
	h.awaitOwner("new", "b", "c")
	h.decide("new", "b")
	h.awaitOwner("", "c") // a whole grace has passed
	h.awaitOwner("lost", "a")
}

func TestDamagedRecordLetsNobodyLeave(t *testing.T) {
	h := newHub(t, "a", "b", "c")
	h.enrol("all", 10, "a", "b")
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "NoneFresh"})
	h.annotate(h.enrollment("all"), annotationMembership, "{")
	h.delete(h.enrollment("all")) // there is no grace to wait out
	h.enrol("witness", 10, "c")
	h.awaitStatus("witness", brief{Enrolled: 1, Reason: "NoneFresh"})
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "RecordUnreadable"})
	h.awaitOwner("all", "a", "b")

	h.patch(h.enrollment("all"), `{"metadata":{"annotations":null}}`)
	h.awaitOwner("", "a", "b")
}

func TestDetachedClusterCountsUntilForgotten(t *testing.T) {
	h := newHub(t, "a", "gone", "late")
	h.enrol("all", 10, "a", "gone")
	h.awaitOwner("all", "a", "gone")
	h.delete(h.managed("gone"))
	h.decide("all", "a", "late")
	h.awaitStatus("all", brief{Enrolled: 3, Reason: "NoneFresh"})
	h.annotate(h.fleetCluster("gone"), v1alpha1.AnnotationForget, "0")
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "NoneFresh"})
}

func TestOneFailingClusterStopsNoOther(t *testing.T) {
	h := newHub(t, "a")
	h.create(h.managed("new")) // OCM has yet to make its namespace
	h.enrol("all", 10, "a", "new")
	h.awaitStatus("all", brief{Enrolled: 1, Reason: "Retrying"})
	h.awaitOwner("all", "a")
	h.create(&corev1.Namespace{ObjectMeta: h.global("new")})
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "NoneFresh"})
}

func (h *hub) connect(cluster string) *v1alpha1.FleetCluster {
	fc := h.fleetCluster(cluster)
	h.must(h.get(fc))
	fc.Status.Link.Replica = "hub-1"
	condition.Set(&fc.Status.Conditions, 0, v1alpha1.ConditionFresh, metav1.ConditionTrue, condition.Cause{Reason: "Heard"})
	h.must(h.client.Status().Update(h.Context(), fc))
	return fc
}

func TestFreshnessLapsesWithTheReplica(t *testing.T) {
	h := newHub(t, "a")
	h.enrol("all", 10, "a")
	h.awaitOwner("all", "a")
	h.connect("a")
	h.awaitStatus("all", brief{Enrolled: 1, Fresh: 1, Reason: "Enrolled"})
	h.replicasDead.Store(true)
	h.replicasChanged()
	h.awaitStatus("all", brief{Enrolled: 1, Reason: "NoneFresh"})
}

func TestOnlyChangeIsWritten(t *testing.T) {
	h := newHub(t, "a", "b")
	h.enrol("all", 10, "a", "b")
	h.awaitOwner("all", "a", "b")
	h.awaitStatus("all", brief{Enrolled: 2, Reason: "NoneFresh"})
	h.stop()
	h.writes.Store(0)
	h.start()

	fc := h.connect("a")
	h.awaitStatus("all", brief{Enrolled: 2, Fresh: 1, Reason: "Enrolled"})
	h.stop()
	if n := h.writes.Load(); n > 1 {
		t.Errorf("%d writes for a restart and one change of status", n)
	}

	reported := fc.DeepCopy()
	reported.Status.Apps = []v1alpha1.AppStatus{{Name: "shop/orders"}}
	if relevant(fc) != relevant(reported) {
		t.Error("a report on an app starts a pass")
	}
}

// BenchmarkEnrol enrols b.N clusters at once. Run it with a count, such as -benchtime 1000x.
func BenchmarkEnrol(b *testing.B) {
	clusters := make([]string, b.N)
	for i := range clusters {
		clusters[i] = strconv.Itoa(i)
	}
	h := newHub(b, clusters...)
	b.ResetTimer()
	h.enrol("all", 10, clusters...)
	h.awaitStatus("all", brief{Enrolled: int32(b.N), Reason: "NoneFresh"})
}
