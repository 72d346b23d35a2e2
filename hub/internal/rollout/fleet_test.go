package rollout

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// BenchmarkFleet times the passes over one app on 10,000 clusters, whose template gives each its own Application.
func BenchmarkFleet(b *testing.B) {
	const spec = `{"project":"shop","destination":{"namespace":"orders"},"syncPolicy":{"automated":{"prune":true,"selfHeal":true}},
		"source":{"repoURL":"https://git.example.com/orders.git","path":%q,"kustomize":{"commonAnnotations":{"cluster":"{{ .cluster.name }}"}}}}`
	in := Input{
		App:    &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "1"}},
		Permit: func(string, *towlinev1.Apply) v1alpha1.Outcome { return v1alpha1.Outcome{} },
	}
	for i := range 10_000 {
		enrolled := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}}
		in.Selected = append(in.Selected, fleet.Cluster{Name: fmt.Sprintf("sim-%05d", i), Managed: &clusterv1.ManagedCluster{}, Fleet: enrolled, Fresh: true})
	}
	in.App.Spec.Template.Spec.Raw = fmt.Appendf(nil, spec, "old")
	in.Ledger = Next(in, time.Now()).Ledger
	pass := func(changes bool) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				plan := Next(in, time.Now())
				if Status(in, plan, condition.Cause{}); plan.Changed != changes || len(plan.Ledger.Members) != len(in.Selected) {
					b.Fatalf("changed is %t, with %d members", plan.Changed, len(plan.Ledger.Members))
				}
				if changes {
					if _, err := ledger.Encode(plan.Ledger); err != nil {
						b.Fatal(err)
					}
				}
			}
		}
	}
	b.Run("reports", pass(false))
	in.App = in.App.DeepCopy()
	in.App.Spec.Template.Spec.Raw = fmt.Appendf(nil, spec, "new")
	b.Run("edit", pass(true))
}
