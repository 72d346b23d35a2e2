package inventory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const riddled = `
metadata: {name: orders, labels: {a: SECRET}, annotations: {b: SECRET}}
spec:
  project: shop
  info: [{name: c, value: SECRET}]
  destination: {server: "https://me:SECRET@api.example.com", namespace: orders}
  syncPolicy: {automated: {prune: true}}
  sources:
  - &source
    repoURL: https://me:SECRET@git.example.com/orders.git?token=SECRET
    targetRevision: main
    path: web
    helm: {values: "a: SECRET", valuesObject: {a: SECRET}, parameters: [{name: a, value: SECRET}]}
    plugin: {env: [{name: A, value: SECRET}]}
    kustomize: {patches: [{patch: SECRET}]}
status:
  reconciledAt: "2026-01-01T00:00:00Z"
  sync: {status: OutOfSync, revisions: [abc], comparedTo: {sources: [*source]}}
  health: {status: Degraded}
  history: [{sources: [*source]}]
  conditions:
  - {type: ComparisonError, message: "cannot fetch https://me:SECRET@git.example.com/orders.git"}
  operationState:
    operation: {initiatedBy: {automated: true}, sync: {sources: [*source]}}
    phase: Failed
    message: "` + "`helm template . --set a=SECRET`" + ` failed"
    startedAt: "2026-01-01T00:00:00Z"
    syncResult: {revisions: [abc], sources: [*source]}
  resources:
  - {version: v1, kind: Service, namespace: orders, name: web, status: Synced}
  - {group: apps, version: v1, kind: Deployment, namespace: orders, name: web, status: Synced, health: {status: Degraded, message: slow}}
`

func parse(t *testing.T, text string) *argo.Application {
	t.Helper()
	live := &argo.Application{}
	if err := yaml.Unmarshal([]byte(text), live); err != nil {
		t.Fatal(err)
	}
	return live
}

func TestApplicationTravelsWithoutItsSecrets(t *testing.T) {
	want := &pb.Application{
		Name: "orders", Project: "shop", Destination: "https://api.example.com", Namespace: "orders", Automation: &pb.Automation{Prune: true},
		Sources: []*pb.Source{{RepoUrl: "https://git.example.com/orders.git", TargetRevision: "main", Path: "web"}},
		Status: &pb.ApplicationStatus{
			Sync: "OutOfSync", Health: "Degraded", Revisions: []string{"abc"},
			Conditions: []*pb.Condition{{Type: "ComparisonError", Message: "cannot fetch https://git.example.com/orders.git"}},
			Operation:  &pb.Operation{Phase: "Failed", Message: "`helm template` failed", Revisions: []string{"abc"}, Started: 1767225600, Automated: true},
			Resources: []*pb.Resource{
				{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "orders", Name: "web", Sync: "Synced", Health: "Degraded", Message: "slow"},
				{Version: "v1", Kind: "Service", Namespace: "orders", Name: "web", Sync: "Synced"},
			},
		},
	}
	if got := applicationOf(parse(t, riddled)); !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestDigestFollowsWhatTravels(t *testing.T) {
	digest := func(from, to string) string {
		live := parse(t, strings.ReplaceAll(riddled, from, to))
		live.Trim()
		live.Trim() // as an informer may
		return entryOf(live).Digest
	}
	base := digest("", "")
	if digest(`reconciledAt: "2026`, `reconciledAt: "2027`) != base || digest("SECRET", "OTHER") != base {
		t.Error("the digest follows what does not travel")
	}
	if digest("kind: Service", "kind: Route") == base || digest("path: web", "path: api") == base {
		t.Error("the digest misses a change")
	}
}

func TestHugeApplicationFitsAndKeepsWhatIsWrong(t *testing.T) {
	long := strings.Repeat("é", 1000)
	live := parse(t, riddled)
	var s spec
	for i := range 5000 {
		if i < 50 {
			s.Sources = append(s.Sources, source{long, long, long, long, long})
			live.Status.Conditions = append(live.Status.Conditions, argo.Condition{Type: long, Message: long})
		}
		live.Status.Resources = append(live.Status.Resources, argo.Resource{Kind: "ConfigMap", Name: fmt.Sprint("settings-", i), Status: "Synced"})
	}
	live.Status.Resources = append(live.Status.Resources, argo.Resource{Name: "last", Status: "OutOfSync"})
	live.Spec, _ = json.Marshal(s)
	whole := applicationOf(live)
	whole.Digest = strings.Repeat("0", 2*digestBytes)
	kept := whole.Status.Resources
	if size := proto.Size(whole); size > wire.MaxApplicationBytes || kept[1].Name != "last" || len(kept)+int(whole.Status.OmittedResources) != 5003 {
		t.Errorf("%d bytes, %d resources and %d omitted; the second is %v", size, len(kept), whole.Status.OmittedResources, kept[1])
	}
}

func TestWithoutCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"*":                                 "*",
		"https://example.com/a.git":         "https://example.com/a.git",
		"git@example.com:a/b.git":           "git@example.com:a/b.git",
		"ssh://git@example.com/a":           "ssh://git@example.com/a",
		"https://token@example.com/a":       "https://example.com/a",
		"!https://me:p@ss/w@example.com/*":  "!https://example.com/*",
		"me:pass@example.com/charts":        "example.com/charts",
		"me:pa://ss@example.com/charts":     "example.com/charts",
		"https://example.com/a?token=x#y":   "https://example.com/a",
		"https://me:pa?ss@example.com/a":    "https://…",
		"https://example.com?u=a@b&token=x": "https://…",
	} {
		if got := withoutCredentials(url); got != want {
			t.Errorf("%s became %s, want %s", url, got, want)
		}
	}
}
