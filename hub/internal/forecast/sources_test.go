package forecast

import (
	"context"
	"testing"
	"testing/synctest"

	"towline.io/towline/hub/internal/application"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/render"
)

type silentPins struct{ application.Pins }

func (silentPins) Once(ctx context.Context, _ string, _ []render.Source) map[render.Source]rollout.Resolution {
	<-ctx.Done()
	return nil
}

func TestSilentRepositoriesLeaveTimeToAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), answer.Timeout)
		defer cancel()
		s := newSources(silentPins{})
		for round := range 4 {
			if s.lookUp(ctx, "shop"); ctx.Err() != nil {
				t.Fatalf("round %d used up the question's time", round+1)
			}
		}
	})
}
