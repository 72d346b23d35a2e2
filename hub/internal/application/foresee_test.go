package application

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/hub/internal/membership"
)

func TestForeseeingAPlacement(t *testing.T) {
	m := newWorld(t, "eu", "us", "gone", "new").newTeam(t)
	m.editCluster("eu", func(c *clusterv1.ManagedCluster) { c.Labels["region"] = "eu" })
	m.editCluster("gone", func(c *clusterv1.ManagedCluster) {
		c.Spec.Taints = []clusterv1.Taint{{Key: clusterv1.ManagedClusterTaintUnreachable, Effect: clusterv1.TaintEffectNoSelect}}
	})
	m.editCluster("new", func(c *clusterv1.ManagedCluster) {
		c.Spec.Taints = []clusterv1.Taint{{Key: "closed", Effect: clusterv1.TaintEffectNoSelectIfNew}}
	})
	m.decide("eu", "us")
	const eu, cel = "labelSelector: {matchLabels: {region: eu}}", "celSelector: {celExpressions: ['true']}"
	for spec, want := range map[string]string{
		"{}":                                  "[eu us] absent [] lingering [] held ",
		"{tolerations: [{operator: Exists}]}": "[eu gone new us] absent [] lingering [] held ",
		"{tolerations: [{key: closed, operator: Exists, tolerationSeconds: 1}]}":                                       "[eu us] absent []",
		"{predicates: [{requiredClusterSelector: {" + eu + "}}]}":                                                      "[eu] absent [us] lingering [gone] held ",
		"{clusterSets: [unbound]}":                                                                                     "[] absent [eu us] lingering [gone] held PlacementEmpty",
		"{numberOfClusters: 2, tolerations: [{operator: Exists}]}":                                                     "[eu us] absent []",
		"{numberOfClusters: 1}":                                                                                        "only OCM knows their scores",
		"{tolerations: [{value: x}]}":                                                                                  "OCM would select no cluster",
		"{predicates: [{requiredClusterSelector: {" + cel + "}}]}":                                                     "CEL",
		"{predicates: [{requiredClusterSelector: {" + cel + "}}, {}]}":                                                 "[eu us] absent []",
		"{predicates: [{requiredClusterSelector: {claimSelector: {matchExpressions: [{key: a, operator: Exists}]}}}]}": "[] absent [eu us]",
	} {
		var placement clusterv1beta1.Placement
		must(t, yaml.UnmarshalStrict([]byte(spec), &placement.Spec))
		query := membership.QueryOf(m.app())
		query.Members = []string{"eu", "gone", "us"}
		f, err := membership.Foresee(t.Context(), m.Client, query, membership.WhatIf{Placement: &placement, Cluster: m.view.Cluster}, m.clock.Now())
		var selected []string
		for _, c := range f.Selected {
			selected = append(selected, c.Name)
		}
		slices.Sort(selected)
		if got := fmt.Sprint(selected, " absent ", f.Absent, " lingering ", f.Lingering, " held ", f.HeldCause.Reason, " ", err); !strings.Contains(got, want) ||
			(err == nil) != strings.HasPrefix(want, "[") {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}
