package command

import (
	"time"

	"golang.org/x/sync/errgroup"
)

// writers is how many objects are written at a time.
const writers = 16

// pauseAfter is the rest between two reads of the whole fleet, so that a large one is read less often.
func pauseAfter(began time.Time) time.Duration { return max(500*time.Millisecond, 2*time.Since(began)) }

func each[T any](items []T, do func(*T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for i := range items {
		group.Go(func() error { return do(&items[i]) })
	}
	return group.Wait()
}
