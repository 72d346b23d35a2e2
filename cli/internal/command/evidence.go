package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/evidence"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

const markdown = "markdown"

type evidenceCommand struct {
	*session
	clusters []string
	format   string
}

func (s *session) evidence() *cobra.Command {
	c := &evidenceCommand{session: s}
	cmd := &cobra.Command{
		Use:   "evidence APP",
		Short: "Write the proof of an app's release, cluster by cluster",
		Long: `Ask each of an app's clusters for six layers of proof: operator, instance, source, sync,
workload and response. The app's checks are run anew for it.

Exit codes: 0 if the release is proven on every cluster, 1 if it is not or the app has not
settled, 2 for an error.`,
		Example:           s.examples("evidence orders -n shop > orders.md", "evidence orders -n shop --cluster store-1742 -o json"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	s.clustersFlag(cmd, &c.clusters, "Ask")
	cmd.Flags().StringVarP(&c.format, "output", "o", markdown, "Print this `format`: markdown, json or yaml")
	completeOutput(cmd, markdown, "json", "yaml")
	return exitsLikeDiff(cmd)
}

func (c *evidenceCommand) run(ctx context.Context, name string) error {
	format := output.Format(c.format)
	if !format.Structured() && format != markdown {
		return fmt.Errorf("--output cannot be %q; use markdown, json or yaml", c.format)
	}
	app, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	if app.Status.ObservedGeneration != app.Generation {
		return fmt.Errorf("the hub has yet to plan the last change to %s; ask again in a moment", view.ID(app))
	}
	report, err := evidence.Gather(ctx, c.hub, app, c.clusters)
	if err != nil {
		return err
	}
	if format.Structured() {
		err = c.out.Object(report, format)
	} else {
		for _, line := range report.Markdown() {
			c.out.Linef("%s", line)
		}
	}
	if err == nil && !report.Passes(len(c.clusters) > 0) {
		return errFound
	}
	return err
}
