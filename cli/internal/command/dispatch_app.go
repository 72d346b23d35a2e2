package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

// toApp commands a FleetApplication's clusters. It reads nothing outside the app's namespace that it cannot do without.
func (d *dispatch) toApp(ctx context.Context, app *v1alpha1.FleetApplication) error {
	if skipped := app.Status.Summary.Skipped; skipped > 0 && (len(d.command.Clusters) == 0 || d.command.Selector != "") {
		d.log.Linef("warning: %s skips %s, and any that is autonomous or not enrolled is not asked. For a cluster's own Application, use --local",
			view.ID(app), output.Count(skipped, "selected cluster"))
	}
	status, err := d.send(ctx, addressee{
		objects: []client.Object{app.DeepCopy()}, name: view.ID(app), last: commandOf(app), later: d.suggestFor("status", app),
		follow: func(ctx context.Context, _ v1alpha1.CommandStatus, see func(sighting) (bool, error)) error {
			return d.hub.Follow(ctx, client.ObjectKeyFromObject(app), hub.Follower[v1alpha1.FleetApplication]{
				See: func(now *v1alpha1.FleetApplication, replicas hub.Replicas) (bool, error) {
					if now == nil || now.UID != app.UID || now.DeletionTimestamp != nil {
						return true, fmt.Errorf("%s was deleted before the %s ended", view.ID(app), d.noun())
					}
					return see(sighting{now.Annotations[v1alpha1.AnnotationCommand], commandOf(now), replicas})
				},
				Lost: d.lost,
			})
		},
	}, d.command)
	if err != nil || !d.wait {
		return err
	}
	return d.checkReach(app, status)
}

func commandOf(app *v1alpha1.FleetApplication) v1alpha1.CommandStatus {
	if app.Status.Command == nil {
		return v1alpha1.CommandStatus{}
	}
	return *app.Status.Command
}

// checkReach keeps a misspelt name or label from passing as a success.
func (d *dispatch) checkReach(app *v1alpha1.FleetApplication, status v1alpha1.CommandStatus) error {
	named, reached := d.command.Clusters, int(chosen(status))
	switch {
	case reached == 0 && d.command.Selector != "":
		return fmt.Errorf("no cluster that has %s matches, so nothing was done", view.ID(app))
	case reached < len(named) && d.command.Selector == "":
		missing := fmt.Sprintf("%d of those named", len(named)-reached)
		if reached == len(status.Clusters) {
			missing = strings.Join(slices.DeleteFunc(slices.Clone(named), func(name string) bool {
				return slices.ContainsFunc(status.Clusters, func(c v1alpha1.ClusterCommand) bool { return c.Name == name })
			}), ", ")
		}
		return fmt.Errorf("%s is not on %s, so nothing was done there. For a cluster's own Application, use --local", view.ID(app), missing)
	case reached == 0 && d.command.Verb != v1alpha1.VerbRefresh: // the hub had its part in a refresh
		return fmt.Errorf("no cluster has %s, so nothing was done. See: %s", view.ID(app), d.suggestFor("status", app))
	}
	return nil
}
