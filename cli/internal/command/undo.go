package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

type undo struct {
	*session
	to     int64
	chosen bool
}

func (s *session) undo() *cobra.Command {
	c := &undo{session: s}
	cmd := s.steering(&cobra.Command{
		Use:   "undo APP",
		Short: "Return to an earlier revision",
		Long: `Return to an earlier revision, by default the restorable one before the stable one. If the
current revision never became stable, as after a halt, the default is the stable one.

A copy of that revision goes through the waves, without their approvals and soaks. The spec
and Git are not changed: the undo lasts until either is, or until "retry". To take back a
rollout in flight, use "abort".`,
		Example: s.examples("history orders -n shop", "undo orders -n shop --to 7"),
		PreRun:  func(cmd *cobra.Command, _ []string) { c.chosen = cmd.Flags().Changed("to") }, // 0 must not mean the default
	}, c.run)
	cmd.Flags().Int64Var(&c.to, "to", 0, `The revision to return to, from "history"`)
	return cmd
}

func (c *undo) run(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if err := steer.Current(app); err != nil {
		return c.refusal(app, err)
	}
	if r := app.Status.Rollout; view.IsInFlight(r) {
		return fmt.Errorf("the rollout of revision %d of %s is in flight (%s), so nothing was undone\nTake it back with: %s",
			r.Revision, view.ID(app), r.Phase, c.suggestFor("abort", app))
	}
	to, err := undoTarget(app)
	if c.chosen {
		to, err = c.to, checkRestorable(app, c.to)
	}
	if err != nil {
		return fmt.Errorf("%w; see: %s", err, c.suggestFor("history", app))
	}
	if err := c.ask(ctx, app, v1alpha1.AnnotationUndo, view.UndoValue(app, to)); err != nil {
		return err
	}
	c.out.Linef("Returning %s from %s to %s, as revision %d. That lasts until the spec or a source changes.",
		view.ID(app), view.DescribeRevision(app, app.Status.Revision), view.DescribeRevision(app, to), view.NewestRevision(app)+1)
	c.sayNext(app)
	return nil
}

// undoTarget is the last good revision before the one that the clusters are given.
func undoTarget(app *v1alpha1.FleetApplication) (int64, error) {
	now, stable := app.Status.Revision, app.Status.StableRevision
	found := view.FindRevision(app, func(r v1alpha1.RevisionStatus) bool { return r.Restorable && r.Number <= stable && r.Number != now })
	if found == nil {
		return 0, fmt.Errorf("%s has no earlier revision that can be restored, so there is nothing to undo", view.ID(app))
	}
	return found.Number, nil
}

func checkRestorable(app *v1alpha1.FleetApplication, number int64) error {
	switch r := view.FindRevision(app, func(r v1alpha1.RevisionStatus) bool { return r.Number == number }); {
	case r == nil:
		return fmt.Errorf("%s has no revision %d in its history", view.ID(app), number)
	case number == app.Status.Revision:
		return fmt.Errorf("%s is already at revision %d", view.ID(app), number)
	case r.Restorable:
		return nil
	case r.Phase == v1alpha1.PhaseCompleted:
		return fmt.Errorf("revision %d of %s is too old to be restored", number, view.ID(app))
	default:
		return fmt.Errorf("revision %d of %s never became stable (%s), so it cannot be restored", number, view.ID(app), r.Phase)
	}
}
