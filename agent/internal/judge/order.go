package judge

import (
	"encoding/json"
	"strings"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// Arrival is what an order found on the Application. It tells old failure from new without comparing clocks.
type Arrival struct {
	// Order is the epoch and the sequence.
	Order string `json:"order"`
	// Found is the startedAt of the sync that was there, and Failing says that it had already failed at least once.
	Found   string `json:"found,omitempty"`
	Failing bool   `json:"failing,omitempty"`
	// Degraded says that the workload already was.
	Degraded bool `json:"degraded,omitempty"`
	// Owed says that the order makes a change that Argo CD will not sync by itself.
	Owed bool `json:"owed,omitempty"`
	// Synced says that the order has had its one sync.
	Synced bool `json:"synced,omitempty"`
}

// Arrive looks at an Application, which may be nil, just before an order is first written to it.
func Arrive(order string, app *argo.Application, desired json.RawMessage, last Arrival) Arrival {
	want := parseTarget(desired)
	if app == nil {
		return Arrival{Order: order, Owed: !want.automated()}
	}
	a := Arrival{Order: order, Degraded: app.Status.Health.Status == "Degraded"}
	if op := app.Status.OperationState; op != nil {
		a.Found = op.StartedAt
		a.Failing = op.Failed() || op.Phase == "Terminating" || op.Phase == "Running" && op.RetryCount > 0
	}
	had := parseTarget(app.Spec)
	// An automated sync that has been done for the same sources is not repeated for a new destination.
	moved := want.sameSources(had) && !argo.Same(want.Destination, had.Destination)
	a.Owed = moved || !want.automated() && (last.Owed || !argo.SameSpec(app.Spec, desired))
	return a
}

// Settled is the arrival once the order has had its sync.
func (a Arrival) Settled() Arrival {
	return Arrival{Order: a.Order, Degraded: a.Degraded, Synced: true}
}

// Action is what must be done for an order to make progress.
type Action int

const (
	// None leaves it to Argo CD.
	None Action = iota
	// Sync starts the order's one sync.
	Sync
	// Settle notes that somebody else has started that sync.
	Settle
	// Terminate stops the running sync.
	Terminate
)

// Order is an Application as it stands under an order.
type Order struct {
	Live    *argo.Application
	Desired json.RawMessage
	// Refreshed is as for Application.
	Refreshed bool
	Arrival   Arrival
	Preempt   bool
	// AsWritten is for an Application on the hub. If it has no automated sync, it syncs only when it is asked to.
	AsWritten bool
	// Window returns why no automated sync may run now, or nothing. It is asked only if the answer matters.
	Window func() string
}

// Next is Application, with regard to what the order found, what it is owed, and sync windows.
func (o Order) Next() (Verdict, Action) {
	app, want, op := o.Live, parseTarget(o.Desired), o.Live.Status.OperationState
	found := op != nil && op.StartedAt == o.Arrival.Found
	if o.Preempt && app.Syncing() && o.superseded(want, found) {
		return o.unlessHeld(Progressing("terminating the sync of an earlier revision")), Terminate
	}
	if verdict, decided := comparison(app, o.Desired, want, o.Refreshed); decided {
		return verdict, None
	}

	ofTarget := op != nil && want.syncedIn(op.SyncResult, app.Status.Sync.Revisions)
	oldFailure := found && o.Arrival.Failing && ofTarget
	blocked := op.Failed() && op.SyncResult == nil && app.Status.Sync.Status == "OutOfSync" && (found || want.automated())
	switch {
	case o.Arrival.Synced, o.AsWritten && !want.automated():
	case o.Arrival.Owed && ofTarget && !found:
		return Progressing("syncing"), Settle
	case oldFailure && app.Syncing() && op.BetweenRetries():
		return o.unlessHeld(Progressing("terminating the retries of a sync that failed before this order")), Terminate
	case app.Operation == nil && (o.Arrival.Owed || oldFailure && op.Failed() || blocked):
		if reason := o.Window(); reason != "" {
			return held(reason), None // a sync that is started now could not even be terminated
		}
		return Progressing("syncing"), Sync
	}
	return o.outcome(want), None
}

// superseded reports whether the running sync is for an earlier order. found says that this order found it there.
func (o Order) superseded(want target, found bool) bool {
	op := o.Live.Status.OperationState
	if found && o.Arrival.Owed {
		return true // even of the same sources, it is in the way of this order's own
	}
	// An automated sync of the old spec can start just after the order. One that a person starts later is theirs.
	return op.SyncResult != nil && !want.sourcesOf(op.SyncResult) && (found || op.Operation.InitiatedBy.Automated)
}

func (o Order) outcome(want target) Verdict {
	app, op := o.Live, o.Live.Status.OperationState
	verdict, decided := operation(app, want)
	switch {
	case verdict.State == pb.State_STATE_FAILED:
		return verdict
	case app.Syncing() && strings.Contains(op.Message, "blocked by sync window"):
		// Argo CD also knows the windows of global projects.
		return o.unlessHeld(held("a sync window holds the sync"))
	case decided && op != nil && op.Phase == "Terminating":
		return o.unlessHeld(verdict)
	case decided:
		return verdict
	case app.Status.Sync.Status == "OutOfSync" && want.automated():
		return o.unlessHeld(state(app, want))
	}
	return state(app, want)
}

func (o Order) unlessHeld(verdict Verdict) Verdict {
	if reason := o.Window(); reason != "" {
		return held(reason)
	}
	return verdict
}

func held(reason string) Verdict {
	return Verdict{State: pb.State_STATE_WAITING, Message: wire.Clip(reason, wire.MaxTextBytes)}
}

// Operation is the sync that Argo CD would start for what it last compared, if it started one by itself.
func Operation(app *argo.Application) argo.Operation {
	t := parseTarget(app.Spec)
	op := argo.Operation{
		Sync:        argo.Sync{SyncOptions: t.SyncPolicy.SyncOptions},
		InitiatedBy: argo.Initiator{Username: "towline", Automated: true},
		Retry:       t.SyncPolicy.Retry,
	}
	if len(t.Sources) > 0 {
		op.Sync.Sources, op.Sync.Revisions.Revisions = t.Sources, app.Status.Sync.Revisions.Revisions
	} else {
		op.Sync.Source, op.Sync.Revision = t.Source, app.Status.Sync.Revision
	}
	if a := t.SyncPolicy.Automated; a != nil {
		op.Sync.Prune = a.Prune && (a.AllowEmpty || app.Status.Renders)
	}
	if op.Retry == nil && t.automated() {
		op.Retry = json.RawMessage(`{"limit":5}`)
	}
	return op
}
