package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
)

func (s *session) abort() *cobra.Command {
	return s.steering(&cobra.Command{
		Use:   "abort APP",
		Short: "Roll back the rollout that is in flight",
		Long: `Roll back the rollout that is in flight, whatever its onFailure says.

Every cluster that it touched returns to the stable revision at once. If there is none, the
rollout halts. The revision is not tried again until its source changes, or you run "retry".`,
		Example: s.examples("abort orders -n shop"),
	}, s.runAbort)
}

func (s *session) runAbort(ctx context.Context, app *v1alpha1.FleetApplication) error {
	step, err := steer.Abort(app)
	if err != nil {
		if _, none := undoTarget(app); none == nil && steer.Current(app) == nil {
			return fmt.Errorf("%w\nReturn to an earlier revision with: %s", err, s.suggestFor("undo", app))
		}
		return s.refusal(app, err)
	}
	if err := s.ask(ctx, app, v1alpha1.AnnotationAbort, step.Target); err != nil {
		return err
	}
	s.out.Linef("Aborted %s: %s.", step.Subject, step.Effect)
	s.out.Linef("See how they stand with: %s", s.suggestFor("status", app))
	return nil
}
