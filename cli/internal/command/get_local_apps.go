package command

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

type getLocalApps struct {
	getClusters
	clusters []string
}

// localApp is a row, and an item of the JSON.
type localApp struct {
	Cluster string `json:"cluster"`
	v1alpha1.LocalApplication
	Stale      bool        `json:"stale"`
	StaleSince metav1.Time `json:"staleSince,omitzero"`
}

func (s *session) getLocalApps() *cobra.Command {
	c := &getLocalApps{getClusters: getClusters{session: s}}
	cmd := &cobra.Command{
		Use:     "local-apps [NAME]",
		Aliases: []string{"local-app", "local"},
		Short:   "List the clusters' own Applications, which Towline does not own",
		Long: `List the Applications that Towline does not own, on autonomous and managed clusters alike.

While a cluster is stale their sync status and health are Unknown, and STALE says for how long.`,
		Example:           s.examples("get local-apps --cluster store-1742"),
		Args:              optionalName,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              s.connected(c.run),
	}
	s.clustersFlag(cmd, &c.clusters, "Look at")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "Look at only clusters whose ManagedCluster has these labels, such as region=eu")
	cmd.MarkFlagsMutuallyExclusive("cluster", "selector")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *getLocalApps) run(ctx context.Context, name string) error {
	clusters, err := c.views(ctx, c.clusters...)
	if err != nil {
		return err
	}
	apps := []localApp{}
	for _, cluster := range clusters {
		local := cluster.Status.Local
		for _, app := range local.Applications {
			if name == "" || app.Name == name {
				apps = append(apps, localApp{Cluster: cluster.Name, LocalApplication: app, Stale: !cluster.Fresh, StaleSince: cluster.Since})
			}
		}
		if int(local.Total) > len(local.Applications) {
			c.log.Linef("warning: %s lists only %d of its %d Applications", cluster.Name, len(local.Applications), local.Total)
		}
		if local.Message != "" {
			c.log.Linef("warning: %s: %s", cluster.Name, local.Message)
		}
	}
	switch {
	case c.format.Structured():
		return c.out.Object(map[string][]localApp{"items": apps}, c.format)
	case len(apps) == 0:
		c.log.Linef("No local Applications found.")
	default:
		c.out.Table(c.table(apps), c.format)
	}
	return nil
}

func (c *getLocalApps) table(apps []localApp) output.Table {
	table := output.Table{
		Columns: []string{"CLUSTER", "NAME", "PROJECT", "SYNC", "HEALTH", "REVISION", "OPERATION", "STALE"},
		Wide:    []string{"MESSAGE"},
	}
	for _, app := range apps {
		stale := output.Age(app.StaleSince.Time, c.hub.Now())
		if stale == "" {
			stale = output.YesNo(app.Stale)
		}
		table.Add(app.Cluster, app.Name, app.Project, app.Sync, app.Health, view.ShortHash(app.Revision), app.Operation, stale, app.Message)
	}
	return table
}
