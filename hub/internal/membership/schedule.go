package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

// The rules of OCM's placement controller, which offers them in no library. What rests on scores or CEL is refused.

var (
	errCEL    = errors.New("it has CEL selectors, which only OCM evaluates")
	errScores = errors.New("more clusters match than numberOfClusters, and only OCM knows their scores")
)

// filter is a Placement's predicates and tolerations.
type filter struct {
	predicates  []clause
	tolerations []clusterv1beta1.Toleration
}

type clause struct {
	labels, claims labels.Selector
	cel            bool
}

// newFilter fails where OCM would call the Placement misconfigured, and empty its decisions.
func newFilter(spec clusterv1beta1.PlacementSpec) (filter, error) {
	f := filter{tolerations: spec.Tolerations}
	for i, t := range spec.Tolerations {
		if t.Key == "" && t.Operator != clusterv1beta1.TolerationOpExists {
			return f, fmt.Errorf("tolerations[%d] has no key, so its operator must be Exists", i)
		}
	}
	for i, p := range spec.Predicates {
		required := p.RequiredClusterSelector
		byLabel, labelErr := metav1.LabelSelectorAsSelector(&required.LabelSelector)
		byClaim, claimErr := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: required.ClaimSelector.MatchExpressions})
		if err := errors.Join(labelErr, claimErr); err != nil {
			return f, fmt.Errorf("predicates[%d]: %w", i, err)
		}
		f.predicates = append(f.predicates, clause{byLabel, byClaim, len(required.CelSelector.CelExpressions) > 0})
	}
	return f, nil
}

// matches fails only if the answer hangs on a CEL expression.
func (f filter) matches(c *clusterv1.ManagedCluster) (bool, error) {
	claims := make(labels.Set, len(c.Status.ClusterClaims))
	for _, claim := range c.Status.ClusterClaims {
		claims[claim.Name] = claim.Value
	}
	var err error
	for _, p := range f.predicates {
		if !p.labels.Matches(labels.Set(c.Labels)) || !p.claims.Matches(claims) {
			continue
		}
		if !p.cel {
			return true, nil
		}
		err = errCEL
	}
	return len(f.predicates) == 0, err
}

// repelled returns a taint that keeps the cluster out, or nil.
func (f filter) repelled(c *clusterv1.ManagedCluster, decided bool, now time.Time) *clusterv1.Taint {
	for _, taint := range c.Spec.Taints {
		if taint.Effect == clusterv1.TaintEffectPreferNoSelect || taint.Effect == clusterv1.TaintEffectNoSelectIfNew && decided {
			continue
		}
		if !slices.ContainsFunc(f.tolerations, func(t clusterv1beta1.Toleration) bool {
			return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
				(t.Operator == clusterv1beta1.TolerationOpExists || t.Value == taint.Value) &&
				(t.TolerationSeconds == nil || now.Before(taint.TimeAdded.Add(time.Duration(*t.TolerationSeconds)*time.Second)))
		}) {
			return &taint
		}
	}
	return nil
}

// Excludes says which of a Placement's predicates or tolerations leaves a cluster out, or "" if none is seen to.
func Excludes(placement *clusterv1beta1.Placement, c *clusterv1.ManagedCluster, now time.Time) string {
	f, err := newFilter(placement.Spec)
	if err != nil {
		return err.Error()
	}
	if matches, err := f.matches(c); !matches && err == nil {
		return "its labels and claims match none of the predicates"
	}
	if taint := f.repelled(c, false, now); taint != nil {
		return fmt.Sprintf("its taint %s is not tolerated", taint.Key)
	}
	return ""
}

// limit applies numberOfClusters. By default a cluster keeps its place, so a full set that still fits stays.
func limit(spec clusterv1beta1.PlacementSpec, fitting, decided sets.Set[string]) (sets.Set[string], error) {
	n, policy := spec.NumberOfClusters, spec.PrioritizerPolicy
	if n == nil || int(*n) >= len(fitting) {
		return fitting, nil
	}
	if *n <= 0 {
		return sets.New[string](), nil
	}
	steady := len(policy.Configurations) == 0 && policy.Mode != clusterv1beta1.PrioritizerPolicyModeExact
	if kept := fitting.Intersection(decided); steady && len(kept) == int(*n) {
		return kept, nil
	}
	return nil, errScores
}
