package inventory

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// tend is the pass that marks a stale cluster's mirrors, removes those of a cluster that is to have none, and
// disarms any that was edited, with or without a stream.
func (t *Topic) tend(ctx context.Context, cluster string) (time.Duration, error) {
	c := t.Fleet.Cluster(cluster)
	var since time.Time
	if mirrored(c) {
		since = staleSince(c.Fleet.Status)
	}
	var errs []error
	for name, is := range t.mirrors.of(cluster) {
		if mirrored(c) && is.tended(since) {
			continue
		}
		if len(errs) == perPass {
			return gather, errors.Join(errs...)
		}
		err := t.tendOne(ctx, cluster, name, mirrored(c), since)
		if err != nil {
			err = fmt.Errorf("mirror %s: %w", name, err)
		}
		errs = append(errs, err)
	}
	return 0, errors.Join(errs...)
}

func (t *Topic) tendOne(ctx context.Context, cluster, name string, keep bool, since time.Time) error {
	live, err := t.mirrors.get(ctx, cluster, name)
	switch {
	case err != nil:
		return err
	case !keep:
		return t.mirrors.remove(ctx, live)
	case live == nil || !isMirror(live):
		return nil
	}
	is := recordOf(live)
	if is.tended(since) {
		return nil
	}
	if !is.intact {
		spoil(live)
	}
	if !since.IsZero() {
		markStale(live, since)
	}
	return t.mirrors.put(ctx, live)
}

// tended reports whether the leader has nothing to do for a mirror. since is zero unless its cluster is stale.
func (r record) tended(since time.Time) bool {
	return r.disarmed && (since.IsZero() || r.stale && r.intact)
}
