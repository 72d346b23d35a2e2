package command

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// Annotation holds the last command that was started on an Application.
	Annotation = "towline.io/last-command"
	// infoName, in a sync's operation, has the sequence of the command that asked for it.
	infoName = "Towline command"

	verbSync      = "Sync"
	verbRefresh   = "Refresh"
	verbTerminate = "Terminate"
)

type mark struct {
	Sequence int64  `json:"sequence"`
	Verb     string `json:"verb"`
	// Sync is the startedAt of the sync that is terminated, if one was running.
	Sync string `json:"sync,omitempty"`
}

// markOn returns the zero value for an Application that is nil, or has no mark or a damaged one.
func markOn(live *argo.Application) (m mark) {
	if live == nil || json.Unmarshal([]byte(live.Annotations[Annotation]), &m) != nil {
		return mark{}
	}
	return m
}

// Start is one write to the version of the Application that was read.
type Start struct {
	Verb string
	// Annotations replace the Application's.
	Annotations map[string]string
	Sync        *argo.Operation
	Terminate   bool
}

func start(c *pb.Command, live *argo.Application) *Start {
	s, m := &Start{Annotations: map[string]string{}}, mark{Sequence: c.Sequence}
	maps.Copy(s.Annotations, live.Annotations)
	switch verb := c.Verb.(type) {
	case *pb.Command_Sync:
		m.Verb, s.Sync = verbSync, operation(live, c.Sequence, verb.Sync)
	case *pb.Command_Refresh:
		m.Verb, s.Annotations[argo.AnnotationRefresh] = verbRefresh, "normal"
		if verb.Refresh.GetHard() {
			s.Annotations[argo.AnnotationRefresh] = "hard"
		}
	case *pb.Command_Terminate:
		if m.Verb, s.Terminate = verbTerminate, true; live.Operation != nil {
			m.Sync = live.Status.OperationState.StartedAt
		}
	}
	text, _ := json.Marshal(m) // plain fields cannot fail
	s.Verb, s.Annotations[Annotation] = m.Verb, string(text)
	return s
}

// operation is the one that the hub spelled out, or else a sync to the spec. It counts as automated, so that every window holds it.
func operation(live *argo.Application, sequence int64, sync *pb.Sync) *argo.Operation {
	var spec struct {
		SyncPolicy struct {
			SyncOptions []string        `json:"syncOptions"`
			Retry       json.RawMessage `json:"retry"`
		} `json:"syncPolicy"`
	}
	_ = json.Unmarshal(live.Spec, &spec) // the API server has checked it
	op := &argo.Operation{Sync: argo.Sync{Prune: sync.GetPrune(), SyncOptions: spec.SyncPolicy.SyncOptions}, Retry: spec.SyncPolicy.Retry}
	if given, _ := spelledOut(sync); given != nil { // Next has refused one that cannot be read
		op = given
	}
	op.InitiatedBy = argo.Initiator{Username: "towline", Automated: true}
	op.Info = []argo.Info{{Name: infoName, Value: strconv.FormatInt(sequence, 10)}}
	return op
}

// spelledOut returns the operation that a sync carries, if any. It fails for one that this agent would run in part.
func spelledOut(sync *pb.Sync) (op *argo.Operation, err error) {
	if len(sync.GetOperation()) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(sync.GetOperation()))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&op)
	}
	return op, err
}
