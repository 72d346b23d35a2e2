package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
)

// sighting is one look at an addressee.
type sighting struct {
	annotation string
	status     v1alpha1.CommandStatus
	replicas   hub.Replicas
}

// awaitOutcomes prints the last that it saw of a command, and fails unless that succeeded everywhere.
func (d *dispatch) awaitOutcomes(ctx context.Context, to addressee, sent v1alpha1.CommandStatus) (v1alpha1.CommandStatus, error) {
	status, taken := sent, false
	err := to.follow(ctx, sent, func(s sighting) (bool, error) {
		asked := sequenceOf(s.annotation)
		switch {
		case s.status.Sequence == sent.Sequence:
			if status, taken = s.status, true; status.Pending+status.Running == 0 {
				return true, nil
			}
		case s.status.Sequence > sent.Sequence || asked != sent.Sequence:
			return true, fmt.Errorf("the %s of %s was replaced or removed before it was seen to end. See: %s", d.noun(), to.name, to.later)
		case s.status.Rejected != "" && s.status.Rejected != to.last.Rejected:
			return true, fmt.Errorf("the hub rejects the %s of %s: %s", d.noun(), to.name, s.status.Rejected)
		}
		d.log.Progress("Waiting: " + d.waitingFor(s, taken))
		return false, nil
	})
	if taken {
		err = errors.Join(err, d.report(to, status))
	}
	switch left := status.Pending + status.Running; {
	case errors.Is(err, context.DeadlineExceeded):
		what := "has not been taken by the hub"
		if taken {
			what = "has not ended on " + output.Count(left, "cluster")
		}
		err = fmt.Errorf("the %s of %s %s after %s. It may still start until %s; see: %s",
			d.noun(), to.name, what, d.timeout, sent.Expires.UTC().Format(time.RFC3339), to.later)
	case err == nil && status.Failed > 0:
		err = fmt.Errorf("the %s of %s did not succeed on %d of %s", d.noun(), to.name, status.Failed, output.Count(chosen(status), "cluster"))
	}
	return status, err
}

func (d *dispatch) waitingFor(s sighting, taken bool) string {
	switch {
	case s.replicas.Down():
		return s.replicas.Absence()
	case !taken:
		return "the hub has not yet taken the command"
	}
	text := countOutcomes(s.status)
	if i := slices.IndexFunc(s.status.Clusters, func(c v1alpha1.ClusterCommand) bool {
		return c.State == v1alpha1.CommandPending && c.Message != ""
	}); i >= 0 {
		text += fmt.Sprintf("; %s: %s", s.status.Clusters[i].Name, s.status.Clusters[i].Message)
	}
	return text
}

func (d *dispatch) report(to addressee, status v1alpha1.CommandStatus) error {
	if d.format.Structured() {
		return d.out.Object(status, d.format)
	}
	d.out.Linef("%s %s: %s", d.command.Verb, to.name, countOutcomes(status))
	d.printOutcomes(status)
	return nil
}

func (s *session) printOutcomes(status v1alpha1.CommandStatus) {
	if len(status.Clusters) == 0 {
		return
	}
	table := output.Table{Columns: []string{"CLUSTER", "OUTCOME", "MESSAGE"}}
	for _, cluster := range status.Clusters {
		table.Add(cluster.Name, cluster.State, cluster.Message)
	}
	s.out.Linef("")
	s.out.Table(table, "")
	if more := int(chosen(status)) - len(status.Clusters); more > 0 {
		s.out.Linef("and %d more", more)
	}
}

func chosen(s v1alpha1.CommandStatus) int32 { return s.Pending + s.Running + s.Succeeded + s.Failed }

func countOutcomes(s v1alpha1.CommandStatus) string {
	return fmt.Sprintf("%d succeeded, %d failed, %d running, %d pending", s.Succeeded, s.Failed, s.Running, s.Pending)
}

func withoutSuccesses(s v1alpha1.CommandStatus) v1alpha1.CommandStatus {
	s.Succeeded = 0
	s.Clusters = slices.DeleteFunc(slices.Clone(s.Clusters), func(c v1alpha1.ClusterCommand) bool { return c.State == v1alpha1.CommandSucceeded })
	return s
}
