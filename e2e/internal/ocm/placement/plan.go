package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 100

type verb int

const (
	create verb = iota
	update
	updateStatus
	remove
)

// A write is one API call. Successive writes to an object share it, and so its resourceVersion.
type write struct {
	verb   verb
	object client.Object
	// decisions are given to the object just before the call, since creating it drops its status.
	decisions []clusterv1beta1.ClusterDecision
}

// plan returns the writes of one pass, in OCM's order: each decision, the surplus ones, the Placement's status.
// It takes a second pass to settle, because a decision whose clusters change keeps its old labels in the first.
func plan(w world, now time.Time) (writes []write, recheckIn time.Duration) {
	p := w.placement
	if p.DeletionTimestamp != nil || p.Annotations[clusterv1beta1.PlacementDisableAnnotation] == "true" {
		return nil, 0
	}
	selected, selectErr := selectClusters(w, now)
	groups, groupErr := groupClusters(p.Spec.DecisionStrategy.GroupStrategy, selected.clusters)

	surplus := map[string]*clusterv1beta1.PlacementDecision{}
	for i := range w.decisions {
		surplus[w.decisions[i].Name] = &w.decisions[i]
	}
	next := p.DeepCopy()
	next.Status.NumberOfSelectedClusters = int32(len(selected.clusters))
	next.Status.DecisionGroups = nil
	n := 0
	for index, g := range groups {
		status := clusterv1beta1.DecisionGroupStatus{
			DecisionGroupIndex: int32(index), DecisionGroupName: g.name, ClustersCount: int32(len(g.clusters)),
		}
		for _, page := range pages(g.clusters) {
			n++
			want := newDecision(p, n, index, g.name)
			writes = append(writes, rewrite(surplus[want.Name], want, page)...)
			delete(surplus, want.Name)
			status.Decisions = append(status.Decisions, want.Name)
		}
		next.Status.DecisionGroups = append(next.Status.DecisionGroups, status)
	}
	for _, name := range slices.Sorted(maps.Keys(surplus)) {
		writes = append(writes, write{verb: remove, object: surplus[name].DeepCopy()})
	}

	for _, c := range []metav1.Condition{misconfigured(cmp.Or(selectErr, groupErr)), satisfied(p.Spec, selected)} {
		c.LastTransitionTime = metav1.NewTime(now)
		meta.SetStatusCondition(&next.Status.Conditions, c)
	}
	if !equality.Semantic.DeepEqual(next.Status, p.Status) {
		writes = append(writes, write{verb: updateStatus, object: next})
	}
	return writes, selected.recheckIn
}

// pages has one empty page for no clusters.
func pages(clusters []string) [][]clusterv1beta1.ClusterDecision {
	all := make([]clusterv1beta1.ClusterDecision, len(clusters))
	for i, name := range clusters {
		all[i].ClusterName = name
	}
	if len(all) == 0 {
		return [][]clusterv1beta1.ClusterDecision{all}
	}
	return slices.Collect(slices.Chunk(all, pageSize))
}

func newDecision(p *clusterv1beta1.Placement, n, groupIndex int, groupName string) *clusterv1beta1.PlacementDecision {
	return &clusterv1beta1.PlacementDecision{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.Namespace,
		Name:      fmt.Sprintf("%s-decision-%d", p.Name, n),
		Labels: map[string]string{
			clusterv1beta1.PlacementLabel:          p.Name,
			clusterv1beta1.DecisionGroupIndexLabel: strconv.Itoa(groupIndex),
			clusterv1beta1.DecisionGroupNameLabel:  groupName,
		},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p, schema.GroupVersion(clusterv1beta1.GroupVersion).WithKind("Placement"))},
	}}
}

func rewrite(have, want *clusterv1beta1.PlacementDecision, page []clusterv1beta1.ClusterDecision) []write {
	switch {
	case have == nil && len(page) == 0:
		return []write{{verb: create, object: want}}
	case have == nil:
		return []write{{verb: create, object: want}, {verb: updateStatus, object: want, decisions: page}}
	case !slices.Equal(have.Status.Decisions, page):
		return []write{{verb: updateStatus, object: have.DeepCopy(), decisions: page}}
	}
	relabelled := have.DeepCopy()
	maps.Copy(relabelled.Labels, want.Labels)
	if maps.Equal(relabelled.Labels, have.Labels) {
		return nil
	}
	return []write{{verb: update, object: relabelled}}
}

func misconfigured(err error) metav1.Condition {
	c := metav1.Condition{Type: clusterv1beta1.PlacementConditionMisconfigured}
	if err != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Misconfigured", err.Error()
	} else {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "Succeedconfigured", "The placement is valid"
	}
	return c
}

func satisfied(spec clusterv1beta1.PlacementSpec, s selection) metav1.Condition {
	c := metav1.Condition{Type: clusterv1beta1.PlacementConditionSatisfied, Status: metav1.ConditionFalse}
	switch {
	case s.boundSets == 0:
		c.Reason, c.Message = "NoManagedClusterSetBindings", "No cluster set is bound to this namespace"
	case s.eligibleSets == 0:
		c.Reason, c.Message = "NoIntersection", "None of spec.clusterSets is bound to this namespace"
	case s.reachable == 0:
		c.Reason, c.Message = "AllManagedClusterSetsEmpty", "The bound cluster sets are empty"
	case len(s.clusters) == 0:
		c.Reason, c.Message = "NoManagedClusterMatched", "No cluster matches"
	case spec.NumberOfClusters != nil && len(s.clusters) < int(*spec.NumberOfClusters):
		c.Reason, c.Message = "NotAllDecisionsScheduled", "Fewer clusters match than spec.numberOfClusters"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "AllDecisionsScheduled", "Every decision is made"
	}
	return c
}
