// Package command reads an operator's command from its annotation, and puts it on the wire.
package command

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/json"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	defaultTimeout = time.Hour
	maxTimeout     = 7 * 24 * time.Hour
	// maxLead bounds how far ahead a command may be dated, since it shuts out every earlier one.
	maxLead = 5 * time.Minute
)

// Command is one that the hub has accepted. The zero value is none.
type Command struct {
	Sequence int64 `json:"sequence"`
	// Expires is in Unix milliseconds.
	Expires int64         `json:"expires"`
	Verb    v1alpha1.Verb `json:"verb"`
	Prune   bool          `json:"prune,omitempty"`
	Hard    bool          `json:"hard,omitempty"`
	// Operation is the JSON of a sync that was asked of an Application on the hub.
	Operation string `json:"operation,omitempty"`
}

// After is how the status of a hub Application says that it was read after the command with a sequence had ended.
func After(sequence int64) string { return fmt.Sprintf("after command %d, ", sequence) }

// Request is a command with what it is aimed at.
type Request struct {
	Command
	// Application is set on a FleetCluster.
	Application string
	// Clusters are sorted. None is all.
	Clusters []string
	Selector labels.Selector
}

// Parse reads the annotation. It refuses a field that it does not know: a misspelt filter must not mean every cluster.
// rejected is the hub's last Rejection there. A command that was dated too far ahead must not run when its time comes.
func Parse(annotation, rejected string, now time.Time) (Request, error) {
	var c v1alpha1.Command
	strict, err := json.UnmarshalStrict([]byte(annotation), &c)
	if err := errors.Join(append(strict, err)...); err != nil {
		return Request{}, err
	}
	selector, err := labels.Parse(c.Selector)
	if err != nil {
		return Request{}, fmt.Errorf("selector: %w", err)
	}
	timeout := defaultTimeout
	if c.Timeout != nil {
		timeout = c.Timeout.Duration
	}
	early := fmt.Errorf("issued, %s, was more than %s ahead of the hub's clock; issue the command again", c.Issued.UTC().Format(time.RFC3339Nano), maxLead)
	switch {
	case c.Issued.UnixMilli() <= 0:
		return Request{}, errors.New("issued must be the present time, such as 2030-01-07T12:00:00.000000Z")
	case c.Issued.After(now.Add(maxLead)), rejected == Rejection(early):
		return Request{}, early
	case timeout <= 0 || timeout > maxTimeout:
		return Request{}, fmt.Errorf("timeout must be above zero and at most %s", maxTimeout)
	case !slices.Contains([]v1alpha1.Verb{v1alpha1.VerbSync, v1alpha1.VerbRefresh, v1alpha1.VerbTerminate}, c.Verb):
		return Request{}, errors.New("verb must be Sync, Refresh or Terminate")
	case c.Prune && c.Verb != v1alpha1.VerbSync, c.Hard && c.Verb != v1alpha1.VerbRefresh:
		return Request{}, errors.New("prune goes only with Sync, and hard only with Refresh")
	}
	slices.Sort(c.Clusters)
	return Request{
		Command:     Command{Sequence: c.Issued.UnixMilli(), Expires: c.Issued.Add(timeout).UnixMilli(), Verb: c.Verb, Prune: c.Prune, Hard: c.Hard},
		Application: c.Application, Clusters: c.Clusters, Selector: selector,
	}, nil
}

// Rejection says in a status why the annotation is not obeyed. It is empty if err is nil.
func Rejection(err error) string {
	if err == nil {
		return ""
	}
	return wire.Clip(fmt.Sprintf("annotation %s: %v", v1alpha1.AnnotationCommand, err), wire.MaxTextBytes)
}

// Chooses reports whether the request is aimed at a cluster.
func (r Request) Chooses(cluster string, clusterLabels labels.Set) bool {
	_, named := slices.BinarySearch(r.Clusters, cluster)
	return (named || len(r.Clusters) == 0) && r.Selector.Matches(clusterLabels)
}

// Expiry is when clusters may no longer start it.
func (c Command) Expiry() time.Time { return time.UnixMilli(c.Expires) }

// Due returns the command to send to an agent whose last answer is given, or nil if it needs none.
func (c Command) Due(answer *pb.CommandResult, now time.Time) *pb.Command {
	if c.Sequence <= answer.GetSequence() || !now.Before(c.Expiry()) {
		return nil
	}
	due := &pb.Command{Sequence: c.Sequence, TimeoutMillis: c.Expiry().Sub(now).Milliseconds()}
	switch c.Verb {
	case v1alpha1.VerbSync:
		due.Verb = &pb.Command_Sync{Sync: &pb.Sync{Prune: c.Prune, Operation: []byte(c.Operation)}}
	case v1alpha1.VerbRefresh:
		due.Verb = &pb.Command_Refresh{Refresh: &pb.Refresh{Hard: c.Hard}}
	case v1alpha1.VerbTerminate:
		due.Verb = &pb.Command_Terminate{Terminate: &pb.Terminate{}}
	}
	return due
}

// Withdrawal returns what to send in place of the command to an agent that still waits to start an earlier one, or nil.
// It has no verb and no time, so it can only take that one's place.
func (c Command) Withdrawal(answer *pb.CommandResult) *pb.Command {
	if answer.GetState() != pb.CommandState_COMMAND_STATE_PENDING || c.Sequence <= answer.GetSequence() {
		return nil
	}
	return &pb.Command{Sequence: c.Sequence}
}

var states = map[pb.CommandState]v1alpha1.CommandState{
	pb.CommandState_COMMAND_STATE_PENDING:   v1alpha1.CommandPending,
	pb.CommandState_COMMAND_STATE_RUNNING:   v1alpha1.CommandRunning,
	pb.CommandState_COMMAND_STATE_SUCCEEDED: v1alpha1.CommandSucceeded,
	pb.CommandState_COMMAND_STATE_FAILED:    v1alpha1.CommandFailed,
	pb.CommandState_COMMAND_STATE_REFUSED:   v1alpha1.CommandRefused,
	pb.CommandState_COMMAND_STATE_EXPIRED:   v1alpha1.CommandExpired,
}

// Outcome returns an agent's answer as a status shows it. The zero value is none.
func Outcome(answer *pb.CommandResult) v1alpha1.CommandOutcome {
	state, known := states[answer.GetState()]
	if !known {
		return v1alpha1.CommandOutcome{}
	}
	return v1alpha1.CommandOutcome{Sequence: answer.GetSequence(), State: state, Message: wire.Clip(answer.GetMessage(), wire.MaxTextBytes)}
}
