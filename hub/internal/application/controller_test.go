package application

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/apitest"
)

func running(t *testing.T, clusters ...string) *team {
	m := newWorld(t, clusters...).newTeam(t)
	m.decide(clusters...)
	m.pass(0)
	return m
}

func TestGraceRunsOnlyWhileTheClusterIsReachable(t *testing.T) {
	m := running(t, "a", "b")
	m.editCluster("b", func(c *clusterv1.ManagedCluster) {
		c.Spec.Taints = []clusterv1.Taint{{Key: clusterv1.ManagedClusterTaintUnreachable, Effect: clusterv1.TaintEffectNoSelect, TimeAdded: metav1.Now()}}
	})
	m.decide("a")
	m.pass(0)
	m.pass(24 * time.Hour)
	m.wantLeaving()
	if s := m.app().Status.Summary; s.Selected != 2 {
		t.Errorf("summary %+v: the offline cluster should still count", s)
	}

	m.editCluster("b", func(c *clusterv1.ManagedCluster) { c.Spec.Taints = nil })
	m.pass(0)
	m.pass(59 * time.Second)
	m.wantLeaving()
	m.pass(time.Second)
	m.wantLeaving("b")
}

func TestADecisionCannotReachOutsideTheBoundSets(t *testing.T) {
	m := newWorld(t, "mine", "theirs").newTeam(t)
	m.editCluster("theirs", func(c *clusterv1.ManagedCluster) { c.Labels[clusterv1beta2.ClusterSetLabel] = "other" })
	m.decide("mine", "theirs")
	m.pass(0)
	if staying, _ := m.members(); !slices.Equal(staying, []string{"mine"}) {
		t.Errorf("members: %v", staying)
	}
}

func TestAMissingPlacementIsHeldUntilThatSetIsApproved(t *testing.T) {
	m := running(t, "a", "b")
	must(t, m.Delete(t.Context(), &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: m.key.Namespace, Name: "prod"}}))
	m.pass(0)
	m.annotate(v1alpha1.AnnotationApproveRemoval, "another-set")
	m.pass(time.Hour)
	m.wantLeaving()
	status := m.app().Status
	if m.reason(v1alpha1.ConditionStalled) != "PlacementNotFound" || !strings.Contains(status.Conditions[0].Message, fmt.Sprintf("namespace %q", m.key.Namespace)) {
		t.Errorf("conditions %+v should name the namespace that was searched", status.Conditions)
	}

	m.annotate(v1alpha1.AnnotationApproveRemoval, status.HeldRemoval.ID)
	m.pass(0)
	m.wantLeaving("a", "b")
}

// reads lets a test stand between the membership reader and the API server.
type reads struct {
	client.Reader
	list func(client.ObjectList) error
}

func (r reads) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return errors.Join(r.Reader.List(ctx, list, opts...), r.list(list))
}

func TestACacheThatHasLostAClusterRemovesNothing(t *testing.T) {
	m := running(t, "a", "b")
	m.hub.membership = membership.NewReader(reads{m.Client, func(list client.ObjectList) error {
		if decisions, ok := list.(*clusterv1beta1.PlacementDecisionList); ok {
			decisions.Items[0].Status.Decisions[1].ClusterName = "c"
		}
		return nil
	}}, m.Client, m.view)
	m.pass(0)
	m.pass(time.Hour)
	m.wantLeaving()
}

func TestAFailedConfirmationRemovesNothing(t *testing.T) {
	m := running(t, "a", "b")
	down := errors.New("etcdserver: request timed out")
	m.hub.membership = membership.NewReader(m.Client, reads{m.Client, func(client.ObjectList) error { return down }}, m.view)
	m.decide("a")
	m.pass(0)
	m.clock.SetTime(m.clock.Now().Add(time.Hour))
	if _, err := m.hub.Reconcile(t.Context(), reconcile.Request{NamespacedName: m.key}); !errors.Is(err, down) {
		t.Errorf("error: %v", err)
	}
	m.wantLeaving()
}

func TestDeletionSkipsTheGraceButNotTheBudget(t *testing.T) {
	var clusters []string
	for i := range 11 {
		clusters = append(clusters, fmt.Sprintf("d%02d", i))
	}
	m := running(t, clusters...)
	must(t, m.Delete(t.Context(), m.app()))
	m.pass(0)
	m.wantLeaving()
	m.annotate(v1alpha1.AnnotationApproveRemoval, m.app().Status.HeldRemoval.ID)
	m.pass(0)
	m.wantLeaving(clusters...)
}

func TestDeletingTheNamespaceLeavesWorkloadsRunning(t *testing.T) {
	m := running(t, "a")
	before := m.stored()
	must(t, m.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.key.Namespace}}))
	must(t, m.Delete(t.Context(), m.app()))
	m.pass(0)
	if err := m.Get(t.Context(), m.key, &v1alpha1.FleetApplication{}); !apierrors.IsNotFound(err) {
		t.Errorf("the app is still there: %v", err)
	}
	if after := m.stored(); after != nil {
		t.Errorf("the ledger went from order %d to %d, and should have been dropped with no order", before.Spec.Sequence, after.Spec.Sequence)
	}
}

func TestAnUnreadableLedgerIsNotOverwritten(t *testing.T) {
	m := running(t, "a")
	future := m.stored()
	future.Spec.Format = 99
	must(t, m.Update(t.Context(), future))
	apitest.Eventually(t, func() error {
		m.pass(0)
		if reason := m.reason(v1alpha1.ConditionStalled); reason != "LedgerUnreadable" {
			return fmt.Errorf("stalled: %q", reason)
		}
		return nil
	})
	if m.stored().ResourceVersion != future.ResourceVersion {
		t.Error("the ledger was written")
	}
}

func TestAQuietPassWritesNothing(t *testing.T) {
	m := running(t, "a", "b")
	app, rollout := m.app().ResourceVersion, m.stored().ResourceVersion
	m.restart()
	m.pass(time.Hour)
	if m.app().ResourceVersion != app || m.stored().ResourceVersion != rollout {
		t.Error("a pass with no change wrote")
	}
}

func TestAReportWakesOnlyTheAppsThatItChanged(t *testing.T) {
	report := func(name string, sequence int64) v1alpha1.AppStatus {
		return v1alpha1.AppStatus{Name: name, Sequence: sequence}
	}
	got := changedReports(
		[]v1alpha1.AppStatus{report("a/gone", 1), report("a/moved", 1), report("a/same", 1)},
		[]v1alpha1.AppStatus{report("a/moved", 2), report("a/same", 1), report("b/new", 1)})
	if want := "[a/gone a/moved b/new]"; fmt.Sprint(got) != want {
		t.Errorf("woke %v, want %s", got, want)
	}
}
