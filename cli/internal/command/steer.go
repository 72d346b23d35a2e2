package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

// steering completes a command that acts on one app's rollout.
func (s *session) steering(cmd *cobra.Command, act func(context.Context, *v1alpha1.FleetApplication) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneName, s.completeApps()
	cmd.RunE = s.connected(func(ctx context.Context, name string) error {
		app, err := s.app(ctx, name)
		if err != nil {
			return err
		}
		if app.DeletionTimestamp != nil {
			return fmt.Errorf("%s is being deleted, so there is nothing to %s", view.ID(app), cmd.Name())
		}
		return act(ctx, app)
	})
	return cmd
}

// refusal adds the command that helps to the reason why a verb does not apply, if there is one.
func (s *session) refusal(app *v1alpha1.FleetApplication, err error) error {
	if errors.Is(err, steer.ErrUnreported) {
		return fmt.Errorf("%w. See: %s", err, s.suggestFor("status", app))
	}
	return err
}

// ask records a verb. It is kept even if no hub is running, and then waits for one.
func (s *session) ask(ctx context.Context, app *v1alpha1.FleetApplication, annotation, value string) error {
	if _, err := s.replicas(ctx); err != nil {
		return err
	}
	return s.hub.Annotate(ctx, app.DeepCopy(), annotation, value)
}

// sayNext ends the output of a verb that sets clusters moving.
func (s *session) sayNext(app *v1alpha1.FleetApplication) {
	if view.IsPaused(app) {
		s.out.Linef("The app is paused, so no cluster changes until: %s", s.suggestFor("resume", app))
		return
	}
	s.sayFollow(app)
}

func (s *session) sayFollow(app *v1alpha1.FleetApplication) {
	s.out.Linef("Follow it with: %s", s.suggestFor("status", app, "--watch"))
}
