package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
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
	}, c.run)
	cmd.Flags().BoolVar(&c.full, "full", false, "Give the revision to every wave at once")
	return cmd
}

func (c *promote) run(ctx context.Context, app *v1alpha1.FleetApplication) error {
	r, err := c.inFlight("promote", app)
	if err != nil {
		return err
	}
	gate, effect := r.Gate, describeGate(r.Gate)
	switch full := r.ID + "/full"; {
	case app.Annotations[v1alpha1.AnnotationAbort] == r.ID:
		return fmt.Errorf("the rollout of revision %d of %s is being aborted, so there is nothing to promote", r.Revision, id(app))
	case c.full:
		gate, effect = full, "every wave gets it at once"
	case app.Annotations[v1alpha1.AnnotationPromote] == full: // which a gate must not overwrite
		return fmt.Errorf("revision %d of %s is already promoted to every wave", r.Revision, id(app))
	case gate == "":
		return fmt.Errorf("revision %d of %s waits at no approval or soak, so there is nothing to promote; it is %s: %s",
			r.Revision, id(app), r.Phase, r.Message)
	}
	if err := c.ask(ctx, app, v1alpha1.AnnotationPromote, gate); err != nil {
		return err
	}
	c.out.Linef("Promoted %s of %s: %s.", describeRevision(app, r.Revision), id(app), effect)
	c.sayNext(app)
	return nil
}

// describeGate reads ID/WAVE/start or ID/WAVE/soak.
func describeGate(gate string) string {
	_, place, _ := strings.Cut(gate, "/")
	wave, kind, _ := strings.Cut(place, "/")
	if kind == "soak" {
		return fmt.Sprintf("wave %q skips the rest of its soak", wave)
	}
	return fmt.Sprintf("wave %q is approved", wave)
}
