package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/view"
)

type uninstall struct {
	*session
	yes, dryRun bool
	timeout     time.Duration

	// hubless is settled at the start: a hub that stops midway is waited for, since only it can release a cluster.
	hubless bool
	// listed is set once the clusters' last state is printed, which must come before its record is deleted.
	listed bool
}

func (s *session) uninstall() *cobra.Command {
	c := &uninstall{session: s}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take Towline off the fleet, and leave every workload running",
		Long: `Take Towline off the fleet, and leave Argo CD and every workload running.

Each cluster releases its Applications and then loses its agent. After that the
FleetEnrollments, FleetApplications, FleetRollouts and FleetClusters are deleted, so that
the chart and the CRDs can go. Run it while the hub is up, since only a hub can reach the
clusters; without one it does the rest. If it stops, run it again to go on.`,
		Example: s.examples("uninstall --dry-run"),
		Args:    cobra.NoArgs,
		RunE:    s.connected(c.run),
	}
	dryRunFlag(cmd, &c.dryRun)
	yesFlag(cmd, &c.yes)
	timeoutFlag(cmd, &c.timeout, 10*time.Minute)
	return cmd
}

func (c *uninstall) run(ctx context.Context, _ string) error {
	inv, err := c.hub.Inventory(ctx)
	if err != nil {
		return err
	}
	if inv.Empty() {
		c.out.Linef("Towline has no enrollment, app or cluster at %s.", c.hub.Host())
		c.printRemains()
		return nil
	}
	if err := c.checkHub(inv); err != nil {
		return err
	}
	c.hubless = inv.Replicas.Down()
	c.printPlan(inv)
	if c.dryRun {
		c.out.Linef("This was a dry run; nothing was changed.")
		return nil
	}
	if err := c.requireConsent(c.yes, "Uninstall Towline from the whole fleet?"); err != nil {
		return err
	}
	if err := c.carryOut(ctx); err != nil {
		return fmt.Errorf("%w\nNo workload was removed. Go on with: %s", err, c.suggest("uninstall"))
	}
	c.out.Linef("Uninstalled. Argo CD, the Applications and their workloads keep running on every cluster.")
	c.printRemains()
	return nil
}

// checkHub makes sure that a hub which seems gone is not merely out of sight.
func (c *uninstall) checkHub(inv hub.Inventory) error {
	if !inv.Replicas.Known {
		return c.errUnchecked()
	}
	for _, object := range slices.Concat(inv.Enrollments, inv.Ledgers) {
		if inv.Replicas.Down() && object.Namespace != c.hubNamespace && (hub.Finalized(object) || object.Kind == "FleetRollout") {
			return fmt.Errorf("a hub has kept %s in namespace %q, not %q; set --hub-namespace", describeObject(object), object.Namespace, c.hubNamespace)
		}
	}
	return nil
}

func (c *uninstall) carryOut(ctx context.Context) error {
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()
	waiting := "the hub's API server"
	for {
		began := time.Now()
		inv, err := c.hub.Inventory(ctx)
		pause := pauseAfter(began)
		if err == nil && inv.Empty() {
			return nil
		} else if err == nil {
			waiting, err = c.advance(ctx, inv)
			c.log.Progress("Waiting for " + waiting)
		}
		if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("after %s, still waiting for %s", c.timeout, waiting)
			}
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// advance takes the first step that is not done, and says what that waits for. It goes by the inventory alone.
// No app is deleted while a cluster is or could become enrolled: a hub would take that for an order to remove it.
func (c *uninstall) advance(ctx context.Context, inv hub.Inventory) (waiting string, err error) {
	live := slices.DeleteFunc(slices.Clone(inv.Enrollments), func(e hub.Object) bool { return e.DeletionTimestamp != nil })
	enrolled := slices.DeleteFunc(slices.Clone(inv.Clusters), func(fc v1alpha1.FleetCluster) bool { return !view.IsEnrolled(&fc) })
	purge := func(object *hub.Object) error { return c.hub.Purge(ctx, object) }
	switch {
	case len(live) > 0:
		return gone(live), each(live, func(e *hub.Object) error { return c.hub.Discard(ctx, e) })
	case len(enrolled) > 0:
		return c.releasing(enrolled, inv.Replicas), each(enrolled, func(fc *v1alpha1.FleetCluster) error {
			if view.IsLeaving(fc) && !c.hubless {
				return nil
			}
			return c.hub.Dismiss(ctx, fc, c.hubless)
		})
	}
	if !c.listed {
		c.listed = true
		c.printOutcome(inv)
	}
	for _, objects := range [][]hub.Object{slices.Concat(inv.Enrollments, inv.Addons), inv.Apps, inv.Ledgers} {
		if len(objects) > 0 {
			return gone(objects), each(objects, purge)
		}
	}
	return "the FleetClusters to go", each(inv.Clusters, func(fc *v1alpha1.FleetCluster) error { return c.hub.Discard(ctx, fc) })
}
