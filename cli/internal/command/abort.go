package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
)

func (s *session) abort() *cobra.Command {
	return s.steering(&cobra.Command{
		Use:   "abort APP",
		Short: "Roll back the rollout that is in flight",
		Long: `Roll back the rollout that is in flight, whatever its onFailure says.

Every cluster that it touched returns to the stable revision at once. If there is none, the
rollout halts. The revision is not tried again until its source changes, or you run "retry".`,
	}, s.runAbort)
}

func (s *session) runAbort(ctx context.Context, app *v1alpha1.FleetApplication) error {
	r, err := s.inFlight("abort", app)
	if err != nil {
		if _, none := undoTarget(app); none == nil && s.current(app) == nil {
			return fmt.Errorf("%w\nReturn to an earlier revision with: %s", err, s.suggestFor("undo", app))
		}
		return err
	}
	if err := s.ask(ctx, app, v1alpha1.AnnotationAbort, r.ID); err != nil {
		return err
	}
	effect := "there is no stable revision, so it halts and its clusters keep what they have"
	if stable := app.Status.StableRevision; stable != 0 {
		effect = "its clusters return to " + describeRevision(app, stable)
	}
	s.out.Linef("Aborted the rollout of %s of %s: %s.", describeRevision(app, r.Revision), id(app), effect)
	s.out.Linef("See how they stand with: %s", s.suggestFor("status", app))
	return nil
}
