// Package canary picks the clusters that try a change to an enrollment before the others, and records how it stands.
package canary

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

const (
	// DefaultSoak is how long canaries must stay well.
	DefaultSoak = 5 * time.Minute
	// Gathering is how long to wait for fresh canaries, whose agents may still be reconnecting to a new hub.
	Gathering = time.Minute

	defaultPercent = 5
	maxDefault     = 10
	maxSelected    = 100
)

// Eligible reports whether a member of an enrollment is there to stay.
func Eligible(c fleet.Cluster) bool {
	return c.Attached() && !c.Leaving() && !c.Forgotten() && !c.Fleet.Spec.Revoked
}

// Pick returns the first of the eligible members that a selector matches, or with no selector a small share of them.
func Pick(members []fleet.Cluster, selector *metav1.LabelSelector, mayWait bool) ([]fleet.Cluster, error) {
	if selector == nil {
		return pick(members, min((len(members)*defaultPercent+99)/100, maxDefault), mayWait), nil
	}
	wanted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	members = slices.DeleteFunc(slices.Clone(members), func(c fleet.Cluster) bool { return !wanted.Matches(labels.Set(c.Managed.Labels)) })
	return pick(members, min(len(members), maxSelected), mayWait), nil
}

// pick takes fresh clusters, since only their silence says something about a change. Unless it may wait, it makes
// do with fewer, and then with any that OCM reaches: what they run now may be the reason that none is fresh.
func pick(candidates []fleet.Cluster, want int, mayWait bool) []fleet.Cluster {
	picked := slices.DeleteFunc(slices.Clone(candidates), func(c fleet.Cluster) bool { return !c.Fresh || !c.Reachable() })
	switch {
	case len(picked) < want && mayWait:
		return nil
	case len(picked) == 0:
		picked = slices.DeleteFunc(slices.Clone(candidates), func(c fleet.Cluster) bool { return !c.Reachable() })
	}
	// The hub's own cluster says the least about the others.
	if i := slices.IndexFunc(picked, func(c fleet.Cluster) bool { return fleet.IsHub(c.Managed) }); i >= 0 && len(picked) > want {
		picked = slices.Delete(picked, i, i+1)
	}
	return picked[:min(want, len(picked))]
}

// SoakEnd is when canaries that were all seen well at a time will have soaked. One may have been away between two
// looks, or while no hub was running.
func SoakEnd(canaries []fleet.Cluster, well time.Time, soak *metav1.Duration) time.Time {
	for _, c := range canaries {
		for _, kind := range []string{v1alpha1.ConditionConnected, v1alpha1.ConditionFresh} {
			if found := meta.FindStatusCondition(c.Fleet.Status.Conditions, kind); found != nil && found.LastTransitionTime.After(well) {
				well = found.LastTransitionTime.Time
			}
		}
	}
	if soak == nil {
		return well.Add(DefaultSoak)
	}
	return well.Add(soak.Duration)
}
