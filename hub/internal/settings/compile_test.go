package settings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
)

func parseYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	hubtest.Must(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestSettingsBecomeKeys(t *testing.T) {
	got, err := compile(parseYAML[v1alpha1.ArgoCDSettings](t, `
ignoreDifferences:
- {group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}
- {group: apps, kind: Deployment, jsonPointers: [/metadata/labels/a~1b], jqPathExpressions: ['.x["a: b"]']}
- {kind: Service, managedFieldsManagers: ["true"]}
- {group: "*", kind: "*", managedFieldsManagers: [kyverno]}
- {group: "*.example.io", kind: "*", jsonPointers: [/spec/id]}
knownTypeFields:
- {group: example.io, kind: Cache, fields: [{field: spec.ttl, type: meta/v1/Duration}]}
- {group: example.io, kind: Cache, fields: [{field: spec.size, type: core/Quantity}]}
compareOptions: {ignoreAggregatedRoles: true}
trackingMethod: annotation
healthChecks:
- {kind: Service, lua: "-- saved on Windows\r\nreturn {}\r\n", useOpenLibs: true}
- {group: "*.example.io", kind: "*", lua: "return {}"}
presets:
- {name: Crossplane, groups: [db.example.io], kinds: [XDatabase]}
`))
	hubtest.Must(t, err)
	const prefix = "resource.customizations."
	want := map[string]string{
		prefix + "ignoreDifferences.apps_Deployment": "jqPathExpressions:\n- '.x[\"a: b\"]'\njsonPointers:\n- /spec/replicas\n- /metadata/labels/a~1b\n",
		prefix + "ignoreDifferences._Service":        "managedFieldsManagers:\n- \"true\"\n",
		prefix + "ignoreDifferences.all":             "managedFieldsManagers:\n- kyverno\n",
		prefix + "knownTypeFields.example.io_Cache":  "- field: spec.ttl\n  type: meta/v1/Duration\n- field: spec.size\n  type: core/Quantity\n",
		prefix + "health.Service":                    "-- saved on Windows\r\nreturn {}\r\n",
		prefix + "useOpenLibs.Service":               "true",
		prefix + "health.db.example.io_XDatabase":    crossplane,
		"resource.customizations":                    "'*.example.io/*':\n  health.lua: return {}\n  ignoreDifferences: |\n    jsonPointers:\n    - /spec/id\n",
		"resource.compareoptions":                    "ignoreAggregatedRoles: true\n",
		"application.resourceTrackingMethod":         "annotation",
	}
	if diff := cmp.Diff(want, got.Keys); diff != "" {
		t.Error(diff)
	}
}

func TestScriptsAreNotRun(t *testing.T) {
	_, err := compile(parseYAML[v1alpha1.ArgoCDSettings](t, `
ignoreDifferences: [{kind: A, jqPathExpressions: ["until(false; .)", "error"]}]
healthChecks: [{kind: A, lua: "while true do end"}, {kind: B, lua: "error('ran')", useOpenLibs: true}]
`))
	hubtest.Must(t, err)
}

func TestBadSettingsAreRefused(t *testing.T) {
	var large []string
	for i := range 4 {
		large = append(large, fmt.Sprintf(`{kind: K%d, lua: "%s"}`, i, strings.Repeat("(", 16000))) // refused uncompiled
	}
	for text, want := range map[string]string{
		`ignoreDifferences: [{kind: A}]`:                                                                     "ignoreDifferences[0]: set jsonPointers",
		`ignoreDifferences: [{kind: A, jsonPointers: [spec.replicas]}]`:                                      "no JSON pointer",
		`ignoreDifferences: [{kind: A, jsonPointers: [/a~b]}]`:                                               "no JSON pointer",
		`ignoreDifferences: [{kind: A, jsonPointers: [/items/*/id]}]`:                                        "no wildcard",
		`ignoreDifferences: [{kind: A, jqPathExpressions: [".a["]}]`:                                         "no jq path",
		`ignoreDifferences: [{kind: A, jqPathExpressions: [""]}]`:                                            "no jq path",
		`ignoreDifferences: [{kind: A, jqPathExpressions: [spec.replicas]}]`:                                 "function not defined",
		`ignoreDifferences: [{group: apps, kind: "*", managedFieldsManagers: [x]}]`:                          "use no wildcard",
		`knownTypeFields: [{group: a.io, kind: "*", fields: []}]`:                                            "knownTypeFields[0]",
		`healthChecks: [{kind: A, lua: "return {}"}, {kind: B, lua: "a = 1\nif then"}]`:                      "healthChecks[1]: lua line:2",
		`healthChecks: [{kind: A, lua: "break"}]`:                                                            "no loop to break",
		`healthChecks: [{kind: A, lua: "\uFEFFreturn {}"}]`:                                                  "byte order mark",
		`healthChecks: [{kind: "*", lua: "return {}"}]`:                                                      "needs a group",
		`healthChecks: [{kind: A, lua: "return {}"}, {kind: A, lua: "return"}]`:                              "keep one",
		`{healthChecks: [{group: "*.io", kind: A, lua: ""}], presets: [{name: Crossplane, groups: [a.io]}]}`: "*.io/A and a.io/*",
		`presets: [{name: Crossplane, groups: ["*"]}]`:                                                       "name the groups",
		`presets: [{name: Newer, groups: [a.io]}]`:                                                           "no preset",
		"healthChecks: [" + strings.Join(large, ",") + "]":                                                   "the limit is 49152",
	} {
		if _, err := compile(parseYAML[v1alpha1.ArgoCDSettings](t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %q", text, err, want)
		}
	}
}
