package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

const (
	noConsent = "does not allow commands to its own Applications"
	// lastLook bounds the read that follows a timeout.
	lastLook = 10 * time.Second
)

// toLocal commands an Application that Towline does not own.
func (d *dispatch) toLocal(ctx context.Context, name string) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("%q is not the name of an Application: %s", name, strings.Join(problems, "; "))
	}
	clusters, err := d.chooseLocal(ctx, name)
	if err != nil {
		return err
	}
	if _, err := d.replicas(ctx); err != nil {
		return err
	}
	to := addressee{
		name: name + " on " + output.Count(len(clusters), "cluster"), later: d.suggest("get", "clusters", "NAME"),
		follow: func(ctx context.Context, sent v1alpha1.CommandStatus, see func(sighting) (bool, error)) error {
			return d.followLocal(ctx, clusters, sent, see)
		},
	}
	subject := "each of the " + output.Count(len(clusters), "cluster")
	if len(clusters) == 1 {
		to.name, to.later, subject = name+" on "+clusters[0].Name, d.suggest("get", "clusters", clusters[0].Name), "cluster "+clusters[0].Name
	}
	for _, cluster := range clusters {
		if answer := cluster.Status.Command; cluster.Status.CommandsAllowed {
			to.objects, to.last.Sequence = append(to.objects, cluster.DeepCopy()), max(to.last.Sequence, answer.Sequence)
			if answer.State == v1alpha1.CommandPending {
				to.last.Pending++
			}
		}
	}
	if len(to.objects) == 0 {
		return fmt.Errorf("%s %s, so nothing was done. Only its owner can allow them, on the cluster itself", subject, noConsent)
	}
	command := d.command
	command.Application, command.Clusters, command.Selector = name, nil, ""
	if _, err = d.send(ctx, to, command); err == nil && len(to.objects) < len(clusters) {
		return fmt.Errorf("only %d of %d clusters allow commands, and the rest were not asked", len(to.objects), len(clusters))
	}
	return err
}

// chooseLocal returns the clusters in order of name. One that is named need not list the Application, which may be new.
func (d *dispatch) chooseLocal(ctx context.Context, name string) ([]v1alpha1.FleetCluster, error) {
	clusters, err := d.readChosen(ctx)
	if err != nil {
		return nil, err
	}
	if len(d.command.Clusters) == 0 {
		clusters = slices.DeleteFunc(clusters, func(c v1alpha1.FleetCluster) bool {
			local := c.Status.Local
			listed := slices.ContainsFunc(local.Applications, func(app v1alpha1.LocalApplication) bool { return app.Name == name })
			if !listed && int(local.Total) > len(local.Applications) {
				d.log.Linef("warning: %s lists only %d of its %d Applications, and is left out; name it with --cluster", c.Name, len(local.Applications), local.Total)
			}
			return !listed
		})
	}
	if len(clusters) == 0 {
		return nil, fmt.Errorf("no chosen cluster has an Application %s of its own, so nothing was done. See: %s", name, d.suggest("get", "local-apps"))
	}
	return clusters, nil
}

// readChosen lists no clusters if names are all that is given, so that rights to those alone will do.
func (d *dispatch) readChosen(ctx context.Context) ([]v1alpha1.FleetCluster, error) {
	named := d.command.Clusters
	if d.command.Selector == "" {
		return d.readClusters(ctx, named, "")
	}
	clusters, err := d.readClusters(ctx, nil, d.command.Selector)
	return slices.DeleteFunc(clusters, func(c v1alpha1.FleetCluster) bool { return len(named) > 0 && !slices.Contains(named, c.Name) }), err
}

// followLocal waits for each cluster in turn, so that a fleet takes one watch at a time.
func (d *dispatch) followLocal(ctx context.Context, clusters []v1alpha1.FleetCluster, sent v1alpha1.CommandStatus, see func(sighting) (bool, error)) error {
	outcomes := make([]v1alpha1.ClusterCommand, len(clusters))
	for i, c := range clusters {
		if outcomes[i] = (v1alpha1.ClusterCommand{Name: c.Name, State: v1alpha1.CommandPending}); !c.Status.CommandsAllowed {
			outcomes[i].State, outcomes[i].Message = v1alpha1.CommandRefused, "the cluster "+noConsent
		}
	}
	follow := func(ctx context.Context, wait bool) error {
		for i := range clusters {
			if !isOpen(outcomes[i]) {
				continue
			}
			if err := d.hub.FollowCluster(ctx, clusters[i].Name, hub.Follower[v1alpha1.FleetCluster]{
				See: func(now *v1alpha1.FleetCluster, replicas hub.Replicas) (bool, error) {
					outcomes[i] = localOutcome(&clusters[i], now, replicas, sent, d.hub.Now())
					_, err := see(sighting{status: withOutcomes(sent, outcomes), replicas: replicas})
					return !wait || !isOpen(outcomes[i]), err
				},
				Lost: d.lost,
			}); err != nil {
				return err
			}
		}
		return nil
	}
	err := follow(ctx, true)
	if errors.Is(err, context.DeadlineExceeded) { // the clusters after the slow one have not been looked at
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
		defer cancel()
		if follow(ctx, false) == nil && !slices.ContainsFunc(outcomes, isOpen) {
			return nil
		}
	}
	return err
}

func isOpen(o v1alpha1.ClusterCommand) bool {
	return o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandRunning
}

// localOutcome is how a command stands on a cluster, whose status says nothing of it until the agent has answered.
func localOutcome(before, cluster *v1alpha1.FleetCluster, replicas hub.Replicas, sent v1alpha1.CommandStatus, now time.Time) v1alpha1.ClusterCommand {
	o := v1alpha1.ClusterCommand{Name: before.Name, State: v1alpha1.CommandPending}
	if cluster == nil || cluster.UID != before.UID {
		o.State, o.Message = v1alpha1.CommandFailed, "the FleetCluster was deleted before the command was seen to end"
		return o
	}
	switch answer := cluster.Status.Command; {
	case answer.Sequence == sent.Sequence:
		o.State, o.Message = answer.State, answer.Message
	case answer.Sequence > sent.Sequence, sequenceOf(cluster.Annotations[v1alpha1.AnnotationCommand]) != sent.Sequence:
		o.State, o.Message = v1alpha1.CommandFailed, "the command was replaced or removed before it was seen to end"
	case answer.Sequence == 0 && answer.Message != "" && answer != before.Status.Command: // the hub's own refusal
		o.State, o.Message = v1alpha1.CommandRefused, answer.Message
	}
	if seen := view.OfCluster(cluster, replicas); !seen.Fresh && isOpen(o) {
		o.Message = "the cluster is stale: " + seen.Why
	}
	if o.State == v1alpha1.CommandPending && !now.Before(sent.Expires.Time) {
		o.State = v1alpha1.CommandExpired
	}
	return o
}

func withOutcomes(status v1alpha1.CommandStatus, outcomes []v1alpha1.ClusterCommand) v1alpha1.CommandStatus {
	status.Clusters = outcomes
	for _, o := range outcomes {
		switch o.State {
		case v1alpha1.CommandPending:
			status.Pending++
		case v1alpha1.CommandRunning:
			status.Running++
		case v1alpha1.CommandSucceeded:
			status.Succeeded++
		default:
			status.Failed++
		}
	}
	return status
}
