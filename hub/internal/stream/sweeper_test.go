package stream

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestADeadReplicasClaimKeepsNoVerdict(t *testing.T) {
	vouched := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	status := describe(v1alpha1.FleetClusterStatus{}, observation{
		argocd:  &towlinev1.ArgoCD{Reconciling: true},
		reports: []*towlinev1.Report{{App: "shop/orders", State: towlinev1.State_STATE_HEALTHY}},
		order:   func(string) (string, int64, bool) { return "e", 1, true },
	}, vouched.Add(-time.Hour))
	if !claimed(status) {
		t.Fatalf("%+v is not claimed", status)
	}

	abandon(&status, vouched)
	if claimed(status) || meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionFresh).Reason != "ReplicaLost" {
		t.Errorf("conditions: %+v", status.Conditions)
	}
	if app := status.Apps[0]; app.State != v1alpha1.AppStale || !app.Since.Time.Equal(vouched) {
		t.Errorf("%+v should be stale since %s", app, vouched)
	}
}

func TestTheSweeperLeavesAClusterThatHasComeBackToThisReplica(t *testing.T) {
	s := newSite(t)
	s.dial(s.replica("dead"), hello())
	s.await("dead#1 true")
	orphan := fleet.Cluster{Name: s.cluster, Fleet: &v1alpha1.FleetCluster{}}
	must(t, s.Get(t.Context(), client.ObjectKey{Name: s.cluster}, orphan.Fleet))

	// With no client and no roster, it can do nothing but leave the cluster.
	sweeper := Sweeper{Server: &Server{sessions: map[string]*session{s.cluster: {}}}}
	must(t, sweeper.sweepOne(t.Context(), orphan))
	s.await("dead#1 true")
}
