package command

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

type getApps struct {
	*session
	all      bool
	selector string
	format   output.Format
}

func (s *session) getApps() *cobra.Command {
	c := &getApps{session: s}
	cmd := &cobra.Command{
		Use:               "apps [APP]",
		Aliases:           []string{"app", "fapp", "fleetapplication", "fleetapplications"},
		Short:             "List apps, with their revision and a count of their clusters in each state",
		Example:           s.examples("get apps -A", "get apps -n shop -l team=shop -o wide"),
		Args:              optionalName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(c.run),
	}
	cmd.Flags().BoolVarP(&c.all, "all-namespaces", "A", false, "List the apps of every namespace")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "List only apps with these labels, such as team=shop")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *getApps) run(ctx context.Context, name string) error {
	apps, err := c.read(ctx, name)
	if err != nil {
		return err
	}
	replicas, err := c.replicas(ctx)
	if err != nil {
		return err
	}
	views := make([]view.App, len(apps))
	for i := range apps {
		views[i] = view.OfApp(&apps[i], replicas)
	}
	switch {
	case c.format.Structured():
		return printObjects(c.out, views, name != "", c.format)
	case len(apps) > 0:
		c.out.Table(c.table(views), c.format)
	case c.all:
		c.log.Linef("No apps found.")
	default:
		c.log.Linef("No apps found in namespace %q. Choose another with -n, or all with -A.", c.namespace)
	}
	return nil
}

func (c *getApps) read(ctx context.Context, name string) ([]v1alpha1.FleetApplication, error) {
	selector, err := parseSelector(c.selector, name)
	if err != nil {
		return nil, err
	}
	if name != "" {
		if c.all {
			return nil, errors.New("a name needs one namespace; use -n in place of -A")
		}
		app, err := c.app(ctx, name)
		if err != nil {
			return nil, err
		}
		return []v1alpha1.FleetApplication{*app}, nil
	}
	options := []client.ListOption{client.MatchingLabelsSelector{Selector: selector}}
	if !c.all {
		options = append(options, client.InNamespace(c.namespace))
	}
	var list v1alpha1.FleetApplicationList
	err = c.hub.List(ctx, &list, options...)
	return list.Items, err
}

func (c *getApps) table(apps []view.App) output.Table {
	table := output.Table{
		Columns: []string{"NAME", "READY", "REVISION", "ROLLOUT", "SELECTED", "UPDATED", "HEALTHY", "PROGRESSING", "FAILED", "STALE", "HELD", "AGE"},
		Wide:    []string{"SKIPPED", "LEAVING", "PLACEMENT", "MESSAGE"},
	}
	if c.all {
		table.Columns = append([]string{"NAMESPACE"}, table.Columns...)
	}
	for _, app := range apps {
		n := app.Status.Summary
		var held int32
		if app.Status.HeldRemoval != nil {
			held = app.Status.HeldRemoval.Count
		}
		var revision, phase string
		if app.Status.Revision != 0 {
			revision = strconv.FormatInt(app.Status.Revision, 10)
		}
		if r := app.Status.Rollout; r != nil {
			phase = string(r.Phase)
		}
		row := []any{
			app.Namespace, app.Name, app.Ready, revision, phase, n.Selected, n.Updated, n.Healthy, n.Progressing, n.Failed, n.Stale, held,
			output.Age(app.CreationTimestamp.Time, c.hub.Now()), n.Skipped, n.Leaving, app.Spec.PlacementRef.Name, app.Why,
		}
		if !c.all {
			row = row[1:]
		}
		table.Add(row...)
	}
	return table
}
