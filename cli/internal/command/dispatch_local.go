package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
)

// toLocal commands an Application that Towline does not own.
func (d *dispatch) toLocal(ctx context.Context, name string) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("%q is not the name of an Application: %s", name, strings.Join(problems, "; "))
	}
	cluster := &v1alpha1.FleetCluster{}
	if err := d.hub.Get(ctx, "", d.command.Clusters[0], cluster); err != nil {
		return err
	}
	if _, err := d.replicas(ctx); err != nil {
		return err
	}
	if !cluster.Status.CommandsAllowed {
		return fmt.Errorf("cluster %s does not allow commands to its own Applications, so nothing was done. "+
			"Only its owner can allow them, on the cluster itself", cluster.Name)
	}
	command := d.command
	command.Application, command.Clusters = name, nil
	_, err := d.send(ctx, addressee{
		object: cluster.DeepCopy(), name: name + " on " + cluster.Name, last: answerOf(cluster), later: d.suggest("get", "clusters", cluster.Name),
		follow: func(ctx context.Context, sent v1alpha1.CommandStatus, see func(sighting) (bool, error)) error {
			return d.hub.FollowCluster(ctx, cluster.Name, hub.Follower[v1alpha1.FleetCluster]{
				See: func(now *v1alpha1.FleetCluster, replicas hub.Replicas) (bool, error) {
					if now == nil || now.UID != cluster.UID {
						return true, fmt.Errorf("FleetCluster %s was deleted before the %s ended", cluster.Name, d.noun())
					}
					return see(sighting{now.Annotations[v1alpha1.AnnotationCommand], localStatus(viewCluster(now, replicas), sent, d.hub.Now()), replicas})
				},
				Lost: d.lost,
			})
		},
	}, command)
	return err
}

// answerOf puts a cluster's last answer in the form that an app has. One with no sequence is the hub's refusal.
func answerOf(cluster *v1alpha1.FleetCluster) v1alpha1.CommandStatus {
	answer := cluster.Status.Command
	if answer.Sequence == 0 {
		return v1alpha1.CommandStatus{Rejected: answer.Message}
	}
	return withOutcome(v1alpha1.CommandStatus{Sequence: answer.Sequence}, v1alpha1.ClusterCommand{Name: cluster.Name, State: answer.State, Message: answer.Message})
}

// localStatus is how a command stands on a cluster, whose status says nothing of it until the agent has answered.
func localStatus(cluster clusterView, sent v1alpha1.CommandStatus, now time.Time) v1alpha1.CommandStatus {
	answer, o := answerOf(cluster.FleetCluster), v1alpha1.ClusterCommand{Name: cluster.Name, State: v1alpha1.CommandPending}
	switch {
	case answer.Sequence > sent.Sequence, answer.Rejected != "":
		return answer
	case answer.Sequence == sent.Sequence:
		o = answer.Clusters[0]
	case sequenceOf(cluster.Annotations[v1alpha1.AnnotationCommand]) != sent.Sequence:
		return answer
	}
	if !cluster.fresh && (o.State == v1alpha1.CommandPending || o.State == v1alpha1.CommandRunning) {
		o.Message = "the cluster is stale: " + cluster.why
	}
	if o.State == v1alpha1.CommandPending && !now.Before(sent.Expires.Time) {
		o.State = v1alpha1.CommandExpired
	}
	return withOutcome(sent, o)
}

func withOutcome(status v1alpha1.CommandStatus, o v1alpha1.ClusterCommand) v1alpha1.CommandStatus {
	switch status.Clusters = []v1alpha1.ClusterCommand{o}; o.State {
	case v1alpha1.CommandPending:
		status.Pending = 1
	case v1alpha1.CommandRunning:
		status.Running = 1
	case v1alpha1.CommandSucceeded:
		status.Succeeded = 1
	default:
		status.Failed = 1
	}
	return status
}
