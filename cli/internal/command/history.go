package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

type history struct {
	*session
	format output.Format
}

// historyOutput has the fields of the same names in an app's status.
type historyOutput struct {
	Revision       int64                     `json:"revision"`
	StableRevision int64                     `json:"stableRevision"`
	History        []v1alpha1.RevisionStatus `json:"history"`
}

func (s *session) history() *cobra.Command {
	c := &history{session: s}
	cmd := &cobra.Command{
		Use:               "history APP",
		Short:             "List an app's latest revisions, newest first",
		Example:           s.examples("history orders -n shop"),
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *history) run(ctx context.Context, name string) error {
	app, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	if _, err := c.replicas(ctx); err != nil {
		return err
	}
	switch status := app.Status; {
	case c.format.Structured():
		return c.out.Object(historyOutput{status.Revision, status.StableRevision, append([]v1alpha1.RevisionStatus{}, status.History...)}, c.format)
	case len(status.History) == 0:
		c.log.Linef("%s has no revision yet. See why with: %s", view.ID(app), c.suggestFor("status", app))
	default:
		c.out.Table(c.table(status), c.format)
	}
	return nil
}

func (c *history) table(status v1alpha1.FleetApplicationStatus) output.Table {
	table := output.Table{Columns: []string{"REVISION", "PHASE", "ROLE", "AGE", "PINS", "MESSAGE"}, Wide: []string{"GENERATION", "SOURCES"}}
	for _, r := range status.History {
		var roles, sources []string
		if r.Number == status.Revision {
			roles = append(roles, "current")
		}
		if r.Number == status.StableRevision {
			roles = append(roles, "stable")
		} else if r.Restorable {
			roles = append(roles, "restorable")
		}
		for _, source := range r.Sources {
			sources = append(sources, source.RepoURL+"@"+source.Pin)
		}
		if r.CopyOf != 0 {
			r.Message = strings.TrimSuffix(fmt.Sprintf("a copy of revision %d; %s", r.CopyOf, r.Message), "; ")
		}
		table.Add(r.Number, r.Phase, strings.Join(roles, ","), output.Age(r.Created.Time, c.hub.Now()), view.DescribePins(r.Sources), r.Message,
			r.Generation, strings.Join(sources, ","))
	}
	return table
}
