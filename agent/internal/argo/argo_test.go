package argo

import (
	"slices"
	"testing"
)

func TestSameSpec(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"project":""}`, `{"project":"default"}`, true},
		{`{"syncPolicy":{"syncOptions":[]},"info":null}`, `{}`, true},
		{`{"source":{"path":"a","helm":{},"kustomize":{},"directory":{"recurse":false,"jsonnet":{}}}}`, `{"source":{"path":"a"}}`, true},
		{`{"source":{"path":"a","kustomize":{"forceCommonLabels":true}}}`, `{"source":{"path":"a"}}`, true},
		{`{"sources":[{"path":"a","chart":""}]}`, `{"sources":[{"path":"a"}]}`, true},
		{`{"syncPolicy":{"automated":{"prune":false}}}`, `{"syncPolicy":{"automated":{}}}`, true},
		{`{"source":{"helm":{"valuesObject":{"a":1.0,"b":null}}}}`, `{"source":{"helm":{"valuesObject":{"a":1}}}}`, true},

		{`{"project":"shop"}`, `{}`, false},
		{`{"syncPolicy":{"automated":{}}}`, `{}`, false},
		{`{"syncPolicy":{"automated":{"enabled":false}}}`, `{"syncPolicy":{"automated":{}}}`, false},
		{`{"revisionHistoryLimit":0}`, `{}`, false},
		{`{"source":{"plugin":{}}}`, `{}`, false},
		{`{"source":{"directory":{"include":"*.yaml"}}}`, `{}`, false},
		{`{"source":{"helm":{"valuesObject":{"tls":false}}}}`, `{}`, false},
		{`{"source":{"kustomize":{"commonLabels":{"a":""}}}}`, `{}`, false},
		{`{"source":{"kustomize":{"namePrefix":"a","forceCommonLabels":true}}}`, `{"source":{"kustomize":{"namePrefix":"a"}}}`, false},
		{`{"sources":[{"path":"a"},{"path":"b"}]}`, `{"sources":[{"path":"b"},{"path":"a"}]}`, false},
	} {
		if SameSpec([]byte(c.a), []byte(c.b)) != c.same || SameSpec([]byte(c.b), []byte(c.a)) != c.same {
			t.Errorf("%s and %s: want same = %t", c.a, c.b, c.same)
		}
	}
}

func TestTrimKeepsOnlyAFewResourcesAndThoseThatExplainAFailure(t *testing.T) {
	degraded, failed := Resource{Health: Health{Status: "Degraded"}}, Resource{HookPhase: "Failed"}
	resources := slices.Concat(
		slices.Repeat([]Resource{{Health: Health{Status: "Healthy"}}, {Health: Health{Status: "Progressing"}}, {}}, 100),
		slices.Repeat([]Resource{degraded}, 100), []Resource{failed})
	app := Application{Status: Status{Resources: resources, OperationState: &OperationState{SyncResult: &SyncResult{Resources: resources}}}}
	app.Trim()
	if got := app.Status.Resources; !slices.Equal(got, slices.Repeat([]Resource{degraded}, 8)) {
		t.Errorf("compared resources: %v", got)
	}
	if got := app.Status.OperationState.SyncResult.Resources; !slices.Equal(got, []Resource{failed}) {
		t.Errorf("synced resources: %v", got)
	}
}
