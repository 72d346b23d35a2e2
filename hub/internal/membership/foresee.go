package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

// WhatIf is a change that has not been made.
type WhatIf struct {
	// Placement, if set, replaces the query's.
	Placement *clusterv1beta1.Placement
	// Cluster returns a cluster as it would be, and Relabelled names those that differ.
	Cluster    func(name string) fleet.Cluster
	Relabelled []string
}

// Forecast is where Settle would end, once OCM has caught up and every grace is over.
type Forecast struct {
	Result
	// Absent are the members that would leave, or be held.
	Absent []string
	// Lingering are the members that no longer fit, and stay only because OCM cannot reach them.
	Lingering []string
	Grace     time.Duration
}

// Foresee keeps no state, and starts no grace. What the change does not touch, it takes from OCM's own decisions.
func Foresee(ctx context.Context, r client.Reader, q Query, change WhatIf, now time.Time) (Forecast, error) {
	q.Record = q.Record.ownedBy(q.Owner.GetUID())
	selection, err := Read(ctx, r, q.placement())
	if err != nil {
		return Forecast{}, err
	}
	unfit, err := selection.reschedule(ctx, r, q, change, now)
	if err != nil {
		return Forecast{}, fmt.Errorf("cannot predict Placement %q: %w", q.Placement, err)
	}
	f, absent := Forecast{Grace: q.grace()}, map[string]time.Time{}
	f.Selected = gather(&q, &selection, change.Cluster)
	for _, name := range q.Members {
		switch c := change.Cluster(name); {
		case selection.Selects(c):
		case c.Reachable():
			absent[name], f.Absent = now.Add(-f.Grace), append(f.Absent, name)
		case unfit.Has(name):
			f.Lingering = append(f.Lingering, name)
		}
	}
	f.Selection, f.Removal = selection, decide(q, selection, absent, now)
	return f, nil
}

// reschedule does what OCM would do about a change. It returns the clusters that it found out for more than a taint.
func (s *Selection) reschedule(ctx context.Context, r client.Reader, q Query, change WhatIf, now time.Time) (unfit sets.Set[string], err error) {
	placement := &clusterv1beta1.Placement{}
	if err := client.IgnoreNotFound(r.Get(ctx, q.placement(), placement)); err != nil {
		return nil, err
	}
	edited := change.Placement != nil && (placement.Name == "" || !equality.Semantic.DeepEqual(essence(change.Placement), essence(placement)))
	switch {
	case !edited && (len(change.Relabelled) == 0 || s.Fault.Reason != ""):
		return nil, nil
	case placement.Annotations[clusterv1beta1.PlacementDisableAnnotation] == "true",
		edited && change.Placement.Annotations[clusterv1beta1.PlacementDisableAnnotation] == "true":
		return nil, errors.New("its scheduling is disabled, so something other than OCM writes its decisions")
	case edited:
		placement = change.Placement
		if s.consistent = true; len(s.sets) > 0 {
			s.Fault = condition.Cause{}
		}
	}
	f, err := newFilter(placement.Spec)
	if err != nil {
		return nil, fmt.Errorf("%w; OCM would select no cluster", err)
	}
	eligible, err := readBoundSets(ctx, r, q.Owner.GetNamespace(), placement.Spec.ClusterSets...)
	if err != nil {
		return nil, err
	}
	fitting, names := s.decided.Clone(), change.Relabelled
	if edited || placement.Spec.NumberOfClusters != nil {
		fitting = sets.New[string]()
		if names, err = clusterNames(ctx, r); err != nil {
			return nil, err
		}
	}
	unfit = sets.New[string]()
	for _, name := range names {
		c := change.Cluster(name)
		if fitting.Delete(name); !c.Attached() {
			continue
		}
		matches := false
		if (Selection{sets: eligible}).Bound(c) {
			if matches, err = f.matches(c.Managed); err != nil {
				return nil, err
			}
		}
		if !matches {
			unfit.Insert(name)
		} else if f.repelled(c.Managed, s.decided.Has(name), now) == nil {
			fitting.Insert(name)
		}
	}
	s.decided, err = limit(placement.Spec, fitting, s.decided)
	return unfit, err
}

// essence is a spec as the API server would store it, less what selects no cluster.
func essence(placement *clusterv1beta1.Placement) *clusterv1beta1.PlacementSpec {
	spec := placement.Spec.DeepCopy()
	spec.DecisionStrategy = clusterv1beta1.DecisionStrategy{}
	spec.PrioritizerPolicy.Mode = cmp.Or(spec.PrioritizerPolicy.Mode, clusterv1beta1.PrioritizerPolicyModeAdditive)
	for i := range spec.PrioritizerPolicy.Configurations {
		c := &spec.PrioritizerPolicy.Configurations[i]
		if c.Weight = cmp.Or(c.Weight, 1); c.ScoreCoordinate != nil {
			c.ScoreCoordinate.Type = cmp.Or(c.ScoreCoordinate.Type, clusterv1beta1.ScoreCoordinateTypeBuiltIn)
		}
	}
	for i := range spec.Tolerations {
		spec.Tolerations[i].Operator = cmp.Or(spec.Tolerations[i].Operator, clusterv1beta1.TolerationOpEqual)
	}
	for i := range spec.SpreadPolicy.SpreadConstraints {
		c := &spec.SpreadPolicy.SpreadConstraints[i]
		c.MaxSkew, c.WhenUnsatisfiable = cmp.Or(c.MaxSkew, 1), cmp.Or(c.WhenUnsatisfiable, clusterv1beta1.ScheduleAnyway)
	}
	return spec
}

func clusterNames(ctx context.Context, r client.Reader) ([]string, error) {
	var clusters clusterv1.ManagedClusterList
	err := r.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	names := make([]string, len(clusters.Items))
	for i := range clusters.Items {
		names[i] = clusters.Items[i].Name
	}
	return names, err
}

// MayAdmit reports whether giving a label a value, or none, could bring some cluster into a set that is bound to a namespace.
func MayAdmit(ctx context.Context, r client.Reader, namespace, key string, value *string) (bool, error) {
	edited := labels.Set{}
	if value != nil {
		edited[key] = *value
	}
	bound, err := readBoundSets(ctx, r, namespace)
	return slices.ContainsFunc(bound, func(set labels.Selector) bool {
		requirements, _ := set.Requirements()
		return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key && r.Matches(edited) })
	}), err
}
