package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

func (s *session) forget() *cobra.Command {
	return &cobra.Command{
		Use:   "forget CLUSTER",
		Short: "Stop waiting for a cluster that is gone for good",
		Long: `Stop waiting for a cluster that is gone for good.

Removals no longer wait for it to confirm. Nothing on the cluster is touched, and the
order lapses if the cluster connects again. A connected cluster cannot be forgotten.`,
		Example:           s.examples("forget store-1742"),
		Args:              oneName,
		ValidArgsFunction: s.completeClusters(),
		RunE:              s.connected(s.runForget),
	}
}

func (s *session) runForget(ctx context.Context, name string) error {
	object := &v1alpha1.FleetCluster{}
	if err := s.hub.Get(ctx, "", name, object); err != nil {
		return err
	}
	replicas, err := s.replicas(ctx)
	if err != nil {
		return err
	}
	cluster := view.OfCluster(object, replicas)
	if cluster.Connected {
		return fmt.Errorf("cluster %s is connected, so it cannot be forgotten; to take its apps away, remove it from their Placements", name)
	}
	if view.IsConnected(object) { // only the hub has gone, or --hub-namespace is wrong
		return fmt.Errorf("cluster %s was connected when its hub replica stopped, so it may be well; try again once a running hub shows it as stale", name)
	}
	if err := s.hub.Annotate(ctx, object, v1alpha1.AnnotationForget, cluster.Claim()); err != nil {
		return err
	}
	s.out.Linef("Forgot %s: removals no longer wait for it. Whatever runs there keeps running.", name)
	return nil
}

// forgetHint names the silent clusters that hold up an app's deletion.
func (s *session) forgetHint(app view.App) []string {
	var names []string
	for _, cluster := range app.Status.Clusters {
		if cluster.State == v1alpha1.AppStale {
			names = append(names, cluster.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	example := "CLUSTER"
	if len(names) == 1 {
		example = names[0]
	}
	return []string{
		"Stale, and removed when they return: " + strings.Join(names, ", "),
		"For one that is gone for good: " + s.suggest("forget", example),
	}
}
