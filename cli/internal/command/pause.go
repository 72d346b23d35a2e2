package command

import (
	"context"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

func (s *session) pause() *cobra.Command {
	return s.steering(&cobra.Command{
		Use:   "pause APP",
		Short: "Keep every cluster at what it has",
		Long: `Keep every cluster at what it has, until "resume". A pause also holds later revisions.

Clusters that already have an order carry it out. A failure is still rolled back, and a
cluster that leaves the Placement still loses the app.`,
		Example: s.examples("pause orders -n shop"),
	}, s.runPause)
}

func (s *session) runPause(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if view.IsPaused(app) {
		s.out.Linef("%s is already paused.", view.ID(app))
	} else {
		if err := s.ask(ctx, app, v1alpha1.AnnotationPause, "true"); err != nil {
			return err
		}
		s.out.Linef("Paused %s: no further cluster is given a change. A failure is still rolled back.", view.ID(app))
	}
	s.out.Linef("Go on with: %s", s.suggestFor("resume", app))
	return nil
}
