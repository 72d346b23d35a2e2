package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/plan"
)

type planner struct {
	*session
	files  []string
	format output.Format
	// labelled has the cluster of each --label, by the index of the argument that follows it.
	labelled map[int]string
}

func (s *session) plan() *cobra.Command {
	c := &planner{session: s, labelled: map[int]string{}}
	cmd := &cobra.Command{
		Use:   "plan [APP] [-f FILE]... [--label CLUSTER KEY=VALUE|KEY-...]...",
		Short: "Show what a change would do to each cluster, and change nothing",
		Long: `Show which clusters would gain, change or lose an app, in which wave, and whether the budget
would hold a removal. The hub runs its own planner on the change, and stores nothing.

The change is files of FleetApplications and Placements, edits of clusters' labels, or both.
With APP, only that app is planned; with APP alone, it shows what is still to come.

Exit codes: 0 if no cluster would change, 1 if any would, 2 for an error.`,
		Example:           s.examples("plan -f orders.yaml", "plan --label store-1742 ring=canary size-"),
		ValidArgsFunction: s.completeApps(),
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := c.parse(args)
			if err != nil {
				return usageError(cmd, err)
			}
			return c.run(cmd.Context(), change)
		},
	}
	filesFlag(cmd, &c.files)
	cmd.Flags().Func("label", "The `cluster` to which the KEY=VALUE and KEY- that follow apply", func(cluster string) error {
		next := cmd.Flags().NArg()
		if cluster == "" || c.labelled[next] != "" {
			return errors.New("follow each --label with a cluster, and then its labels")
		}
		c.labelled[next] = cluster
		return nil
	})
	outputFlag(cmd, &c.format)
	return exitsLikeDiff(cmd)
}

// isLabelEdit holds for no app's name.
func isLabelEdit(arg string) bool { return strings.Contains(arg, "=") || strings.HasSuffix(arg, "-") }

func (c *planner) parse(args []string) (change plan.Change, err error) {
	for next, cluster := range c.labelled {
		if next == len(args) || !isLabelEdit(args[next]) {
			return change, fmt.Errorf("follow --label %s with KEY=VALUE, or KEY- to remove a label", cluster)
		}
	}
	cluster := ""
	for i, arg := range args {
		if named, ok := c.labelled[i]; ok {
			cluster = named
		}
		switch {
		case arg == "" || !isLabelEdit(arg) && change.App != "":
			return change, fmt.Errorf("%q is not a label edit, and only one app can be named", arg)
		case !isLabelEdit(arg):
			change.App = arg
		case cluster == "":
			return change, fmt.Errorf("put --label CLUSTER before %q", arg)
		default:
			edit, err := plan.ParseLabel(cluster, arg)
			if err != nil {
				return change, err
			}
			change.Labels = append(change.Labels, edit)
		}
	}
	if len(args)+len(c.files) == 0 {
		return change, errors.New("give a file with -f, labels with --label, or an app")
	}
	return change, nil
}

func (c *planner) run(ctx context.Context, change plan.Change) (err error) {
	if change.Objects, err = manifest.ReadFiles(c.files, c.streams.In); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	change.Chosen = *c.connection.Namespace != "" || strings.Contains(change.App, "/")
	if change.Namespace, change.App, err = c.qualify(change.App); err != nil {
		return err
	}
	result, err := plan.Make(ctx, c.hub, change)
	for _, note := range result.Notes {
		c.log.Linef("note: %s", note)
	}
	switch {
	case err != nil && len(result.Apps) == 0:
	case c.format.Structured():
		err = errors.Join(err, c.out.Object(result, c.format))
	default:
		if result.Print(c.out, c.format); err == nil {
			c.out.Linef("%s", result.Summary())
		}
	}
	if err == nil && result.Changes {
		return errFound
	}
	return err
}
