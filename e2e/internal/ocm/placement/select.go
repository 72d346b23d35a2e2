package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
)

// world is all that scheduling one Placement depends on.
type world struct {
	placement *clusterv1beta1.Placement
	decisions []clusterv1beta1.PlacementDecision
	bindings  []clusterv1beta2.ManagedClusterSetBinding
	sets      []clusterv1beta2.ManagedClusterSet
	clusters  []clusterv1.ManagedCluster
}

// selection is the clusters chosen, in order of name, with the counts that explain a shortfall.
type selection struct {
	clusters                           []*clusterv1.ManagedCluster
	boundSets, eligibleSets, reachable int
	recheckIn                          time.Duration // until a toleration runs out; zero if none will
}

// selectClusters chooses nothing if the Placement is misconfigured: OCM does not keep the last good set.
func selectClusters(w world, now time.Time) (selection, error) {
	var s selection
	candidates := s.inBoundSets(w)
	spec := w.placement.Spec
	matches, err := compilePredicates(spec)
	if err != nil {
		return s, err
	}
	chosen := sets.New[string]()
	for _, d := range w.decisions {
		for _, c := range d.Status.Decisions {
			chosen.Insert(c.ClusterName)
		}
	}
	for _, c := range candidates {
		if matches(c) && s.admits(c, spec.Tolerations, chosen.Has(c.Name), now) {
			s.clusters = append(s.clusters, c)
		}
	}
	if n := spec.NumberOfClusters; n != nil && int(*n) < len(s.clusters) {
		// OCM's Steady prioritizer: a cluster keeps its place.
		newcomer := map[bool]int{true: 0, false: 1}
		slices.SortFunc(s.clusters, func(a, b *clusterv1.ManagedCluster) int {
			return cmp.Or(newcomer[chosen.Has(a.Name)]-newcomer[chosen.Has(b.Name)], byName(a, b))
		})
		s.clusters = s.clusters[:max(*n, 0)]
	}
	slices.SortFunc(s.clusters, byName)
	return s, nil
}

func byName(a, b *clusterv1.ManagedCluster) int { return cmp.Compare(a.Name, b.Name) }

func (s *selection) inBoundSets(w world) []*clusterv1.ManagedCluster {
	var members []labels.Selector
	for _, set := range w.sets {
		if !slices.ContainsFunc(w.bindings, func(b clusterv1beta2.ManagedClusterSetBinding) bool { return b.Name == set.Name }) {
			continue
		}
		s.boundSets++
		if wanted := w.placement.Spec.ClusterSets; len(wanted) == 0 || slices.Contains(wanted, set.Name) {
			s.eligibleSets++
			members = append(members, setSelector(set))
		}
	}
	var clusters []*clusterv1.ManagedCluster
	for i := range w.clusters {
		c := &w.clusters[i]
		if c.DeletionTimestamp == nil && slices.ContainsFunc(members, func(m labels.Selector) bool { return m.Matches(labels.Set(c.Labels)) }) {
			clusters = append(clusters, c)
		}
	}
	s.reachable = len(clusters)
	return clusters
}

func setSelector(set clusterv1beta2.ManagedClusterSet) labels.Selector {
	if set.Spec.ClusterSelector.SelectorType != clusterv1beta2.LabelSelector {
		return labels.SelectorFromSet(labels.Set{clusterv1beta2.ClusterSetLabel: set.Name})
	}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.ClusterSelector.LabelSelector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

type matcher func(*clusterv1.ManagedCluster) bool

func compilePredicates(spec clusterv1beta1.PlacementSpec) (matcher, error) {
	if len(spec.PrioritizerPolicy.Configurations) > 0 {
		return nil, errors.New("the lab's placement controller has no prioritizers; use --ocm-bin")
	}
	for _, t := range spec.Tolerations {
		if t.Key == "" && t.Operator != clusterv1beta1.TolerationOpExists {
			return nil, errors.New("a toleration without a key needs the operator Exists")
		}
	}
	var alternatives []matcher
	for _, p := range spec.Predicates {
		required := p.RequiredClusterSelector
		if len(required.CelSelector.CelExpressions) > 0 {
			return nil, errors.New("the lab's placement controller has no CEL selectors; use --ocm-bin")
		}
		m, err := compile(required.LabelSelector, required.ClaimSelector)
		if err != nil {
			return nil, err
		}
		alternatives = append(alternatives, m)
	}
	return func(c *clusterv1.ManagedCluster) bool {
		return len(alternatives) == 0 || slices.ContainsFunc(alternatives, func(m matcher) bool { return m(c) })
	}, nil
}

func compile(byLabel metav1.LabelSelector, byClaim clusterv1beta1.ClusterClaimSelector) (matcher, error) {
	labelSelector, err := metav1.LabelSelectorAsSelector(&byLabel)
	if err != nil {
		return nil, fmt.Errorf("label selector: %w", err)
	}
	claimSelector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: byClaim.MatchExpressions})
	if err != nil {
		return nil, fmt.Errorf("claim selector: %w", err)
	}
	return func(c *clusterv1.ManagedCluster) bool {
		claims := labels.Set{}
		for _, claim := range c.Status.ClusterClaims {
			claims[claim.Name] = claim.Value
		}
		return labelSelector.Matches(labels.Set(c.Labels)) && claimSelector.Matches(claims)
	}, nil
}

// admits says whether the cluster's taints let it be selected.
func (s *selection) admits(c *clusterv1.ManagedCluster, tolerations []clusterv1beta1.Toleration, alreadyChosen bool, now time.Time) bool {
	for _, taint := range c.Spec.Taints {
		if taint.Effect == clusterv1.TaintEffectPreferNoSelect || taint.Effect == clusterv1.TaintEffectNoSelectIfNew && alreadyChosen {
			continue
		}
		if !slices.ContainsFunc(tolerations, func(t clusterv1beta1.Toleration) bool { return s.tolerates(t, taint, now) }) {
			return false
		}
	}
	return true
}

func (s *selection) tolerates(t clusterv1beta1.Toleration, taint clusterv1.Taint, now time.Time) bool {
	switch {
	case t.Effect != "" && t.Effect != taint.Effect,
		t.Key != "" && t.Key != taint.Key,
		t.Operator != clusterv1beta1.TolerationOpExists && t.Value != taint.Value:
		return false
	case t.TolerationSeconds == nil:
		return true
	}
	left := taint.TimeAdded.Add(time.Duration(*t.TolerationSeconds) * time.Second).Sub(now)
	if left > 0 && (s.recheckIn == 0 || left < s.recheckIn) {
		s.recheckIn = left
	}
	return left > 0
}
