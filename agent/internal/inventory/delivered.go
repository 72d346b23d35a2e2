package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// resultBytes is the share of a whole status that the results of its sync may have.
	resultBytes = wire.MaxApplicationBytes / 4
	// envelopeBytes is kept free for the app's name and the time of the comparison.
	envelopeBytes = 512
)

// StatusDigest changes with the whole status of a trimmed Application. A comparison that finds nothing new counts only
// if it is the first after a sync, which "argocd app wait" and RollingSync wait for.
func StatusDigest(live *argo.Application) string {
	status := wholeStatusOf(live.Status)
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(status) // its strings are valid UTF-8
	settled := unix(live.Status.ReconciledAt) >= status.Operation.GetFinished()
	sum := sha256.Sum256(fmt.Append(encoded, live.Status.Fingerprint, settled))
	return hex.EncodeToString(sum[:digestBytes])
}

// fetchStatus does not judge what it reads. The hub takes it only if a report vouches for the same digest.
func (inv *Inventory) fetchStatus(ctx context.Context, app string) error {
	name, ok := wire.HubApplication(app)
	inv.mu.Lock()
	due := ok && len(inv.statuses) < cap(inv.wantedStatuses)
	inv.mu.Unlock()
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	live, err := inv.clients.Applications.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	answer := &pb.WholeStatus{App: app, Status: wholeStatusOf(live.Status), Reconciled: unix(live.Status.ReconciledAt)}
	live.Trim()
	answer.Digest = StatusDigest(live)

	inv.mu.Lock()
	inv.statuses[app] = answer
	inv.mu.Unlock()
	inv.wake()
	return nil
}

// wholeStatusOf is statusOf with what only a delivered Application shows. It too leaves out every source.
func wholeStatusOf(live argo.Status) *pb.ApplicationStatus {
	rest := &pb.ApplicationStatus{}
	for _, past := range live.History[max(len(live.History)-wire.MaxHistory, 0):] {
		rest.History = append(rest.History, &pb.PastSync{
			Id: past.ID, Revisions: revisionsOf(past.Revisions), Started: unix(past.StartedAt), Finished: unix(past.FinishedAt),
			Automated: past.InitiatedBy.Automated, Username: name(past.InitiatedBy.Username),
		})
	}
	for _, image := range first(live.Summary.Images, wire.MaxImages) {
		rest.Images = append(rest.Images, name(image))
	}
	if len(live.SourceTypes) == 0 && live.SourceType != "" {
		live.SourceTypes = []string{live.SourceType}
	}
	for _, kind := range first(live.SourceTypes, maxSources) {
		rest.SourceTypes = append(rest.SourceTypes, word(kind))
	}
	if op := live.OperationState; op != nil {
		rest.Operation = &pb.Operation{
			Username: name(op.Operation.InitiatedBy.Username), Prune: op.Operation.Sync.Prune, DryRun: op.Operation.Sync.DryRun,
			Command: command.SequenceOf(op), Results: resultsOf(op.Results()),
		}
	}
	status := statusOf(live, wire.MaxApplicationBytes-proto.Size(rest)-envelopeBytes-framingBytes)
	proto.Merge(status, rest)
	return status
}

func resultsOf(synced []argo.Resource) (results []*pb.ResourceResult) {
	failed := slices.DeleteFunc(slices.Clone(synced), func(r argo.Resource) bool { return !r.Failed() })
	room := resultBytes
	for _, r := range slices.Concat(failed, slices.DeleteFunc(slices.Clone(synced), argo.Resource.Failed)) {
		result := &pb.ResourceResult{
			Group: name(r.Group), Version: name(r.Version), Kind: name(r.Kind), Namespace: name(r.Namespace), Name: name(r.Name),
			Status: word(r.Status), Message: wire.Clip(judge.Clean(r.Message), wire.MaxNoteBytes),
			HookType: word(r.HookType), HookPhase: word(r.HookPhase), SyncPhase: word(r.SyncPhase),
		}
		if room -= 1 + protowire.SizeBytes(proto.Size(result)); room < 0 {
			break
		}
		results = append(results, result)
	}
	return results
}
