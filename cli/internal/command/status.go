package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

type status struct {
	*session
	watch   bool
	timeout time.Duration
	format  output.Format
}

func (s *session) status() *cobra.Command {
	c := &status{session: s}
	cmd := &cobra.Command{
		Use:   "status APP",
		Short: "Show how an app stands across the fleet; exit 0 only if it is ready",
		Long: `Show how an app stands across the fleet, and the clusters that most need attention.

A watch shows its progress on standard error, with a bar for each wave. It ends early once
the revision is rolled back or halted.

Exit codes: 0 if the app is ready at its current generation and is not being deleted, or
else 1. If you may list the Leases in the hub's namespace, a hub must also be running.`,
		Example:           s.examples("status orders -n shop --timeout 10m"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	cmd.Flags().BoolVarP(&c.watch, "watch", "w", false, "Follow the app until it is ready, rolled back or halted")
	cmd.Flags().Var((*span)(&c.timeout), "timeout", "Watch, for at most this long")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *status) run(ctx context.Context, name string) error {
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()
	object, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	replicas, err := c.hub.Replicas(ctx)
	if err != nil {
		return err
	}
	c.warnUnchecked(replicas)
	app, waited := view.OfApp(object, replicas), ""
	if (c.watch || c.timeout > 0) && !settled(app) {
		if app, err = c.follow(ctx, app); errors.Is(err, context.DeadlineExceeded) {
			waited = " after " + c.timeout.String()
		} else if err != nil {
			return err
		}
	}
	if warning := view.PinWarning(app.FleetApplication); warning != "" {
		c.log.Linef("warning: %s", warning)
	}
	if !c.format.Structured() {
		c.report(app)
	} else if err := c.out.Object(app.FleetApplication, c.format); err != nil {
		return err
	}
	if !app.IsReady() {
		return fmt.Errorf("%s is not ready%s: %s", app.ID(), waited, c.explain(app))
	}
	return nil
}

// settled reports whether waiting is over. An app that is rejected or being deleted will not become ready by itself.
func settled(app view.App) bool { return app.IsReady() || app.Rejected || app.DeletionTimestamp != nil }

// follow returns the last that it saw of the app.
func (c *status) follow(ctx context.Context, app view.App) (view.App, error) {
	live := c.log.Live(c.logSize)
	defer live.Clear()
	err := c.hub.Follow(ctx, client.ObjectKeyFromObject(app), hub.Follower[v1alpha1.FleetApplication]{
		See: func(object *v1alpha1.FleetApplication, replicas hub.Replicas) (bool, error) {
			if object == nil {
				return true, fmt.Errorf("%s was deleted before it became ready", app.ID())
			}
			if app = view.OfApp(object, replicas); !settled(app) {
				live.Show(c.progress(app)...)
			}
			return settled(app), nil
		},
		Lost: func(err error) {
			live.Show(reconnecting(err))
			app.Ready, app.Why = "Unknown", "the API server was lost, so this status is the last that was seen"
		},
	})
	return app, err
}

func (c *status) progress(app view.App) []string {
	lines := append(rolloutLines(app.FleetApplication), "Clusters:   "+app.Counts(), "Waiting:    "+c.explain(app))
	if warning := view.PinWarning(app.FleetApplication); warning != "" {
		lines = append(lines, "warning: "+warning)
	}
	return append(lines, c.nextSteps(app)...)
}

func reconnecting(err error) string { return fmt.Sprintf("Reconnecting: %v", err) }

func (s *session) lost(err error) { s.log.Progress(reconnecting(err)) }

func (s *session) explain(app view.App) string {
	if app.Replicas.Down() {
		return app.Replicas.Absence()
	}
	return app.Why
}

func (c *status) report(app view.App) {
	c.out.Linef("App:        %s (generation %d)", app.ID(), app.Generation)
	c.out.Linef("Placement:  %s", app.Spec.PlacementRef.Name)
	c.out.Linef("Ready:      %s: %s", app.Ready, c.explain(app))
	c.out.Linef("Clusters:   %s", app.Counts())
	if now, stable := app.Status.Revision, app.Status.StableRevision; now != 0 {
		c.out.Linef("Current:    %s", view.DescribeRevision(app.FleetApplication, now))
		if stable != 0 && stable != now {
			c.out.Linef("Stable:     %s", view.DescribeRevision(app.FleetApplication, stable))
		}
	}
	for _, line := range rolloutLines(app.FleetApplication) {
		c.out.Linef("%s", line)
	}
	c.printCommand(app.Status.Command)
	if len(app.Status.Conditions) > 0 {
		table := output.Table{Columns: []string{"CONDITION", "STATUS", "REASON", "AGE", "MESSAGE"}, Wide: []string{"GENERATION"}}
		for _, x := range app.Status.Conditions {
			if x.ObservedGeneration != app.Generation {
				x.Message = fmt.Sprintf("(of generation %d) %s", x.ObservedGeneration, x.Message)
			}
			table.Add(x.Type, x.Status, x.Reason, output.Age(x.LastTransitionTime.Time, c.hub.Now()), x.Message, x.ObservedGeneration)
		}
		c.out.Linef("")
		c.out.Table(table, c.format)
	}
	c.printClusters(app)
	if command := app.Status.Command; command != nil {
		c.printOutcomes(withoutSuccesses(*command))
	}
	if steps := c.nextSteps(app); len(steps) > 0 {
		c.out.Linef("")
		for _, line := range steps {
			c.out.Linef("%s", line)
		}
	}
}

func (c *status) printCommand(command *v1alpha1.CommandStatus) {
	if command == nil {
		return
	}
	if command.Sequence != 0 {
		c.out.Linef("Command:    %s, %s ago: %s", command.Verb, output.Age(time.UnixMilli(command.Sequence), c.hub.Now()), countOutcomes(*command))
	}
	if command.Rejected != "" {
		c.out.Linef("Ignored:    %s", command.Rejected)
	}
}

// printClusters lists the clusters that most need attention.
func (s *session) printClusters(app view.App) {
	if len(app.Status.Clusters) == 0 {
		return
	}
	table := output.Table{Columns: []string{"CLUSTER", "STATE", "LAYER", "AGE", "MESSAGE"}}
	for _, cluster := range app.Status.Clusters {
		table.Add(cluster.Name, cluster.State, cluster.Layer, output.Age(cluster.Since.Time, s.hub.Now()), cluster.Message)
	}
	s.out.Linef("")
	s.out.Table(table, "")
	n := app.Status.Summary
	if more := int(n.Selected-n.Healthy+n.Leaving) - len(app.Status.Clusters); more > 0 {
		s.out.Linef("and %d more", more)
	}
}

// nextSteps says what the app waits for an operator to do.
func (s *session) nextSteps(app view.App) []string {
	lines := s.rolloutSteps(app)
	if held := app.Status.HeldRemoval; held != nil {
		lines = append(lines, "Removal held for "+describeHeld(held))
		if app.Annotations[v1alpha1.AnnotationApproveRemoval] == held.ID {
			lines = append(lines, "It is approved, and waits for the hub.")
		} else {
			lines = append(lines, "Approve it with: "+s.suggestFor("approve-removal", app.FleetApplication, "--id", held.ID))
		}
	}
	if hubBehind(app.FleetApplication) {
		lines = append(lines, s.takeOverHint(app.FleetApplication))
	}
	if app.DeletionTimestamp != nil && app.Status.HeldRemoval == nil && !app.Replicas.Down() {
		lines = append(lines, s.forgetHint(app)...)
	}
	return lines
}
