package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/hub/internal/membership"
)

// leftOut names the part of a Placement that rules a cluster out, or else the parts that might. OCM records no reason.
func leftOut(placement *clusterv1beta1.Placement, c *clusterv1.ManagedCluster, now time.Time) string {
	var selectors, suspects []string
	for _, p := range placement.Spec.Predicates {
		if labels := &p.RequiredClusterSelector.LabelSelector; len(labels.MatchLabels)+len(labels.MatchExpressions) > 0 {
			selectors = append(selectors, metav1.FormatLabelSelector(labels))
		}
	}
	if why := membership.Excludes(placement, c, now); why != "" && len(selectors) > 0 {
		return fmt.Sprintf("%s (the Placement asks for the labels %s)", why, strings.Join(selectors, ", or "))
	} else if why != "" {
		return why
	}
	if slices.ContainsFunc(placement.Spec.Predicates, func(p clusterv1beta1.ClusterPredicate) bool {
		return len(p.RequiredClusterSelector.CelSelector.CelExpressions) > 0
	}) {
		suspects = append(suspects, "celSelector")
	}
	if len(placement.Spec.ClusterSets) > 0 {
		suspects = append(suspects, "clusterSets")
	}
	if placement.Spec.NumberOfClusters != nil {
		suspects = append(suspects, "numberOfClusters")
	}
	if len(suspects) == 0 {
		return "nothing in its spec rules the cluster out, so OCM's placement controller has not caught up"
	}
	return "its labels, claims and taints fit, so look at the Placement's " + strings.Join(suspects, " and ")
}
