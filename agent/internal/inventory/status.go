package inventory

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// statusOf returns any Application's status, with as many resources as fit in room bytes. It leaves out the sources
// that Argo CD repeats there, with their values and parameters.
func statusOf(live argo.Status, room int) *pb.ApplicationStatus {
	status := &pb.ApplicationStatus{
		Sync: word(cmp.Or(live.Sync.Status, "Unknown")), Health: word(cmp.Or(live.Health.Status, "Unknown")),
		Revisions: revisionsOf(live.Sync.Revisions), Operation: operationOf(live.OperationState),
	}
	for _, c := range first(live.Conditions, wire.MaxConditions) {
		status.Conditions = append(status.Conditions, &pb.Condition{Type: name(c.Type), Message: judge.Clean(c.Message)})
	}
	room -= proto.Size(status)
	for _, r := range slices.Concat(filter(live.Resources, false), filter(live.Resources, true)) {
		resource := resourceOf(r)
		if room -= 1 + protowire.SizeBytes(proto.Size(resource)); room < 0 {
			break
		}
		status.Resources = append(status.Resources, resource)
	}
	status.OmittedResources = int32(len(live.Resources) - len(status.Resources))
	return status
}

// filter returns the resources that are well, or those that are not.
func filter(resources []argo.Resource, well bool) []argo.Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r argo.Resource) bool {
		return well != (r.Status == "Synced" && cmp.Or(r.Health.Status, "Healthy") == "Healthy")
	})
}

func resourceOf(r argo.Resource) *pb.Resource {
	resource := &pb.Resource{
		Group: name(r.Group), Version: name(r.Version), Kind: name(r.Kind), Namespace: name(r.Namespace), Name: name(r.Name),
		Sync: word(r.Status), Health: word(r.Health.Status), RequiresPruning: r.RequiresPruning, Hook: r.Hook, SyncWave: r.SyncWave,
	}
	if r.Health.Message != "" {
		resource.Message = wire.Clip(judge.Clean(r.Health.Message), wire.MaxNoteBytes)
	}
	return resource
}

func operationOf(state *argo.OperationState) *pb.Operation {
	if state == nil {
		return nil
	}
	operation := &pb.Operation{
		Phase: word(state.Phase), Message: judge.Clean(state.Message), Started: unix(state.StartedAt), Finished: unix(state.FinishedAt),
		Retries: state.RetryCount, Automated: state.Operation.InitiatedBy.Automated,
	}
	if state.SyncResult != nil {
		operation.Revisions = revisionsOf(state.SyncResult.Revisions)
	}
	return operation
}

func revisionsOf(r argo.Revisions) []string {
	if len(r.Revisions) == 0 && r.Revision != "" {
		r.Revisions = []string{r.Revision}
	}
	var revisions []string
	for _, revision := range first(r.Revisions, maxSources) {
		revisions = append(revisions, wire.Clip(revision, wire.MaxRevisionBytes))
	}
	return revisions
}

func unix(timestamp string) int64 {
	if at, err := time.Parse(time.RFC3339, timestamp); err == nil {
		return at.Unix()
	}
	return 0
}
