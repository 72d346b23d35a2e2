package placement

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

type group struct {
	name     string
	clusters []string
}

// groupClusters returns the groups that it had made by the time of an error, as OCM does.
func groupClusters(strategy clusterv1beta1.GroupStrategy, clusters []*clusterv1.ManagedCluster) ([]group, error) {
	size, err := groupSize(strategy.ClustersPerDecisionGroup, len(clusters))
	if err != nil {
		return nil, err
	}
	var groups []group
	rest := slices.Clone(clusters)
	take := func(name string, matches matcher) {
		var names []string
		for _, c := range rest {
			if matches(c) {
				names = append(names, c.Name)
			}
		}
		rest = slices.DeleteFunc(rest, matches)
		for part := range slices.Chunk(names, size) {
			groups = append(groups, group{name, part})
		}
	}
	for _, g := range strategy.DecisionGroups {
		matches, err := compile(g.ClusterSelector.LabelSelector, g.ClusterSelector.ClaimSelector)
		if err != nil {
			return groups, fmt.Errorf("decision group %q: %w", g.GroupName, err)
		}
		take(g.GroupName, matches)
	}
	take("", func(*clusterv1.ManagedCluster) bool { return true })
	if len(groups) == 0 {
		return []group{{}}, nil
	}
	return groups, nil
}

func groupSize(amount intstr.IntOrString, total int) (int, error) {
	size, err := intstr.GetScaledValueFromIntOrPercent(&amount, total, true)
	if err != nil {
		return 0, fmt.Errorf("clustersPerDecisionGroup: %w", err)
	}
	if size <= 0 {
		return max(total, 1), nil
	}
	return size, nil
}
