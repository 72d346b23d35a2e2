package inventory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// situation is what a delivered Application's status should be about.
type situation struct {
	// cluster is empty if the Application is not delivered.
	cluster string
	// order is the digest of the cluster's order, if the cluster is fresh and that is the Application as it now is.
	order      string
	staleSince time.Time
	// obstacle is the agent's word on what keeps the order from Argo CD.
	obstacle string
	// command is the sequence of the command that stands for the Application's operation, if one does.
	command int64
	// ended is the sequence of the last command that the cluster has finished.
	ended int64
}

// shown sums up the status of an Application on the hub.
type shown struct {
	// note is the condition that says how far to believe the rest. It is kept there because the ApplicationSet
	// controller would strip an annotation.
	note condition
	// verdict is true if a reader could take anything in it for a cluster's word on the spec.
	verdict  bool
	checksum string
	// awaitsSync is true from "argocd app sync", which clears the last sync, until the new one shows.
	awaitsSync bool
}

func isNote(c condition) bool {
	return c.Type == v1alpha1.ApplicationConditionReported || c.Type == v1alpha1.ApplicationConditionPending || c.Type == v1alpha1.ApplicationConditionStale
}

func isTowlines(c condition) bool { return strings.HasPrefix(c.Type, "Towline") }

// shownBy takes a status, and whether its Application has an operation.
func shownBy(status appStatus, operation bool) shown {
	is := shown{awaitsSync: operation && status.OperationState == nil}
	if i := slices.IndexFunc(status.Conditions, isNote); i >= 0 {
		is.note = status.Conditions[i]
	}
	is.verdict = verdict(status.Sync.Status) != unknown || verdict(status.Health.Status) != unknown || is.note.Type == v1alpha1.ApplicationConditionReported
	// With Argo CD's own conditions in the checksum, it and Towline would take turns for ever.
	status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c condition) bool {
		return isTowlines(c) || writtenWhenSkipped(c.Type)
	})
	if status.Summary != nil && len(status.Summary.Images) == 0 {
		status.Summary = nil
	}
	encoded, _ := json.Marshal(status) // plain fields cannot fail
	is.checksum = fmt.Sprintf("%x", sha256.Sum256(encoded))
	return is
}

func (s situation) heading() string {
	return fmt.Sprintf("cluster %s reports this status (order %.12s, ", s.cluster, s.order)
}

// about reports whether the status came from this cluster, for this order.
func (is shown) about(s situation) bool {
	return s.order != "" && is.note.Type == v1alpha1.ApplicationConditionReported && strings.HasPrefix(is.note.Message, s.heading())
}

// sealed returns the note of a status that was made from the one with the digest. With it, a replica that takes over
// a stream, or finds the status edited, knows whether to ask for it again.
func (is shown) sealed(s situation, digest string) condition {
	if !is.awaitsSync {
		s.command = 0
	}
	seal := sha256.Sum256(fmt.Appendln(nil, digest, is.checksum, is.awaitsSync, s.command))
	message := s.heading()
	if s.ended != 0 {
		message += command.After(s.ended)
	}
	return condition{Type: v1alpha1.ApplicationConditionReported, Message: fmt.Sprintf("%sseal %x)", message, seal[:6])}
}

func (is shown) says(note condition) bool {
	return is.note.Type == note.Type && is.note.Message == note.Message
}

// excuse is the note of a status without a verdict. It has a date, since an age would have to be rewritten as it grows.
func (s situation) excuse() condition {
	switch {
	case s.cluster == "":
		return condition{}
	case !s.staleSince.IsZero():
		at := timestamp(s.staleSince.Unix())
		return condition{Type: v1alpha1.ApplicationConditionStale, Message: fmt.Sprintf("cluster %s has been stale since %s", s.cluster, at), LastTransitionTime: at}
	}
	message := fmt.Sprintf("cluster %s has yet to report on this spec", s.cluster)
	if s.obstacle != "" {
		message += ": " + s.obstacle
	}
	return condition{Type: v1alpha1.ApplicationConditionPending, Message: message}
}

// outdated reports whether the leader must take back what a status says. It leaves the rest to the stream's holder.
func (is shown) outdated(s situation) bool {
	switch {
	case s.cluster == "":
		return is.note.Type != ""
	case !s.staleSince.IsZero():
		return is.verdict || !is.says(s.excuse())
	}
	return is.verdict && !is.about(s)
}

// withdrawn returns the status without its verdicts. The revisions go too: from Argo CD 3.4, only a change in them
// has RollingSync look again at an Application that it has found healthy.
func withdrawn(status appStatus, s situation, now time.Time) appStatus {
	status.Sync, status.Health = syncStatus{Status: unknown}, health{Status: unknown}
	status.Resources = slices.Clone(status.Resources)
	for i := range status.Resources {
		r := &status.Resources[i]
		if r.Status = unknown; r.Health != nil {
			r.Health = &health{Status: unknown}
		}
	}
	status.Conditions = succeed(status.Conditions, []condition{s.excuse()}, now)
	return status
}

// reported returns the status that a cluster's answer makes of the one on the hub.
func reported(prev appStatus, operation bool, answer *towlinev1.WholeStatus, s situation, now time.Time) appStatus {
	status := statusOf(answer.Status)
	if status.Sync.Status == unknown {
		status.Health.Status = unknown // Argo CD could not compare the spec, so any health is that of an earlier one
	}
	setTimes(&status, answer)
	switch was, op := prev.OperationState, status.OperationState; {
	case was.refused() && (op == nil || op.endedBy(was.StartedAt)):
		status.OperationState, status.ReconciledAt = was, max(status.ReconciledAt, was.FinishedAt)
	case !operation || op == nil:
	case was == nil && op.Phase != "Running" && (s.command == 0 || answer.Status.Operation.Command != s.command):
		status.OperationState = nil // or the last sync would pass for the one that is asked for
	case was != nil && was.Phase == "Terminating" && op.Phase == "Running" && was.StartedAt == op.StartedAt:
		op.Phase = was.Phase // that is the request, which may not have reached the cluster
	}
	theirs := slices.DeleteFunc(status.Conditions, func(c condition) bool { return isTowlines(c) || c.Type == "" })
	status.Conditions = succeed(prev.Conditions, theirs, now)
	note := shownBy(status, operation).sealed(s, answer.Digest)
	status.Conditions = succeed(prev.Conditions, append(theirs, note), now)
	return status
}

// setTimes makes up for a slow clock, so that a sync starts after its command, whose sequence is the hub's time. From
// Argo CD 3.4, RollingSync asks again and again for a sync that seems to have started before it asked.
func setTimes(status *appStatus, answer *towlinev1.WholeStatus) {
	var slow int64
	if op := answer.Status.GetOperation(); op.GetCommand() != 0 {
		slow = max(time.UnixMilli(op.Command).Unix()+1-op.Started, 0)
		status.OperationState.StartedAt = timestamp(op.Started + slow)
		if op.Finished != 0 {
			status.OperationState.FinishedAt = timestamp(op.Finished + slow)
		}
	}
	if answer.Reconciled != 0 {
		status.ReconciledAt = timestamp(answer.Reconciled + slow)
	}
}

// refused reports whether delivery wrote the state, for a sync that never ran. It stands until the cluster has a later one.
func (o *operationState) refused() bool {
	return o != nil && slices.ContainsFunc(o.Operation.Info, func(i info) bool { return i.Name == v1alpha1.ApplicationConditionCommandError })
}

func (o *operationState) endedBy(at string) bool {
	return o.Phase != "Running" && o.FinishedAt != "" && o.FinishedAt <= at // all are in UTC, so they sort as text
}

// succeed returns delivery's conditions, which stay, and the next ones, each dated from when it first appeared.
func succeed(prev, next []condition, now time.Time) []condition {
	all := slices.DeleteFunc(slices.Clone(prev), func(c condition) bool { return !isTowlines(c) || isNote(c) })
	for _, c := range next {
		i := slices.IndexFunc(prev, func(p condition) bool { return p.Type == c.Type && p.Message == c.Message })
		switch {
		case c.Type == "":
			continue
		case i >= 0:
			c = prev[i]
		case c.LastTransitionTime == "":
			c.LastTransitionTime = timestamp(now.Unix())
		}
		all = append(all, c)
	}
	return all
}
