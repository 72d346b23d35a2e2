package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

func (s *session) resume() *cobra.Command {
	return &cobra.Command{
		Use:   "resume APP",
		Short: "Lift a pause, or let a restored hub overwrite what its clusters hold",
		Long: `Lift a pause, or let a restored hub overwrite what its clusters hold. If the app is paused,
this lifts the pause and does nothing else.

A hub that was restored from a backup may be behind its clusters. It then leaves them alone
and marks the app Stalled, with the reason HubBehind. Check that the app's spec on this hub
is what they should run, since resuming replaces what they have.`,
		Example:           s.examples("resume orders -n shop"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(s.runResume),
	}
}

func (s *session) runResume(ctx context.Context, name string) error {
	app, err := s.app(ctx, name)
	if err != nil {
		return err
	}
	switch {
	case view.IsPaused(app):
		return s.liftPause(ctx, app)
	case !hubBehind(app) || app.Status.Epoch == "":
		return fmt.Errorf("%s is neither paused nor stalled with the reason %s, so there is nothing to resume; see: %s",
			view.ID(app), v1alpha1.ReasonHubBehind, s.suggestFor("status", app))
	}
	if err := s.ask(ctx, app, v1alpha1.AnnotationTakeOver, app.Status.Epoch); err != nil {
		return err
	}
	s.out.Linef("Resumed %s: this hub's spec will replace what the clusters hold.", view.ID(app))
	s.sayFollow(app)
	return nil
}

func (s *session) liftPause(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if _, err := s.replicas(ctx); err != nil {
		return err
	}
	if err := s.hub.Withdraw(ctx, app, v1alpha1.AnnotationPause); err != nil {
		return err
	}
	s.out.Linef("Resumed %s: it is no longer paused.", view.ID(app))
	if hubBehind(app) {
		s.out.Linef("%s", s.takeOverHint(app))
	} else {
		s.sayFollow(app)
	}
	return nil
}

func (s *session) takeOverHint(app *v1alpha1.FleetApplication) string {
	return "Clusters hold something that this hub did not give them, and keep it. If the spec here is what they should run: " + s.suggestFor("resume", app)
}

func hubBehind(app *v1alpha1.FleetApplication) bool {
	stalled := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionStalled)
	return stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.Reason == v1alpha1.ReasonHubBehind
}
