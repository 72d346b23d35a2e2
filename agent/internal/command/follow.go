package command

import (
	"strconv"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
)

const replaced = "the Application was deleted or replaced before the outcome was seen; the command is not run again"

// Shows reports whether an Application, which may be nil, is the one that the command was started on, and says so.
func (e Entry) Shows(live *argo.Application) bool {
	return live != nil && live.UID == e.UID && markOn(live).Sequence == e.Sequence
}

// pursue is the step for a command that may have started. Argo CD writes a sync's phase with no precondition, so a
// pass that was under way can undo a termination.
func pursue(e Entry, t Target) Step {
	e = follow(e, t)
	undone := e.State == running && markOn(t.Live).Verb == verbTerminate && t.Live.Syncing()
	return Step{Entry: e, TerminateAgain: undone && t.Refusal == ""}
}

// follow brings an entry up to date with the Application.
func follow(e Entry, t Target) Entry {
	switch {
	case !e.Open():
		return e
	case t.Ended.Sequence == e.Sequence && t.Ended.UID == e.UID:
		return t.Ended
	case !e.Shows(t.Live) && e.State == running:
		return e.Failed(replaced)
	case !e.Shows(t.Live):
		return e
	}
	switch m := markOn(t.Live); m.Verb {
	case verbSync:
		return followSync(e, t.Live)
	case verbRefresh:
		return followRefresh(e, t.Live)
	default:
		return followTerminate(e, t.Live, m.Sync)
	}
}

func followSync(e Entry, live *argo.Application) Entry {
	if ended := Ended(live); ended.Sequence == e.Sequence {
		return ended
	}
	if op := live.Status.OperationState; live.Operation != nil && (op == nil || SequenceOf(op) == e.Sequence) {
		return e.in(running, "")
	}
	return e.Failed("another sync took its place before the outcome was seen")
}

// Ended returns the outcome of the Application's last sync if that was commanded and is over, or else the zero value.
func Ended(live *argo.Application) Entry {
	op := live.Status.OperationState
	if op == nil || SequenceOf(op) == 0 {
		return Entry{}
	}
	switch e := (Entry{Sequence: SequenceOf(op), UID: live.UID}); {
	case op.Failed():
		return e.Failed(judge.Clean(judge.SyncFailure(op)))
	case op.Phase == "Succeeded":
		return e.in(succeeded, "")
	}
	return Entry{}
}

// SequenceOf returns that of the command which asked for a sync, or zero.
func SequenceOf(op *argo.OperationState) int64 {
	for _, info := range op.Operation.Info {
		if sequence, err := strconv.ParseInt(info.Value, 10, 64); info.Name == infoName && err == nil {
			return sequence
		}
	}
	return 0
}

func followRefresh(e Entry, live *argo.Application) Entry {
	if live.Refreshing() {
		return e.in(running, "")
	}
	if why := judge.Uncomparable(live); why != "" {
		return e.Failed(why)
	}
	return e.in(succeeded, "")
}

func followTerminate(e Entry, live *argo.Application, startedAt string) Entry {
	switch op := live.Status.OperationState; {
	case startedAt == "":
		return e.in(succeeded, "no sync was running")
	case live.Operation != nil && op != nil && op.StartedAt == startedAt:
		return e.in(running, "")
	}
	return e.in(succeeded, "")
}
