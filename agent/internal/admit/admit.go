// Package admit decides whether an agent obeys an order. The rule keeps a cluster from ever going backwards,
// whatever a lagging replica or a restored hub sends.
package admit

import (
	"fmt"
	"time"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// KeepTombstone is how long a finished removal is remembered. It outlasts any replica that might send an older order.
const KeepTombstone = time.Hour

// Held identifies the order that an agent holds for an app. The zero value holds nothing.
type Held struct {
	Epoch    string `json:"epoch"`
	Sequence int64  `json:"sequence"`
	Digest   string `json:"digest,omitempty"`
	// Removed marks a tombstone, which runs nothing but still guards its epoch.
	Removed bool `json:"removed,omitempty"`
	Cascade bool `json:"cascade,omitempty"`
	// LeftEpoch is the epoch that was held before this one.
	LeftEpoch string `json:"leftEpoch,omitempty"`
}

// Decision is what to do with an order.
type Decision int

const (
	// Ignore is for an order that this agent does not understand.
	Ignore Decision = iota
	// Refuse keeps what is held, and says so.
	Refuse
	// Repeat is for the order that is already held.
	Repeat
	// Obey replaces what is held.
	Obey
)

// Decide returns what is held after the order, and why.
func Decide(held Held, order *pb.Order) (Held, Decision) {
	if order.GetApp() == "" || order.GetVersion().GetEpoch() == "" || order.GetAction() == nil {
		return held, Ignore
	}
	next := Held{
		Epoch:     order.GetVersion().GetEpoch(),
		Sequence:  order.GetVersion().GetSequence(),
		Digest:    order.GetApply().GetDigest(),
		Removed:   order.GetRemove() != nil,
		Cascade:   order.GetRemove().GetCascade(),
		LeftEpoch: held.LeftEpoch,
	}
	switch {
	case next == held:
		return held, Repeat
	case next.Epoch == held.Epoch:
		if next.Sequence > held.Sequence {
			return next, Obey
		}
	case next.Epoch == held.LeftEpoch:
	case held.Epoch == "", held.Removed, order.GetTakeOver(), !next.Removed && next.Digest == held.Digest:
		next.LeftEpoch = held.Epoch
		return next, Obey
	}
	return held, Refuse
}

// TakeBack is Decide for an app that was released while it held an order, which still guards it against older ones.
func TakeBack(released Held, order *pb.Order) (Held, Decision) {
	held, decision := Decide(released, order)
	if decision == Repeat {
		decision = Obey
	}
	return held, decision
}

// Refusal answers an order that may not take a released app back.
func (h Held) Refusal(order *pb.Order) *pb.Report {
	report := h.Report(order.GetApp(), pb.State_STATE_UNSPECIFIED)
	report.Refused = order.GetVersion()
	return report
}

// Report starts a report about the held order.
func (h Held) Report(app string, state pb.State) *pb.Report {
	return &pb.Report{App: app, Version: &pb.Version{Epoch: h.Epoch, Sequence: h.Sequence}, Digest: h.Digest, State: state}
}

// NoRoom answers an order for one more app than a cluster may hold. Removing what is not there needs no room.
func (h Held) NoRoom(app string) *pb.Report {
	if h.Removed {
		return h.Report(app, pb.State_STATE_REMOVED)
	}
	report := h.Report(app, pb.State_STATE_FAILED)
	report.Layer = pb.Layer_LAYER_SPEC
	report.Message = wire.Clip(fmt.Sprintf("%s was refused: the cluster already holds %d apps, which is the limit. "+
		"Remove others, which count for an hour more, then edit this one", app, wire.MaxApps), wire.MaxTextBytes)
	return report
}
