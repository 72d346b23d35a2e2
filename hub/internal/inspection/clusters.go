package inspection

import (
	"context"
	"errors"
	"maps"
	"slices"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
)

// clusters says how an app stands on each cluster that it was given to.
func (r *reconciler) clusters(ctx context.Context, in *v1alpha1.FleetInspection) (any, error) {
	l, err := r.ledger(in)
	if err != nil {
		return nil, err
	}
	bound, err := membership.BoundTo(ctx, r.client, in.Namespace)
	if err != nil {
		return nil, err
	}
	all := make([]answer.Cluster, 0, len(l.Members))
	for _, name := range slices.Sorted(maps.Keys(l.Members)) {
		if c := r.Fleet.Cluster(name); bound(c) {
			o, entry := rollout.Standing(l, c), answer.Cluster{Name: name}
			entry.State, entry.Layer, entry.Message = o.State, o.Layer, o.Message
			if a := l.Members[name]; !a.Leaving() {
				entry.Revision = a.Revision
			}
			all = append(all, entry)
		}
	}
	return fit(all), nil
}

// fit drops messages, from the last, until the answer is small enough. Every cluster keeps its state.
func fit(all []answer.Cluster) answer.Clusters {
	for keep := len(all); keep > 0; {
		if _, err := answer.Encode(answer.Clusters{Clusters: all}); !errors.Is(err, answer.ErrTooLarge) {
			break
		}
		keep /= 4
		for i := keep; i < len(all); i++ {
			all[i].Message = ""
		}
	}
	return answer.Clusters{Clusters: all}
}
