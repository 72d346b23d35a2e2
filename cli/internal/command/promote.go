package command

import (
	"context"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
)

type promote struct {
	*session
	full bool
}

func (s *session) promote() *cobra.Command {
	c := &promote{session: s}
	cmd := s.steering(&cobra.Command{
		Use:   "promote APP",
		Short: "Pass the approval or soak that a rollout waits at",
		Long: `Pass the approval or soak that a rollout waits at, and no later one.

With --full, every cluster gets the revision at once, past all approvals, soaks, windows and
limits on concurrency. Failures still fail the rollout. Either form needs the verb "approve"
on the FleetApplication.`,
		Example: s.examples("promote orders -n shop", "promote orders -n shop --full"),
	}, c.run)
	cmd.Flags().BoolVar(&c.full, "full", false, "Give the revision to every wave at once")
	return cmd
}

func (c *promote) run(ctx context.Context, app *v1alpha1.FleetApplication) error {
	step, err := steer.Promote(app, c.full)
	if err != nil {
		return c.refusal(app, err)
	}
	if err := c.ask(ctx, app, v1alpha1.AnnotationPromote, step.Target); err != nil {
		return err
	}
	c.out.Linef("Promoted %s: %s.", step.Subject, step.Effect)
	c.sayNext(app)
	return nil
}
