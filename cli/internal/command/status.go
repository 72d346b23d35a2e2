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

The exit code is 0 only if the app is ready at its current generation and is not being
deleted. If you may list the Leases in the hub's namespace, a hub must also be running.
Progress, with a bar for each wave, goes to standard error. A wait ends early, with exit
code 1, once the revision is rolled back or halted.`,
		Example:           "  " + s.program + " status orders -n shop --timeout 10m",
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	cmd.Flags().BoolVarP(&c.watch, "watch", "w", false, "Follow the app until it is ready, rolled back or halted")
	cmd.Flags().DurationVar(&c.timeout, "timeout", 0, "Watch, for at most this long")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *status) run(ctx context.Context, name string) error {
	if c.timeout < 0 {
		return errNegativeTimeout
	}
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
	app, waited := viewApp(object, replicas), ""
	if (c.watch || c.timeout > 0) && !settled(app) {
		if app, err = c.follow(ctx, app); errors.Is(err, context.DeadlineExceeded) {
			waited = " after " + c.timeout.String()
		} else if err != nil {
			return err
		}
	}
	if warning := pinWarning(app.FleetApplication); warning != "" {
		c.log.Linef("warning: %s", warning)
	}
	if !c.format.Structured() {
		c.report(app)
	} else if err := c.out.Object(app.FleetApplication, c.format); err != nil {
		return err
	}
	if !app.isReady() {
		return fmt.Errorf("%s is not ready%s: %s", app.id(), waited, c.explain(app))
	}
	return nil
}

// settled reports whether waiting is over. An app that is rejected or being deleted will not become ready by itself.
func settled(app appView) bool { return app.isReady() || app.rejected || app.DeletionTimestamp != nil }

// follow returns the last that it saw of the app.
func (c *status) follow(ctx context.Context, app appView) (appView, error) {
	live := c.log.Live(c.logSize)
	defer live.Clear()
	err := c.hub.Follow(ctx, client.ObjectKeyFromObject(app), hub.Follower[v1alpha1.FleetApplication]{
		See: func(object *v1alpha1.FleetApplication, replicas hub.Replicas) (bool, error) {
			if object == nil {
				return true, fmt.Errorf("%s was deleted before it became ready", app.id())
			}
			if app = viewApp(object, replicas); !settled(app) {
				live.Show(c.progress(app)...)
			}
			return settled(app), nil
		},
		Lost: func(err error) {
			live.Show(reconnecting(err))
			app.ready, app.why = "Unknown", "the API server was lost, so this status is the last that was seen"
		},
	})
	return app, err
}

func (c *status) progress(app appView) []string {
	lines := append(rolloutLines(app.FleetApplication), "Clusters:   "+app.counts(), "Waiting:    "+c.explain(app))
	if warning := pinWarning(app.FleetApplication); warning != "" {
		lines = append(lines, "warning: "+warning)
	}
	return append(lines, c.nextSteps(app)...)
}

func reconnecting(err error) string { return fmt.Sprintf("Reconnecting: %v", err) }

func (s *session) lost(err error) { s.log.Progress(reconnecting(err)) }

func (s *session) explain(app appView) string {
	if app.replicas.Down() {
		return s.noHub(app.replicas)
	}
	return app.why
}

func (c *status) report(app appView) {
	c.out.Linef("App:        %s (generation %d)", app.id(), app.Generation)
	c.out.Linef("Placement:  %s", app.Spec.PlacementRef.Name)
	c.out.Linef("Ready:      %s: %s", app.ready, c.explain(app))
	c.out.Linef("Clusters:   %s", app.counts())
	if now, stable := app.Status.Revision, app.Status.StableRevision; now != 0 {
		c.out.Linef("Current:    %s", describeRevision(app.FleetApplication, now))
		if stable != 0 && stable != now {
			c.out.Linef("Stable:     %s", describeRevision(app.FleetApplication, stable))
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
func (s *session) printClusters(app appView) {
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
func (s *session) nextSteps(app appView) []string {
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
	if app.DeletionTimestamp != nil && app.Status.HeldRemoval == nil && !app.replicas.Down() {
		lines = append(lines, s.forgetHint(app)...)
	}
	return lines
}
