// Package command decides when an operator's command starts, and how it has ended.
//
// A command runs at most once. The write that starts it leaves its sequence on the Application, which settles whether
// a write with no answer landed. Before that write the agent records which Application it is about to try, which
// keeps the command from running again on one that is made anew.
package command

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	attempted = pb.CommandState_COMMAND_STATE_UNSPECIFIED
	pending   = pb.CommandState_COMMAND_STATE_PENDING
	running   = pb.CommandState_COMMAND_STATE_RUNNING
	succeeded = pb.CommandState_COMMAND_STATE_SUCCEEDED
	failed    = pb.CommandState_COMMAND_STATE_FAILED
	refused   = pb.CommandState_COMMAND_STATE_REFUSED
	expired   = pb.CommandState_COMMAND_STATE_EXPIRED
)

// Request is a command that has arrived. It is held in memory only, and the zero value is none.
type Request struct {
	*pb.Command
	Deadline time.Time
}

// Or returns the request for a command that arrives now, unless r is at least as new.
func (r Request) Or(c *pb.Command, now time.Time) Request {
	if c.GetSequence() <= r.GetSequence() {
		return r
	}
	return Request{c, now.Add(time.Duration(min(max(c.GetTimeoutMillis(), 0), 1<<40)) * time.Millisecond)}
}

// Due reports whether the request is neither known to have started nor settled.
func (r Request) Due(last Entry) bool {
	return r.Command != nil && (r.Sequence > last.Sequence || r.Sequence == last.Sequence && last.State == attempted)
}

// Entry is what the agent records of the last command that it tried or settled. The zero value is none.
type Entry struct {
	Sequence int64     `json:"sequence"`
	UID      types.UID `json:"uid,omitempty"`
	// State is unspecified from just before the write that starts the command until that is known to have landed.
	State   pb.CommandState `json:"state,omitempty"`
	Message string          `json:"message,omitempty"`
}

// Open reports whether the Application has yet to show how the command ends.
func (e Entry) Open() bool { return e.Sequence != 0 && (e.State == attempted || e.State == running) }

// Result is nil unless the command is known to have started or is settled, so that the hub sends it again.
func (e Entry) Result() *pb.CommandResult {
	if e.State == attempted {
		return nil
	}
	return &pb.CommandResult{Sequence: e.Sequence, State: e.State, Message: e.Message}
}

// Failed is the entry of a command that has ended badly.
func (e Entry) Failed(why string) Entry { return e.in(failed, why) }

func (e Entry) in(state pb.CommandState, message string) Entry {
	e.State, e.Message = state, message
	return e
}

// Target is an Application as a command finds it.
type Target struct {
	// Live is nil if there is none.
	Live *argo.Application
	// Ended is the last end of a commanded sync that was seen on it, which a later sync may since have erased.
	Ended Entry
	// Refusal says why no command may start, and Wait why this one may not yet.
	Refusal, Wait string
	// Window returns why no sync may run now, or nothing. It is asked only if the answer matters.
	Window func() string
}

// Step is what follows for a command.
type Step struct {
	// Entry must be durable before the rest is acted on.
	Entry Entry
	// Pending says why a request that is due has not started.
	Pending string
	// Start, if set, is the write that starts it.
	Start *Start
	// TerminateAgain says that the sync which the entry has terminated is running on.
	TerminateAgain bool
}

// Result is what to tell the hub.
func (s Step) Result(r Request) *pb.CommandResult {
	if r.Due(s.Entry) {
		return &pb.CommandResult{Sequence: r.Sequence, State: pending, Message: s.Pending}
	}
	return s.Entry.Result()
}

// Next decides from one read of the Application. If the request is due, that must not come from a cache.
func Next(last Entry, r Request, t Target, now time.Time) Step {
	if !r.Due(last) {
		return pursue(last, t)
	}
	entry := Entry{Sequence: r.Sequence}
	if t.Live != nil {
		entry.UID = t.Live.UID
	}
	_, unreadable := spelledOut(r.GetSync())
	switch started := markOn(t.Live).Sequence; {
	case started == r.Sequence:
		return pursue(entry, t)
	case last.Sequence == r.Sequence && last.UID != entry.UID:
		return Step{Entry: last.Failed(replaced)}
	case r.Verb == nil && r.TimeoutMillis == 0: // how the hub withdraws one
		return Step{Entry: entry.in(expired, "not run here; it replaced an earlier command that had not started")}
	case t.Refusal != "":
		return Step{Entry: entry.in(refused, t.Refusal)}
	case started > r.Sequence:
		return Step{Entry: entry.in(refused, "the Application has had a later command")}
	case r.Verb == nil, unreadable != nil:
		return Step{Entry: entry.in(refused, "this agent does not know the command; upgrade it")}
	}
	wait := cmp.Or(t.Wait, obstacle(r.Command, t))
	switch {
	case !now.Before(r.Deadline):
		return Step{Entry: entry.in(expired, cmp.Or(wait, "the agent came to it too late"))}
	case wait != "":
		return Step{Entry: last, Pending: wait, TerminateAgain: pursue(last, t).TerminateAgain}
	}
	return Step{Entry: entry, Start: start(r.Command, t.Live)}
}

func obstacle(c *pb.Command, t Target) string {
	switch live := t.Live; {
	case live == nil:
		return "the Application is not there yet"
	case c.GetTerminate() != nil:
		if live.Operation != nil && !live.Syncing() && !terminating(live) {
			return "Argo CD has yet to begin the sync"
		}
	case live.DeletionTimestamp != nil:
		return "the Application is being deleted"
	case c.GetRefresh() != nil:
		if live.Refreshing() { // the answer to that one would pass for this one's
			return "Argo CD has yet to answer an earlier refresh"
		}
	case live.Operation != nil:
		return "another sync is running"
	default:
		return t.Window()
	}
	return ""
}

func terminating(live *argo.Application) bool {
	return live.Operation != nil && live.Status.OperationState != nil && live.Status.OperationState.Phase == "Terminating"
}
