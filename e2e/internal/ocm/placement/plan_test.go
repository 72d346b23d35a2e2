package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/yaml"
)

func TestSchedule(t *testing.T) {
	taint := func(effect clusterv1.TaintEffect) func(*world) {
		return func(w *world) {
			w.clusters[0].Spec.Taints = []clusterv1.Taint{{Key: "k", Effect: effect, TimeAdded: metav1.NewTime(now.Add(-time.Minute))}}
		}
	}
	const (
		all      = "[c000 c001 c002] AllDecisionsScheduled"
		allButc0 = "[c001 c002] AllDecisionsScheduled"
	)
	for _, c := range []struct {
		name, spec string
		change     func(*world) // made once the Placement has settled
		want       string
	}{
		{"NoSelect evicts", `{}`, taint(clusterv1.TaintEffectNoSelect), allButc0},
		{"NoSelectIfNew keeps", `{}`, taint(clusterv1.TaintEffectNoSelectIfNew), all},
		{"PreferNoSelect does not filter", `{}`, taint(clusterv1.TaintEffectPreferNoSelect), all},
		{"tolerated", `tolerations: [{key: k, operator: Exists}]`, taint(clusterv1.TaintEffectNoSelect), all},
		{"tolerated for another value", `tolerations: [{key: k, value: v}]`, taint(clusterv1.TaintEffectNoSelect), allButc0},
		{"toleration running", `tolerations: [{key: k, tolerationSeconds: 61}]`, taint(clusterv1.TaintEffectNoSelect), all},
		{"toleration over", `tolerations: [{key: k, tolerationSeconds: 60}]`, taint(clusterv1.TaintEffectNoSelect), allButc0},
		{"a dropped cluster is replaced", `numberOfClusters: 2`, taint(clusterv1.TaintEffectNoSelect), allButc0},
		{"a newcomer displaces nobody", `numberOfClusters: 1`, func(w *world) { w.clusters[2].Name = "a" }, "[c000] AllDecisionsScheduled"},
		{"too few", `numberOfClusters: 4`, nil, "[c000 c001 c002] NotAllDecisionsScheduled"},
		{"terminating", `{}`, func(w *world) { w.clusters[0].DeletionTimestamp = &metav1.Time{Time: now} }, allButc0},
		{"in another set", `{}`, func(w *world) { w.clusters[0].Labels[clusterv1beta2.ClusterSetLabel] = "other" }, allButc0},
		{"set by selector", `{}`, func(w *world) {
			w.clusters[0].Labels = nil
			w.sets[0].Spec.ClusterSelector = clusterv1beta2.ManagedClusterSelector{SelectorType: clusterv1beta2.LabelSelector, LabelSelector: &metav1.LabelSelector{}}
		}, all},
		{"set deleted", `{}`, func(w *world) { w.sets = nil }, "[] NoManagedClusterSetBindings"},
		{"set not bound", `clusterSets: [other]`, nil, "[] NoIntersection"},
		{"set empty", `{}`, func(w *world) { w.clusters = nil }, "[] AllManagedClusterSetsEmpty"},
		{
			"claim", `predicates: [requiredClusterSelector: {claimSelector: {matchExpressions: [{key: region, operator: In, values: [eu]}]}}]`,
			func(w *world) {
				w.clusters[1].Status.ClusterClaims = []clusterv1.ManagedClusterClaim{{Name: "region", Value: "eu"}}
			},
			"[c001] AllDecisionsScheduled",
		},
		{"groups by percent", `decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 50%}}`, nil, "[c000 c001] [c002] AllDecisionsScheduled"},
		{
			"bad selector", `predicates: [requiredClusterSelector: {labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]`, nil,
			"[] Misconfigured NoManagedClusterMatched",
		},
		{"bad group size", `decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: half}}`, nil, "Misconfigured AllDecisionsScheduled"},
		{"disabled", `{}`, func(w *world) {
			w.clusters, w.placement.Annotations = nil, map[string]string{clusterv1beta1.PlacementDisableAnnotation: "true"}
		}, all},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(3)
			settle(t, &w)
			if err := yaml.UnmarshalStrict([]byte(c.spec), &w.placement.Spec); err != nil {
				t.Fatal(err)
			}
			settle(t, &w)
			if c.change != nil {
				c.change(&w)
				settle(t, &w)
			}
			if got := summarize(w); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func summarize(w world) string {
	var parts []string
	for _, d := range w.decisions {
		var names []string
		for _, c := range d.Status.Decisions {
			names = append(names, c.ClusterName)
		}
		parts = append(parts, fmt.Sprint(names))
	}
	slices.Sort(parts)
	for _, c := range w.placement.Status.Conditions {
		if c.Reason != "Succeedconfigured" {
			parts = append(parts, c.Reason)
		}
	}
	return strings.Join(parts, " ")
}

func TestPassIsRepeatedWhenATolerationEnds(t *testing.T) {
	w := newWorld(1)
	w.placement.Spec.Tolerations = []clusterv1beta1.Toleration{{Key: "k", TolerationSeconds: new(int64(90))}}
	w.clusters[0].Spec.Taints = []clusterv1.Taint{{Key: "k", Effect: clusterv1.TaintEffectNoSelect, TimeAdded: metav1.NewTime(now.Add(-time.Minute))}}
	if _, recheckIn := plan(w, now); recheckIn != 30*time.Second {
		t.Errorf("recheck in %s, want 30s", recheckIn)
	}
}
