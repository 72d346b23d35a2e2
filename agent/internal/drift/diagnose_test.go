package drift

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/internal/answer"
)

func value(t *testing.T, text string) any {
	t.Helper()
	var v any
	if err := yaml.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func describe(findings []answer.DriftFinding) []string {
	var lines []string
	for _, f := range findings {
		r := f.Rule
		line := fmt.Sprintln(f.Field, f.Cause, r.JSONPointer, r.JQPathExpression, r.ManagedFieldsManager, r.KnownField, r.KnownType)
		if r.Respect {
			line += "respect"
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestDiagnose(t *testing.T) {
	const custom, role = "example.io/Thing", "rbac.authorization.k8s.io/ClusterRole"
	for name, c := range map[string]struct {
		kind, git, live string
		// applied is git by default, and "null" after a server-side apply.
		applied, manager, holds string
		want                    []string
	}{
		"escaped pointer": {
			git: `{data: {"a/b~c": x}}`, live: `{data: {"a/b~c": z}}`, manager: "m", holds: `{"f:data": {"f:a/b~c": {}}}`,
			want: []string{`.data."a/b~c" Controller /data/a~1b~0c respect`},
		},
		"a name stays text in jq": {
			git: `{env: [{name: '") | \(.)', v: a}]}`, live: `{env: [{name: '") | \(.)', v: b}]}`,
			want: []string{`.env[name=") | \(.)].v Webhook .env[]? | select(.name == "\") | \\(.)") | .v`},
		},
		"an injected item": {
			git: `{c: [{name: a}]}`, live: `{c: [{name: a}, {name: b}]}`,
			want: []string{`.c[name=b] Webhook .c[]? | select(.name == "b")`},
		},
		"the manager of another item": {
			git: `{c: [{name: a, v: 1}, {name: b, v: 1}]}`, live: `{c: [{name: a, v: 2}, {name: b, v: 1}]}`,
			manager: "m", holds: `{"f:c": {'k:{"name":"b"}': {"f:v": {}}}}`,
			want: []string{`.c[name=a].v Webhook .c[]? | select(.name == "a") | .v`},
		},
		"a rule by manager would hide a whole list, and respect would freeze it": {
			kind: custom, git: `{c: [1, 2, 3, 4]}`, live: `{c: [5, 6, 7, 8]}`, manager: "m", holds: `{"f:c": {}}`,
			want: []string{".c[0] Controller .c[0]", ".c[1] Controller .c[1]", ".c[2] Controller .c[2]", ".c[3] Controller .c[3]"},
		},
		"respect would freeze a built-in kind's unnamed list too": {
			git: `{args: [a, b]}`, live: `{args: [a, c]}`, manager: "m", holds: `{"f:args": {}}`, want: []string{".args[1] Controller .args[1]"},
		},
		"an unnamed item was removed": {git: `{ports: [{port: 1}, {port: 2}]}`, live: `{ports: [{port: 1}]}`, want: []string{".ports Edited"}},
		"a key was removed from a map that a controller made": {
			git: `{data: {a: 1}}`, live: `{data: {}}`, manager: "m", holds: `{"f:data": {}}`, want: []string{".data.a Edited"},
		},
		"no record of managers": {git: `{a: 1}`, live: `{a: 2}`, manager: "none", want: []string{".a Unknown"}},
		"a person's edit of the tracking label": {
			git: `{metadata: {labels: {app.kubernetes.io/instance: app}}}`, live: `{metadata: {labels: {app.kubernetes.io/instance: x}}}`,
			manager: "oc.exe", holds: `{"f:metadata": {"f:labels": {"f:app.kubernetes.io/instance": {}}}}`,
			want: []string{`.metadata.labels."app.kubernetes.io/instance" Edited`},
		},
		"aggregated": {
			kind: role, git: `{aggregationRule: {}, rules: []}`, live: `{aggregationRule: {}, rules: [a]}`, want: []string{".rules Aggregated /rules respect"},
		},
		"aggregation overwrites the rules in Git": {
			kind: role, git: `{aggregationRule: {}, rules: [b, c]}`, live: `{aggregationRule: {}, rules: [a]}`, want: []string{".rules Aggregated"},
		},
		"Crossplane fills in only a version's schema": {
			kind: "apiextensions.crossplane.io/CompositeResourceDefinition",
			git:  `{spec: {versions: [{name: v1, served: false, schema: {a: ""}}]}}`, live: `{spec: {versions: [{name: v1, served: true, schema: {a: b}}]}}`,
			want: []string{".spec.versions[name=v1].schema.a Crossplane .spec.versions[]?.schema.a",
				`.spec.versions[name=v1].served Webhook .spec.versions[]? | select(.name == "v1") | .served`},
		},
		"a key that knownTypeFields cannot spell": {kind: custom, git: `{a b: 0.1}`, live: `{a b: 100m}`, want: []string{`."a b" Normalized`}},
		"a list that is too long": {
			git: "{c: [" + strings.Repeat("1, ", maxItems) + "1]}", live: "{c: [" + strings.Repeat("2, ", maxItems) + "2]}", want: []string{".c Unknown"},
		},
		"normalised": {
			kind: custom, git: `{a: 0.1, b: [{d: 90m}], c: {nvidia.com/gpu: 1}}`, live: `{a: 100m, b: [{d: 1h30m0s, default: 1}], c: {nvidia.com/gpu: "1"}}`,
			want: []string{".a Normalized a core/Quantity", ".b[0].d Normalized b.d meta/v1/Duration", `.c."nvidia.com/gpu" Normalized`},
		},
		"neither a version nor a hash is a quantity": {
			kind: custom, git: `{hash: "1e-999999999", v: "1.10"}`, live: `{hash: x, v: "1.1"}`,
			want: []string{".hash Webhook /hash", ".v Webhook /v"},
		},
		"reordered, with defaults": {git: `{c: [{a: 1}, {a: 2}]}`, live: `{c: [{a: 2, d: 0}, {a: 1, d: 0}]}`, want: []string{".c Reordered"}},
		"absent":                   {git: `{empty: false, gone: 1, typo: 1}`, live: `{}`, want: []string{".empty Empty", ".gone Edited", ".typo NotInSchema"}},
		"a person's edit": {
			git: `{a: 1}`, live: `{a: 2}`, manager: "kubectl-edit", holds: `{"f:a": {}}`, want: []string{".a Edited"},
		},
		"rendered anew":              {git: `{a: new}`, applied: `{a: older}`, live: `{a: older}`, want: []string{".a Random"}},
		"rendered anew, server-side": {git: `{a: abcd, b: web}`, applied: "null", live: `{a: wxyz, b: mirror/web}`, want: []string{".a Random", ".b Webhook /b"}},
		"another Application's": {
			git: `{metadata: {annotations: {argocd.argoproj.io/tracking-id: a}}}`, live: `{metadata: {annotations: {argocd.argoproj.io/tracking-id: b}}}`,
			want: []string{`.metadata.annotations."argocd.argoproj.io/tracking-id" Shared`},
		},
		"synced since":            {git: `{a: 1}`, live: `{a: 1}`},
		"a copied tracking label": {git: "null", live: `{metadata: {labels: {app.kubernetes.io/instance: app}}}`, want: []string{"TrackingLabel"}},
		"a leftover under label tracking": {
			git: "null", live: `{metadata: {labels: {app.kubernetes.io/instance: app}}}`, manager: "argocd-controller", holds: "{}", want: []string{"Leftover"},
		},
		"a leftover that is meant": {git: "null", live: `{metadata: {annotations: {argocd.argoproj.io/compare-options: IgnoreExtraneous}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			o := object{
				application: "app", templated: true, unknown: func(at path) bool { return at.under("typo") },
				target: value(t, c.git), predicted: value(t, c.git), applied: value(t, c.git), live: value(t, c.live), normalized: value(t, c.live),
			}
			o.Group, o.Kind, _ = strings.Cut(c.kind, "/")
			if c.applied != "" {
				o.applied = value(t, c.applied)
			}
			if c.manager != "none" {
				live := o.live.(map[string]any)
				if live["metadata"] == nil {
					live["metadata"] = map[string]any{}
				}
				live["metadata"].(map[string]any)["managedFields"] = value(t, fmt.Sprintf("[{manager: %q, fieldsV1: %s }]", c.manager, c.holds))
			}
			if diff := cmp.Diff(c.want, describe(diagnose(o))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNoValueOfASecretIsShown(t *testing.T) {
	git, live := value(t, `{metadata: {annotations: {note: planted-1}}, data: {a: planted-2}}`), value(t, `{metadata: {annotations: {note: planted-3}}, data: {a: planted-4}}`)
	findings := diagnose(object{Resource: answer.Resource{Kind: "Secret"}, target: git, applied: git, predicted: git, live: live, normalized: live})
	if text := toJSON(findings); len(findings) != 2 || strings.Contains(text, "planted") {
		t.Error(text)
	}
}

func TestNoTextIsShown(t *testing.T) {
	git := value(t, `{metadata: {annotations: {token: planted-1}}, c: [{name: a, env: [{name: KEY, value: planted-2}]}], cpu: "0.1", replicas: 1}`)
	live := value(t, `{metadata: {annotations: {token: planted-3}}, c: [{name: a, env: [{name: KEY, value: planted-4}]}, {name: b, args: [planted-5]}], cpu: 100m, replicas: 2}`)
	var got []string
	for _, f := range diagnose(object{Resource: answer.Resource{Group: "example.io"}, target: git, applied: git, predicted: git, live: live, normalized: live}) {
		if got = append(got, f.Git+" "+f.Live); strings.Contains(toJSON(f), "planted") {
			t.Error(toJSON(f))
		}
	}
	if diff := cmp.Diff([]string{"(hidden) (hidden)", " (hidden)", `"0.1" "100m"`, "(hidden) (hidden)", "1 2"}, got); diff != "" {
		t.Error(diff)
	}
}

type argoCDWith struct {
	inspect.ArgoCD
	managed []inspect.Managed
}

func (a argoCDWith) Managed(context.Context) ([]inspect.Managed, error) { return a.managed, nil }

func TestFindingsAreCapped(t *testing.T) {
	var app argo.Application
	err := yaml.Unmarshal([]byte(`status: {sync: {status: OutOfSync, revision: r}, operationState: {phase: Succeeded, syncResult: {revision: r}},
  resources: [{kind: Thing, status: OutOfSync}]}`), &app)
	if err != nil {
		t.Fatal(err)
	}
	const note = "only the first 200 differences are shown"
	for n, want := range map[int]string{200: "", 201: note, 5000: note} {
		git, live := map[string]int{}, map[string]int{}
		for i := range n {
			git[fmt.Sprint(i)], live[fmt.Sprint(i)] = 1, 2
		}
		managed := []inspect.Managed{{Resource: answer.Resource{Kind: "Thing"}, Target: toJSON(git), PredictedLive: toJSON(git), Live: toJSON(live), NormalizedLive: toJSON(live)}}
		got, err := Answer(t.Context(), &inspect.Subject{Application: &app, ArgoCD: argoCDWith{managed: managed}})
		if drift, _ := got.(answer.Drift); err != nil || len(drift.Findings) != 200 || drift.Note != want {
			t.Errorf("%d differences: %d findings, note %q, %v", n, len(drift.Findings), drift.Note, err)
		}
	}
}

func TestAPersonIsNamedAmongSeveralHolders(t *testing.T) {
	live := value(t, `{a: 1, metadata: {managedFields: [{manager: m, fieldsV1: {"f:a": {}}}, {manager: kubectl, fieldsV1: {"f:a": {}}}, {manager: z, fieldsV1: {"f:a": {}}}]}}`)
	if got, _ := managerOf(live, path{{key: "a"}}); got != "kubectl" {
		t.Errorf("the manager is %q", got)
	}
}

func TestOnlyAGoodSyncGetsADiagnosis(t *testing.T) {
	managed := []inspect.Managed{{Resource: answer.Resource{Kind: "Thing"}, Target: `{"a":1}`, PredictedLive: `{"a":1}`, NormalizedLive: `{"a":2}`,
		Live: `{"a":2,"metadata":{"managedFields":[{"manager":"argocd-controller"}]}}`}}
	for status, want := range map[string]string{
		`operationState: {phase: Succeeded, syncResult: {revision: new}}`:                                    ".a Webhook /a",
		`operationState: {phase: Running, syncResult: {revision: new}}, history: [{revision: new}]`:          ".a Webhook /a",
		`operationState: {phase: Running, syncResult: {revision: new}}, history: [{revision: old}]`:          "NotSynced",
		`operationState: {phase: Succeeded, syncResult: {revision: old}}`:                                    "NotSynced",
		`operationState: {phase: Failed, syncResult: {revision: new}}`:                                       "NotSynced",
		`operationState: {phase: Succeeded, syncResult: {revision: new}, operation: {sync: {dryRun: true}}}`: "NotSynced",
	} {
		var app argo.Application
		err := yaml.Unmarshal([]byte(`status: {sync: {revision: new}, `+status+`, resources: [{kind: Thing, status: OutOfSync},
			{kind: Fine, status: Synced}, {kind: Old, status: OutOfSync, requiresPruning: true}]}`), &app)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{want, "Leftover"}, describe(findings(&app, managed, nil))); diff != "" {
			t.Errorf("%s: %s", status, diff)
		}
	}
}

func TestSchemaLacksOnlyWhatItRulesOut(t *testing.T) {
	var document openAPI
	err := json.Unmarshal([]byte(toJSON(value(t, `components: {schemas: {
  Thing: {x-kubernetes-group-version-kind: [{kind: Thing}], properties: {labels: {}, open: {properties: {a: {}}, x-kubernetes-preserve-unknown-fields: true},
    parts: {items: {allOf: [{$ref: "#/components/schemas/Part"}]}}}},
  Part: {properties: {a: {}}}}}`))), &document)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		at   path
		want bool
	}{
		{path{{key: "typo"}}, true},
		{path{{key: "parts"}, {isItem: true}, {key: "typo"}}, true},
		{path{{key: "parts"}, {isItem: true}, {key: "a"}}, false},
		{path{{key: "labels"}, {key: "any"}}, false},
		{path{{key: "open"}, {key: "any"}}, false},
	} {
		if got := document.lacks(metav1.GroupVersionKind{Kind: "Thing"}, c.at); got != c.want {
			t.Errorf("lacks %s: %v", c.at, got)
		}
	}
}

func TestWhoeverMadeAMapDoesNotHoldItsKeys(t *testing.T) {
	for holder, want := range map[string]string{"kubectl-edit": "kubectl-edit", "argocd-controller": ""} {
		live := value(t, `{data: {a: 1}, metadata: {managedFields: [{manager: maker, fieldsV1: {"f:data": {}}},
  {manager: `+holder+`, fieldsV1: {"f:data": {"f:a": {}}}}]}}`)
		if got, _ := managerOf(live, path{{key: "data"}, {key: "a"}}); got != want {
			t.Errorf("the manager is %q, want %q", got, want)
		}
	}
}
