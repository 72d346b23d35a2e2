package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

func (s *session) retry() *cobra.Command {
	return s.steering(&cobra.Command{
		Use:     "retry APP",
		Short:   "Try again a revision that was rolled back, halted or undone",
		Long:    "Try again a revision that was rolled back, halted or undone. It starts at the first wave.",
		Example: s.examples("retry orders -n shop"),
	}, s.runRetry)
}

func (s *session) runRetry(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if err := steer.Current(app); err != nil {
		return s.refusal(app, err)
	}
	r, revision := app.Status.Rollout, view.ToRetry(app)
	switch {
	case app.Spec.Rollout == nil:
		return fmt.Errorf("%s has no spec.rollout, so there is nothing to retry", view.ID(app))
	case view.IsInFlight(r):
		return fmt.Errorf("the rollout of revision %d of %s is still in flight (%s), so there is nothing to retry", r.Revision, view.ID(app), r.Phase)
	case revision == 0:
		return fmt.Errorf("the latest revision of %s was not rolled back, halted or undone, so there is nothing to retry", view.ID(app))
	}
	if err := s.ask(ctx, app, v1alpha1.AnnotationRetry, r.ID); err != nil {
		return err
	}
	s.out.Linef("Retrying %s of %s, from the first wave.", view.DescribeRevision(app, revision), view.ID(app))
	s.sayNext(app)
	return nil
}
