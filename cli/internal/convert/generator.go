package convert

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

const placementLabel = clusterv1beta1.PlacementLabel

// placement gives the name of the Placement that the generator reads, and keeps the generator's values.
func (c *converter) placement() (name string) {
	generators, path := c.set.Spec.Generators, specPath.Child("generators")
	if len(generators) != 1 {
		c.refuse(path, "there are %d, and a FleetApplication has one Placement; give each ApplicationSet one generator", len(generators))
	}
	c.values = map[string]string{}
	for i, g := range generators {
		path, before := path.Index(i), len(c.refusals)
		others := map[string]any{
			"clusters": g.Clusters, "git": g.Git, "list": g.List, "matrix": g.Matrix,
			"merge": g.Merge, "plugin": g.Plugin, "pullRequest": g.PullRequest, "scmProvider": g.SCMProvider,
		}
		for _, kind := range sortedKeys(others) {
			if others[kind] != nil {
				c.refuse(path.Child(kind), "only clusterDecisionResource can be converted, since a FleetApplication is one Application on each cluster of a Placement")
			}
		}
		if len(g.Selector.MatchLabels)+len(g.Selector.MatchExpressions) > 0 {
			c.refuse(path.Child("selector"), "a FleetApplication takes every cluster of its Placement; select them there")
		}
		if g.Decisions != nil {
			name = c.decisions(g.Decisions, path.Child("clusterDecisionResource"))
		} else if len(c.refusals) == before {
			c.refuse(path, "needs a clusterDecisionResource")
		}
	}
	return name
}

func (c *converter) decisions(g *decisionGenerator, path *field.Path) string {
	maps.Copy(c.values, g.Values)
	if g.ConfigMapRef != "acm-placement" && g.ConfigMapRef != "ocm-placement-generator" {
		c.refuse(path.Child("configMapRef"), "%.80q may not read PlacementDecisions; if it does, write acm-placement or ocm-placement-generator", g.ConfigMapRef)
	}
	if !skeleton(g.Template) {
		c.refuse(path.Child("template"), "merge it into spec.template")
	}
	if g.Name != "" {
		c.refuse(path.Child("name"), "this is one PlacementDecision, which may hold only part of a Placement; select on the label %s", placementLabel)
		return ""
	}
	name := selectedPlacement(g.LabelSelector)
	if !validName(name) {
		c.refuse(path.Child("labelSelector"), "must select one whole Placement by name, with the label %s and nothing else", placementLabel)
	}
	return name
}

func selectedPlacement(selector metav1.LabelSelector) string {
	if len(selector.MatchLabels)+len(selector.MatchExpressions) != 1 {
		return ""
	}
	for _, e := range selector.MatchExpressions {
		if e.Key == placementLabel && e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			return e.Values[0]
		}
	}
	return selector.MatchLabels[placementLabel]
}
