package forecast

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/hub/internal/application"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
)

// maxSources bounds the look-ups of one question, since a cluster's own labels can name a branch.
const maxSources = 1024

// errUnpinned asks for the same rehearsal again after lookUp.
var errUnpinned = errors.New("a source has not been looked up")

// sources are the pins of one question. A repository is asked only once a second, so the apps look theirs up together.
type sources struct {
	// pins is nil if pinning is off.
	pins   application.Pins
	found  map[render.Source]rollout.Resolution
	wanted sets.Set[render.Source]
}

func newSources(pins application.Pins) *sources {
	return &sources{pins: pins, found: map[render.Source]rollout.Resolution{}}
}

// rehearse runs the planner on what has been found, and notes what else it asks for.
func (s *sources) rehearse(ctx context.Context, in rollout.Input, now time.Time) (rollout.Forecast, error) {
	missing := sets.New[render.Source]()
	if s.pins != nil {
		in.Resolve = func(source render.Source) rollout.Resolution {
			found, ok := s.found[source]
			if !ok {
				missing.Insert(source)
				found.Pending = true
			}
			return found
		}
	}
	forecast, err := rollout.Foresee(ctx, in, now)
	if err != nil || len(missing) == 0 {
		return forecast, err
	}
	wanted := s.wanted.Union(missing)
	if len(s.found)+len(wanted) > maxSources {
		return forecast, fmt.Errorf("the plan needs more than %d different branches, tags or ranges, which is the limit", maxSources)
	}
	s.wanted = wanted
	return forecast, errUnpinned
}

// lookUp takes only a part of the time that ctx has left, so that a silent repository never fails the whole question.
func (s *sources) lookUp(ctx context.Context, namespace string) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	maps.Copy(s.found, s.pins.Once(ctx, namespace, s.wanted.UnsortedList()))
	s.wanted = nil
}
