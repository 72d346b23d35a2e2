package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/drift"
	"towline.io/towline/cli/internal/output"
)

type driftCommand struct {
	*session
	options drift.Options
	format  output.Format
}

func (s *session) drift() *cobra.Command {
	c := &driftCommand{session: s}
	cmd := &cobra.Command{
		Use:   "drift APP",
		Short: "Find the fields that keep an app OutOfSync, their cause and the fix",
		Long: `Find the fields that keep an app OutOfSync after a good sync, their cause and the fix.

It asks the clusters on which the app is not healthy, or those named, and changes nothing.

Exit codes: 0 for no drift, 1 for drift, 2 for an error or if none was found but not every
cluster answered.`,
		Example:           s.examples("drift orders -n shop", "drift orders -n shop --cluster store-1742 -o yaml"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	s.clustersFlag(cmd, &c.options.Clusters, "Ask")
	cmd.Flags().IntVar(&c.options.Limit, "limit", drift.DefaultLimit, "Without --cluster, ask at most this many clusters")
	outputFlag(cmd, &c.format)
	return exitsLikeDiff(cmd)
}

func (c *driftCommand) run(ctx context.Context, name string) error {
	if c.options.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	app, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	report, err := drift.Find(ctx, c.hub, app, c.options)
	if err != nil {
		return err
	}
	if c.format.Structured() {
		err = c.out.Object(report, c.format)
	} else {
		err = report.Print(c.out, c.format)
	}
	switch {
	case err != nil:
		return err
	case report.Drifting > 0:
		return errFound
	case len(report.Gaps) > 0:
		return errors.New("no drift was found, but not every cluster answered")
	}
	return nil
}
