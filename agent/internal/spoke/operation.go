package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/wire"
)

// arrivalOn returns the zero value for an Application that is nil, or has no such mark or a damaged one.
func arrivalOn(live *argo.Application) (arrival judge.Arrival) {
	if live == nil || json.Unmarshal([]byte(live.Annotations[annotationOrder]), &arrival) != nil {
		return judge.Arrival{}
	}
	return arrival
}

func arrivalMark(arrival judge.Arrival) string {
	text, _ := json.Marshal(arrival) // plain fields cannot fail
	return string(text)
}

// arrival is what the held order found on the Application or, if it has not been written there yet, finds now.
func (a *app) arrival(live *argo.Application) judge.Arrival {
	order := fmt.Sprintf("%s/%d", a.record.Held.Epoch, a.record.Held.Sequence)
	arrival := arrivalOn(live)
	if arrival.Order != order {
		arrival = judge.Arrive(order, live, json.RawMessage(a.record.Desired.Spec), arrival)
	}
	// The record remembers for an Application that is deleted or replaced on the cluster.
	if a.record.Synced = a.record.Synced || arrival.Synced; a.record.Synced {
		return arrival.Settled()
	}
	return arrival
}

// advance judges the desired Application, and starts or terminates a sync if its order calls for that.
func (s *Spoke) advance(ctx context.Context, a *app, live *argo.Application) (judge.Verdict, error) {
	if opened := s.windowOpened(a, live); opened && !live.Refreshing() {
		// Argo CD would notice only when it next polls, and the timeout is running again.
		a.refreshed = ""
		if err := s.patch(ctx, a, live, askRefresh(live)); err != nil {
			return judge.Verdict{}, err
		}
		live = a.newest
	}
	a.held = false
	arrival := a.arrival(live)
	_, fromHub := wire.HubApplication(a.record.App)
	verdict, action := judge.Order{
		Live: live, Desired: json.RawMessage(a.record.Desired.Spec), Refreshed: a.refreshed == live.UID,
		Arrival: arrival, Preempt: a.record.Preempt, AsWritten: fromHub, Window: func() string { return s.awaitWindow(a, live) },
	}.Next()

	var operations []operation
	switch action {
	case judge.None:
		return verdict, nil
	case judge.Terminate:
		operations = terminate(live)
	case judge.Sync:
		if a.request.GetSync() != nil && a.request.Due(a.record.Command) {
			s.queue.AddAfter(a.record.App, retryStart)
			return verdict, nil // the commanded sync will do for both
		}
		operations = startSync(live, judge.Operation(live))
		fallthrough
	case judge.Settle:
		// In the write that starts the sync, so that no crash can lose or repeat it.
		operations = append(operations, annotate(live, annotationOrder, arrivalMark(arrival.Settled())))
	}
	if err := s.patch(ctx, a, live, operations); err != nil {
		return judge.Verdict{}, err
	}
	s.log.Info(verdict.Message, "app", a.record.App, "order", arrival.Order)
	return verdict, nil
}

// startSync is for an Application with no operation. Argo CD would merge the new state into an old one.
func startSync(live *argo.Application, sync argo.Operation) []operation {
	operations := []operation{set("/operation", sync)}
	if live.Status.OperationState != nil {
		operations = append(operations, operation{Op: "remove", Path: "/status/operationState"})
	}
	return operations
}

// terminate stops a running sync, also between its retries. Removing the operation would leave it Running for ever.
func terminate(live *argo.Application) []operation {
	if !live.Syncing() {
		return nil
	}
	return []operation{set("/status/operationState/phase", "Terminating")}
}

func askRefresh(live *argo.Application) []operation {
	return []operation{annotate(live, argo.AnnotationRefresh, "normal")}
}

func annotate(live *argo.Application, name, value string) operation {
	annotations := maps.Clone(live.Annotations)
	annotations[name] = value
	return set("/metadata/annotations", annotations)
}

// refreshes tracks those that a trial asks for. The times are when they were asked.
type refreshes struct{ pending, completed time.Time }

func (r *refreshes) observe(live *argo.Application) {
	if !r.pending.IsZero() && !live.Refreshing() {
		*r = refreshes{completed: r.pending}
	}
}

// refreshForTrial waits for a refresh that is already pending, which may have begun too early to count.
func (s *Spoke) refreshForTrial(ctx context.Context, a *app, live *argo.Application, now time.Time) error {
	if live.Refreshing() {
		return nil
	}
	err := s.patch(ctx, a, live, askRefresh(live))
	if err == nil {
		a.refreshes.pending = now
	}
	return err
}
