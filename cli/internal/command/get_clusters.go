package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

type getClusters struct {
	*session
	selector string
	format   output.Format
}

func (s *session) getClusters() *cobra.Command {
	c := &getClusters{session: s}
	cmd := &cobra.Command{
		Use:     "clusters [CLUSTER]",
		Aliases: []string{"cluster", "fcluster", "fleetcluster", "fleetclusters"},
		Short:   "List enrolled clusters, or one cluster and its apps",
		Long: `List enrolled clusters, or one cluster and its apps.

A cluster is fresh while its agent is heard from and its Argo CD is reconciling; otherwise
all its apps are stale. An unclaimed app is one that this hub did not give the cluster.
It is left running.`,
		Example:           s.examples("get clusters -l region=eu", "get clusters store-1742"),
		Args:              optionalName,
		ValidArgsFunction: s.completeClusters(),
		RunE:              s.connected(c.run),
	}
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "List only clusters whose ManagedCluster has these labels, such as region=eu")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *getClusters) run(ctx context.Context, name string) error {
	var names []string
	if name != "" {
		names = append(names, name)
	}
	views, err := c.views(ctx, names...)
	if err != nil {
		return err
	}
	switch {
	case c.format.Structured():
		return printObjects(c.out, views, name != "", c.format)
	case len(views) > 0:
		c.out.Table(c.table(views), c.format)
		if name != "" {
			c.printStanding(views[0])
			c.printArgoCD(views[0])
			c.printApps(views[0])
			c.printLocal(views[0])
		}
	case c.selector != "":
		c.log.Linef("No enrolled cluster has the labels %s.", c.selector)
	default:
		c.log.Linef("No clusters are enrolled. Create a FleetEnrollment in namespace %q.", c.hubNamespace)
	}
	return nil
}

func (c *getClusters) views(ctx context.Context, names ...string) ([]view.Cluster, error) {
	clusters, err := c.readClusters(ctx, names, c.selector)
	if err != nil {
		return nil, err
	}
	replicas, err := c.replicas(ctx)
	views := make([]view.Cluster, len(clusters))
	for i := range clusters {
		views[i] = view.OfCluster(&clusters[i], replicas)
	}
	return views, err
}

func (s *session) readClusters(ctx context.Context, names []string, labels string) ([]v1alpha1.FleetCluster, error) {
	selector, err := parseSelector(labels, strings.Join(names, ","))
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		named := make([]v1alpha1.FleetCluster, len(names))
		for i, name := range names {
			if err := s.hub.Get(ctx, "", name, &named[i]); err != nil {
				return nil, err
			}
		}
		return named, nil
	}
	var list v1alpha1.FleetClusterList
	if err := s.hub.List(ctx, &list); err != nil || selector.Empty() {
		return list.Items, err
	}
	matching, err := s.hub.Names(ctx, &clusterv1.ManagedClusterList{}, client.MatchingLabelsSelector{Selector: selector})
	selected := sets.New(matching...)
	return slices.DeleteFunc(list.Items, func(cluster v1alpha1.FleetCluster) bool { return !selected.Has(cluster.Name) }), err
}

func (c *getClusters) table(clusters []view.Cluster) output.Table {
	table := output.Table{
		Columns: []string{"NAME", "LINK", "FRESH", "LAST-CONTACT", "APPS", "HEALTHY", "PROGRESSING", "FAILED", "STALE", "UNCLAIMED", "ARGOCD", "MODE", "LOCAL"},
		Wide:    []string{"ENROLLMENT", "AGENT", "REPLICA", "CERTIFICATE-EXPIRY", "MESSAGE"},
	}
	for _, cluster := range clusters {
		apps, in, unclaimed := cluster.Apps(), map[v1alpha1.AppState]int{}, 0
		for _, app := range apps {
			in[app.State]++
			if app.Unclaimed {
				unclaimed++
			}
		}
		fresh, contact, expiry := "False", output.Age(cluster.Status.Link.LastContact.Time, c.hub.Now()), ""
		if cluster.Fresh {
			fresh = "True"
		}
		if cluster.Connected {
			contact = "<30s" // heartbeats are not stored, but a longer silence ends the link
		}
		if at := cluster.Status.Agent.CertificateExpiry; !at.IsZero() {
			expiry = at.UTC().Format(time.RFC3339)
		}
		table.Add(cluster.Name, cluster.Link(), fresh, contact, len(apps),
			in[v1alpha1.AppHealthy], in[v1alpha1.AppProgressing], in[v1alpha1.AppFailed], in[v1alpha1.AppStale], unclaimed, cluster.ArgoCD(), cluster.Mode(), cluster.Status.Local.Total,
			cluster.Labels[v1alpha1.LabelEnrollment], cluster.Status.Agent.Version, cluster.Status.Link.Replica, expiry, cluster.Why)
	}
	return table
}

func (c *getClusters) printStanding(cluster view.Cluster) {
	if standing := cluster.Standing(); standing != "" {
		c.out.Linef("")
		c.out.Linef("%s", standing)
	}
	for _, line := range cluster.Authority() {
		c.out.Linef("")
		c.out.Linef("%s", line)
	}
	if cluster.Why != "" {
		c.out.Linef("")
		c.out.Linef("Not fresh: %s", cluster.Why)
	}
}

func (c *getClusters) printArgoCD(cluster view.Cluster) {
	if len(cluster.Status.ArgoCD) == 0 {
		return
	}
	table := output.Table{Columns: []string{"ARGOCD", "READY", "REASON", "VERSION", "MESSAGE"}}
	for _, layer := range cluster.Status.ArgoCD {
		ready := metav1.ConditionFalse
		if !cluster.Connected {
			ready = metav1.ConditionUnknown
		} else if layer.Ready {
			ready = metav1.ConditionTrue
		}
		table.Add(layer.Name, ready, layer.Reason, layer.Version, layer.Message)
	}
	c.out.Linef("")
	c.out.Table(table, c.format)
}

func (c *getClusters) printApps(cluster view.Cluster) {
	apps := cluster.Apps()
	if len(apps) == 0 {
		return
	}
	table := output.Table{Columns: []string{"APP", "STATE", "LAYER", "AGE", "UNCLAIMED", "ADOPTED", "MESSAGE"}}
	for _, app := range apps {
		table.Add(app.Name, app.State, app.Layer, output.Age(app.Since.Time, c.hub.Now()), output.YesNo(app.Unclaimed), output.YesNo(app.Adopted), app.Message)
	}
	c.out.Linef("")
	c.out.Table(table, c.format)
}

func (c *getClusters) printLocal(cluster view.Cluster) {
	if n := cluster.Status.Local; n.Total > 0 {
		c.out.Linef("")
		c.out.Linef("It has %s, %d healthy. See: %s", output.Count(n.Total, "local Application"), n.Healthy, c.suggest("get", "local-apps", "--cluster", cluster.Name))
	}
	answer, asked := cluster.Status.Command, sequenceOf(cluster.Annotations[v1alpha1.AnnotationCommand])
	if asked > answer.Sequence && (answer.Sequence != 0 || answer.State == "") {
		answer = v1alpha1.CommandOutcome{State: "not answered"}
	}
	if answer.State != "" {
		c.out.Linef("")
		c.out.Linef("Newest command to a local Application: %s. %s", answer.State, answer.Message)
	}
}
