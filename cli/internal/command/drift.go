package command

import (
	"context"
	"errors"
	"slices"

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
		Long: `Find the fields that keep an app OutOfSync after a good sync, their cause and the narrowest fix.

It asks the clusters on which the app is not healthy, and changes nothing. It exits with 0 for no
drift, 1 for drift, and 2 for an error or if it found none but did not hear from every cluster.`,
		Example: `  towline drift orders -n shop
  towline drift orders -n shop --cluster store-1742 -o yaml`,
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	cmd.Flags().StringSliceVar(&c.options.Clusters, "cluster", nil, "Ask only these clusters, whatever their state")
	cmd.Flags().IntVar(&c.options.Limit, "limit", 200, "Without --cluster, ask at most this many clusters")
	s.completeClusterFlag(cmd)
	outputFlag(cmd, &c.format)
	return exitsLikeDiff(cmd)
}

func (c *driftCommand) run(ctx context.Context, name string) error {
	if c.options.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	if c.options.Clusters != nil && (len(c.options.Clusters) == 0 || slices.Contains(c.options.Clusters, "")) {
		return errors.New("--cluster is empty; leave it out to mean every cluster")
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
