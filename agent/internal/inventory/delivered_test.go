package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const synced = `
status:
  reconciledAt: "2026-01-01T00:00:01Z"
  sync: {status: Synced, revision: abc}
  health: {status: Healthy}
  sourceType: Helm
  summary: {images: ["web:v1"]}
  history: [{id: 3, revision: abc, deployedAt: "2026-01-01T00:00:05Z", initiatedBy: {username: towline}}]
  resources: [{kind: Service, name: web, status: Synced, syncWave: 2}]
  operationState:
    operation: {initiatedBy: {username: towline}, sync: {prune: true}, info: [{name: Towline command, value: "7"}, {name: a, value: SECRET}]}
    phase: Succeeded
    startedAt: "2026-01-01T00:00:00Z"
    finishedAt: "2026-01-01T00:00:05Z"
    syncResult:
      revision: abc
      resources: [{kind: Job, name: migrate, hookType: PreSync, hookPhase: Succeeded, syncPhase: PreSync, message: "ran https://me:SECRET@db"}]
`

func TestWholeStatusTravelsWithoutSecrets(t *testing.T) {
	want := &pb.ApplicationStatus{
		Sync: "Synced", Health: "Healthy", Revisions: []string{"abc"}, Images: []string{"web:v1"}, SourceTypes: []string{"Helm"},
		History:   []*pb.PastSync{{Id: 3, Revisions: []string{"abc"}, Finished: 1767225605, Username: "towline"}},
		Resources: []*pb.Resource{{Kind: "Service", Name: "web", Sync: "Synced", SyncWave: 2}},
		Operation: &pb.Operation{
			Phase: "Succeeded", Revisions: []string{"abc"}, Started: 1767225600, Finished: 1767225605, Username: "towline", Prune: true, Command: 7,
			Results: []*pb.ResourceResult{{Kind: "Job", Name: "migrate", HookType: "PreSync", HookPhase: "Succeeded", SyncPhase: "PreSync", Message: "ran https://db"}},
		},
	}
	if got := wholeStatusOf(parse(t, synced).Status); !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if got := wholeStatusOf(parse(t, riddled).Status); strings.Contains(got.String(), "SECRET") {
		t.Errorf("a secret left the cluster: %v", got)
	}
}

func TestStatusDigestMovesOnlyWithNews(t *testing.T) {
	digest := func(from, to string) string {
		live := parse(t, strings.Replace(synced, from, to, 1))
		live.Trim()
		live.Trim() // as when an answer from the API server is remembered
		return StatusDigest(live)
	}
	for from, to := range map[string]string{
		"Healthy": "Degraded", "web:v1": "web:v2", "id: 3": "id: 4", "syncWave: 2": "syncWave: 3", "name: migrate": "name: seed", "00:01Z": "00:05Z",
	} {
		if digest(from, to) == digest("", "") {
			t.Errorf("%q for %q leaves the digest as it was", to, from)
		}
	}
	if digest("00:01Z", "00:05Z") != digest("00:01Z", "09:00Z") {
		t.Error("a comparison at rest changes the digest")
	}
}

func TestWholeStatusIsBounded(t *testing.T) {
	live, long := parse(t, synced).Status, strings.Repeat("x", 1000)
	for i := range 600 {
		r := argo.Resource{Kind: "ConfigMap", Name: fmt.Sprint(i, long), Status: "Synced"}
		live.Resources, live.OperationState.SyncResult.Resources = append(live.Resources, r), append(live.OperationState.Results(), r)
		live.History = append(live.History, argo.PastSync{ID: int64(i), Revisions: argo.Revisions{Revisions: slices.Repeat([]string{long}, 30)}})
		live.Summary.Images = append(live.Summary.Images, long)
	}
	live.OperationState.SyncResult.Resources = append(live.OperationState.Results(), argo.Resource{Name: "bad", Status: "SyncFailed"})
	status := wholeStatusOf(live)
	answer := &pb.WholeStatus{App: long[:330], Digest: long[:2*digestBytes], Status: status, Reconciled: 1 << 40}
	if size := proto.Size(answer); size > wire.MaxApplicationBytes || status.OmittedResources == 0 {
		t.Errorf("%d bytes, with %d resources omitted", size, status.OmittedResources)
	}
	if first, last := status.Operation.Results[0], status.History[wire.MaxHistory-1]; first.Name != "bad" || last.Id != 599 {
		t.Errorf("the first result is %q and the last sync %d, want the failure and the newest", first.Name, last.Id)
	}
}
