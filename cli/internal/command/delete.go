package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

type deleteApp struct {
	*session
	yes, wait, approve bool
	timeout            time.Duration
}

func (s *session) delete() *cobra.Command {
	c := &deleteApp{session: s}
	cmd := &cobra.Command{
		Use:   "delete APP",
		Short: "Delete an app from the hub and from every cluster",
		Long: `Delete an app from the hub and from every cluster, and wait until each has confirmed.

The app's removal policy says whether its workloads go too. If more clusters would lose it
than its budget allows, nothing is removed until that is approved. The deletion carries on
if this command stops; run it again to go on waiting.`,
		Example:           s.examples("delete orders -n shop", "delete orders -n shop --yes --approve-removal"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	yesFlag(cmd, &c.yes)
	cmd.Flags().BoolVar(&c.wait, "wait", true, "Wait until every cluster has confirmed")
	cmd.Flags().BoolVar(&c.approve, "approve-removal", false, "Approve the removal if the budget holds it")
	timeoutFlag(cmd, &c.timeout, 5*time.Minute)
	return cmd
}

func (c *deleteApp) run(ctx context.Context, name string) error {
	if c.approve && !c.wait {
		return errors.New("--approve-removal has to wait for the hub to name the held set; drop --wait=false")
	}
	object, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	replicas, err := c.replicas(ctx)
	if err != nil {
		return err
	}
	app := view.OfApp(object, replicas)
	if err := c.announce(ctx, app); err != nil {
		return err
	}
	if err := c.hub.Delete(ctx, object); err != nil {
		return err
	}
	if !c.wait {
		c.out.Linef("Deletion has begun. Follow it with: %s", c.suggestFor("status", object))
		return nil
	}
	return c.follow(ctx, app)
}

// announce says what will be lost, and asks if there is someone to ask.
func (c *deleteApp) announce(ctx context.Context, app view.App) error {
	clusters := output.Count(app.Status.Summary.Selected+app.Status.Summary.Leaving, "cluster")
	c.out.Linef("%s will lose %s: %s.", clusters, app.ID(), steer.DescribePolicy(app.FleetApplication))
	if !app.Observed() && app.DeletionTimestamp == nil {
		c.out.Linef("That count may be out of date, since the hub has not yet reported on generation %d.", app.Generation)
	}
	if c.yes || !c.interactive {
		return nil
	}
	if err := c.confirm("Delete " + app.ID() + "?"); err != nil {
		return err
	}
	now, err := c.app(ctx, app.ID())
	if err == nil && now.Generation != app.Generation {
		return fmt.Errorf("%s changed while you were asked, so it was not deleted; run the command again", app.ID())
	}
	return err
}

func (c *deleteApp) follow(ctx context.Context, app view.App) error {
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()
	uid := app.UID
	err := c.hub.Follow(ctx, client.ObjectKeyFromObject(app), hub.Follower[v1alpha1.FleetApplication]{
		See: func(object *v1alpha1.FleetApplication, replicas hub.Replicas) (bool, error) {
			if object == nil || object.UID != uid {
				return true, nil
			}
			app = view.OfApp(object, replicas)
			return false, c.step(ctx, app)
		},
		Lost: c.lost,
	})
	switch {
	case err == nil:
		c.out.Linef("Deleted %s.", app.ID())
	case errors.Is(err, context.DeadlineExceeded):
		c.printClusters(app)
		return fmt.Errorf("%s is not gone after %s: %s\nThe deletion carries on. Follow it with: %s",
			app.ID(), c.timeout, strings.Join(c.pending(app), "\n"), c.suggestFor("status", app.FleetApplication))
	}
	return err
}

func (c *deleteApp) step(ctx context.Context, app view.App) error {
	held := app.Status.HeldRemoval
	// A hold from before the deletion is of another set.
	if held == nil || !app.Observed() || app.Annotations[v1alpha1.AnnotationApproveRemoval] == held.ID {
		lines := c.pending(app)
		lines[0] = "Waiting: " + lines[0]
		c.log.Progress(lines...)
		return nil
	}
	if !c.approve {
		return fmt.Errorf("%s is marked for deletion, but its budget holds the removal from %s\nApprove it with: %s",
			app.ID(), describeHeld(held), c.suggestFor("approve-removal", app.FleetApplication, "--id", held.ID))
	}
	if err := c.hub.Annotate(ctx, app.DeepCopy(), v1alpha1.AnnotationApproveRemoval, held.ID); err != nil {
		return fmt.Errorf("approve the removal: %w", err)
	}
	c.out.Linef("Approved the removal from %s", describeHeld(held))
	return nil
}

// pending says what the deletion waits for, and then what can be done about it.
func (c *deleteApp) pending(app view.App) []string {
	left := app.Status.Summary.Leaving + app.Status.Summary.Selected
	switch {
	case app.Replicas.Down():
		return []string{app.Replicas.Absence()}
	case !app.Observed() || app.Status.HeldRemoval != nil:
		return []string{"the hub has not yet ordered the removal"}
	case left == 0:
		return []string{"every cluster has confirmed, but the app still has the finalizers " + strings.Join(app.Finalizers, ", ")}
	}
	return append([]string{output.Count(left, "cluster") + " not confirmed"}, c.forgetHint(app)...)
}
