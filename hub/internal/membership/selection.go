package membership

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

// Selection is one read of a Placement, which may be half written.
type Selection struct {
	// Fault is set if the Placement is missing, misconfigured or empty.
	Fault condition.Cause

	decided sets.Set[string]
	sets    []labels.Selector
	// consistent means that the decisions agree with the Placement's status. A gap can still hide behind that.
	consistent bool
}

// Bound reports whether the cluster is in a set that is bound to the namespace.
func (s Selection) Bound(c fleet.Cluster) bool {
	return c.Attached() && slices.ContainsFunc(s.sets, func(set labels.Selector) bool { return set.Matches(labels.Set(c.Managed.Labels)) })
}

// Selects reports whether the cluster is selected. A team can write a PlacementDecision, so being in one is not enough.
func (s Selection) Selects(c fleet.Cluster) bool {
	return s.decided.Has(c.Name) && s.Bound(c)
}

// BoundTo is Bound for many clusters.
func BoundTo(ctx context.Context, r client.Reader, namespace string) (func(fleet.Cluster) bool, error) {
	bound, err := readBoundSets(ctx, r, namespace)
	return Selection{sets: bound}.Bound, err
}

// Bound reports whether a cluster is in a set that is bound to a namespace.
func Bound(ctx context.Context, r client.Reader, namespace string, c fleet.Cluster) (bool, error) {
	bound, err := BoundTo(ctx, r, namespace)
	return bound(c), err
}

// Read reads a Placement, and decides nothing.
func Read(ctx context.Context, r client.Reader, key types.NamespacedName) (Selection, error) {
	bound, err := readBoundSets(ctx, r, key.Namespace)
	if err != nil {
		return Selection{}, err
	}
	var placement clusterv1beta1.Placement
	if err := client.IgnoreNotFound(r.Get(ctx, key, &placement)); err != nil {
		return Selection{}, fmt.Errorf("read Placement %s: %w", key, err)
	}
	if placement.Name == "" || placement.DeletionTimestamp != nil {
		return Selection{sets: bound, consistent: true, Fault: condition.Cause{
			Reason:  "PlacementNotFound",
			Message: fmt.Sprintf("there is no Placement %q in namespace %q, the only one searched; create it there", key.Name, key.Namespace),
		}}, nil
	}
	var decisions clusterv1beta1.PlacementDecisionList
	if err := r.List(ctx, &decisions, client.InNamespace(key.Namespace), client.MatchingLabels{clusterv1beta1.PlacementLabel: key.Name}); err != nil {
		return Selection{}, fmt.Errorf("list the decisions of Placement %s: %w", key, err)
	}
	return newSelection(&placement, decisions.Items, bound), nil
}

func newSelection(placement *clusterv1beta1.Placement, decisions []clusterv1beta1.PlacementDecision, bound []labels.Selector) Selection {
	s := Selection{decided: make(sets.Set[string], 100*len(decisions)), sets: bound}
	listed := 0
	for i := range decisions {
		if owner := metav1.GetControllerOf(&decisions[i]); owner != nil && owner.Kind == "Placement" && owner.UID != placement.UID {
			continue // left by an earlier Placement of the same name
		}
		for _, d := range decisions[i].Status.Decisions {
			s.decided.Insert(d.ClusterName)
			listed++
		}
	}
	// With scheduling disabled someone else writes the decisions, and nobody writes the status.
	external := placement.Annotations[clusterv1beta1.PlacementDisableAnnotation] == "true"
	s.consistent = listed == len(s.decided) && (external || listed == int(placement.Status.NumberOfSelectedClusters))

	if c := meta.FindStatusCondition(placement.Status.Conditions, clusterv1beta1.PlacementConditionMisconfigured); c != nil && c.Status == metav1.ConditionTrue {
		s.Fault = condition.Cause{Reason: "PlacementMisconfigured", Message: fmt.Sprintf("Placement %q is misconfigured: %s", placement.Name, c.Message)}
	} else if len(bound) == 0 {
		s.Fault = condition.Cause{Reason: "NoClusterSetBound", Message: fmt.Sprintf(
			"no ManagedClusterSet is bound to namespace %q; ask an administrator for a ManagedClusterSetBinding", placement.Namespace)}
	}
	return s
}

// readBoundSets reads only the named sets, if any are named.
func readBoundSets(ctx context.Context, r client.Reader, namespace string, named ...string) ([]labels.Selector, error) {
	var bindings clusterv1beta2.ManagedClusterSetBindingList
	if err := r.List(ctx, &bindings, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the ManagedClusterSetBindings in %s: %w", namespace, err)
	}
	var selectors []labels.Selector
	for _, binding := range bindings.Items {
		// OCM's placement controller goes by the binding's name, and its webhook checks the right to bind spec.clusterSet.
		if binding.Name != binding.Spec.ClusterSet || len(named) > 0 && !slices.Contains(named, binding.Name) {
			continue
		}
		var set clusterv1beta2.ManagedClusterSet
		if err := r.Get(ctx, client.ObjectKey{Name: binding.Name}, &set); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read ManagedClusterSet %s: %w", binding.Name, err)
		}
		selectors = append(selectors, selectorOf(&set))
	}
	return selectors, nil
}

func selectorOf(set *clusterv1beta2.ManagedClusterSet) labels.Selector {
	switch set.Spec.ClusterSelector.SelectorType {
	case "", clusterv1beta2.ExclusiveClusterSetLabel:
		return labels.SelectorFromValidatedSet(labels.Set{clusterv1beta2.ClusterSetLabel: set.Name})
	case clusterv1beta2.LabelSelector:
		if selector, err := metav1.LabelSelectorAsSelector(set.Spec.ClusterSelector.LabelSelector); err == nil {
			return selector
		}
	}
	return labels.Nothing()
}
