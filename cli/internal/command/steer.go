package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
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
			return fmt.Errorf("%s is being deleted, so there is nothing to %s", id(app), cmd.Name())
		}
		return act(ctx, app)
	})
	return cmd
}

// current refuses a status from before the last edit: the edit replaces what it names, and the verb would lapse unnoticed.
func (s *session) current(app *v1alpha1.FleetApplication) error {
	if app.Status.ObservedGeneration == app.Generation {
		return nil
	}
	return fmt.Errorf("the hub has not yet reported on generation %d of %s, so nothing was changed; try again once it has. See: %s",
		app.Generation, id(app), s.suggestFor("status", app))
}

// inFlight returns the rollout that a verb is to act on, or why there is none.
func (s *session) inFlight(verb string, app *v1alpha1.FleetApplication) (*v1alpha1.RolloutStatus, error) {
	if err := s.current(app); err != nil {
		return nil, err
	}
	r := app.Status.Rollout
	switch {
	case isInFlight(r):
		return r, nil
	case app.Spec.Rollout == nil:
		return nil, fmt.Errorf("%s has no spec.rollout, so there is nothing to %s", id(app), verb)
	case r == nil:
		return nil, fmt.Errorf("no rollout of %s has begun, so there is nothing to %s", id(app), verb)
	}
	return nil, fmt.Errorf("the rollout of revision %d of %s has ended as %s, so there is nothing to %s", r.Revision, id(app), r.Phase, verb)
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
	if isPaused(app) {
		s.out.Linef("The app is paused, so no cluster changes until: %s", s.suggestFor("resume", app))
		return
	}
	s.sayFollow(app)
}

func (s *session) sayFollow(app *v1alpha1.FleetApplication) {
	s.out.Linef("Follow it with: %s", s.suggestFor("status", app, "--watch"))
}
