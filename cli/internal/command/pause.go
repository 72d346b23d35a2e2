package command

import (
	"context"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
)

func (s *session) pause() *cobra.Command {
	return s.steering(&cobra.Command{
		Use:   "pause APP",
		Short: "Keep every cluster at what it has",
		Long: `Keep every cluster at what it has, until "resume". A pause also holds later revisions.

Clusters that already have an order carry it out. A failure is still rolled back, and a
cluster that leaves the Placement still loses the app.`,
	}, s.runPause)
}

func (s *session) runPause(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if isPaused(app) {
		s.out.Linef("%s is already paused.", id(app))
	} else {
		if err := s.ask(ctx, app, v1alpha1.AnnotationPause, "true"); err != nil {
			return err
		}
		s.out.Linef("Paused %s: no further cluster is given a change. A failure is still rolled back.", id(app))
	}
	s.out.Linef("Go on with: %s", s.suggestFor("resume", app))
	return nil
}
