package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

var pins = strings.NewReplacer(
	"$newSource", `{"repoURL":"r","targetRevision":"`+strings.Repeat("b", 40)+`"}`,
	"$oldSource", `{"repoURL":"r","targetRevision":"`+strings.Repeat("a", 40)+`"}`,
	"$new", `"`+strings.Repeat("b", 40)+`"`, "$old", `"`+strings.Repeat("a", 40)+`"`)

const (
	spec    = `{"source":$newSource,"destination":{"namespace":"shop"},"syncPolicy":{"automated":{}}}`
	healthy = `{"sync":{"status":"Synced","revision":$new,"comparedTo":` + spec + `},"health":{"status":"Healthy"}}`

	ofNew       = `"syncResult":{"source":$newSource,"revision":$new}`
	ofOld       = `"syncResult":{"source":$oldSource,"revision":$old}`
	outOfSync   = `{"sync":{"status":"OutOfSync"}}`
	comparedOld = `{"sync":{"comparedTo":{"source":$oldSource}}}`
	degraded    = `{"health":{"status":"Degraded"},"resources":[{"kind":"Deployment","name":"web","health":{"status":"Degraded","message":"too slow"}}]}`
)

// application is healthy, but for the changes, each of which is laid over its status.
func application(t *testing.T, spec string, changes ...string) *argo.Application {
	t.Helper()
	app := &argo.Application{Spec: []byte(pins.Replace(spec))}
	for _, status := range append([]string{healthy}, changes...) {
		if err := json.Unmarshal([]byte(pins.Replace(status)), &app.Status); err != nil {
			t.Fatalf("%s: %v", status, err)
		}
	}
	return app
}

func with(conditionType, message string) string {
	return fmt.Sprintf(`{"conditions":[{"type":%q,"message":%q}]}`, conditionType, message)
}

func op(phase, fields string) string {
	return fmt.Sprintf(`{"operationState":{"phase":%q,%s}}`, phase, fields)
}

// check wants a verdict that reads like "FAILED RENDER: text", of which the start is enough.
func check(t *testing.T, name string, v Verdict, want string) {
	t.Helper()
	got := strings.TrimPrefix(v.State.String(), "STATE_")
	if v.Layer != pb.Layer_LAYER_UNSPECIFIED {
		got += " " + strings.TrimPrefix(v.Layer.String(), "LAYER_")
	}
	if got += ": " + v.Message; !strings.HasPrefix(got, want) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestStatusCountsOnlyWhenItIsAboutTheTarget(t *testing.T) {
	for name, c := range map[string][]string{ // the verdict, then the changes
		"healthy":                        {"HEALTHY"},
		"a commit that renders the same": {"HEALTHY", op("Succeeded", ofOld)},
		"a warning":                      {"HEALTHY", with("OrphanedResourceWarning", "x")},

		"the old source is compared":      {"PROGRESSING", comparedOld},
		"the old destination is compared": {"PROGRESSING", `{"sync":{"comparedTo":{"source":$newSource,"destination":{"namespace":"old"}}}}`},
		"old ignore rules are compared":   {"PROGRESSING", `{"sync":{"comparedTo":{"source":$newSource,"destination":{"namespace":"shop"},"ignoreDifferences":[{"kind":"Pod"}]}}}`},
		"nothing is compared":             {"PROGRESSING", `{"sync":{"comparedTo":null}}`},
		"another commit":                  {"PROGRESSING", `{"sync":{"revision":$old}}`},
		"the old pods are healthy":        {"PROGRESSING: OutOfSync: waiting", outOfSync, op("Succeeded", ofOld)},
		"out of sync after a sync":        {"PROGRESSING: OutOfSync after", outOfSync, op("Succeeded", ofNew)},
		"automated syncs are blocked":     {"PROGRESSING: OutOfSync, and the last sync could not start: x", outOfSync, op("Error", `"message":"x"`)},
		"sync status unknown":             {"PROGRESSING", `{"sync":{"status":"Unknown"}}`},
		"hooks still run":                 {"PROGRESSING: syncing", op("Running", ofNew)},
		"a sync is terminating":           {"PROGRESSING", op("Terminating", ofNew)},
		"pods are starting":               {"PROGRESSING: the workload is Progressing", `{"health":{"status":"Progressing"}}`},
		"no health":                       {"PROGRESSING", `{"health":{"status":""}}`},
		"a commit that does not render":   {"FAILED RENDER: bad", `{"sync":{"status":"Unknown"}}`, op("Succeeded", ofOld), with("ComparisonError", "bad")},
		"an error of a newer Argo CD":     {"FAILED APPLY", with("NovelError", "x")},
		"a failed PostSync hook": {"FAILED APPLY: no; Job smoke: exit 1", op("Failed", `"message":"no",`+ofNew),
			`{"operationState":{"syncResult":{"resources":[{"kind":"Job","name":"smoke","hookPhase":"Failed","message":"exit 1"}]}}}`},
		"nothing would be left": {"FAILED APPLY", outOfSync, with("SyncError", "auto-sync will wipe out all resources")},
		"between retries":       {"FAILED APPLY", outOfSync, op("Running", `"retryCount":1,"finishedAt":"t",`+ofNew)},
		"degraded":              {"FAILED WORKLOAD: the workload is Degraded; Deployment web: too slow", degraded},

		"the old revision's failed sync":  {"HEALTHY", op("Failed", ofOld)},
		"the old revision's retries":      {"PROGRESSING: a sync of an earlier", outOfSync, op("Running", `"retryCount":1,"finishedAt":"t",`+ofOld)},
		"the old revision's render error": {"PROGRESSING", comparedOld, with("ComparisonError", "x")},
		"the old revision's sync error":   {"PROGRESSING", comparedOld, with("SyncError", "x")},
		"a sync error that lingers":       {"HEALTHY", op("Succeeded", ofNew), with("SyncError", "x")},
		"the old failure's echo":          {"PROGRESSING", outOfSync, op("Failed", ofOld), with("SyncError", "Failed last sync attempt to [a]: x")},
		"the old pods are degraded":       {"PROGRESSING", outOfSync, degraded},
		"an invalid spec, never compared": {"FAILED SPEC", comparedOld, with("InvalidSpecError", "x")},
	} {
		app := application(t, spec, c[1:]...)
		check(t, name, Application(app, app.Spec, true), c[0])
		check(t, name+", before the refresh", Application(app, app.Spec, false), "PROGRESSING")
	}
}

func TestAHealthyStatusIsNotEnough(t *testing.T) {
	for name, change := range map[string]func(*argo.Application){
		"being deleted":     func(a *argo.Application) { a.DeletionTimestamp = new(metav1.Now()) },
		"skipped":           func(a *argo.Application) { a.Annotations = map[string]string{argo.AnnotationSkipReconcile: "true"} },
		"edited":            func(a *argo.Application) { a.Spec = []byte(`{"project":"other"}`) },
		"a sync is pending": func(a *argo.Application) { a.Operation = &struct{}{} },
	} {
		app := application(t, spec)
		desired := app.Spec
		change(app)
		check(t, name, Application(app, desired, true), "PROGRESSING")
	}
}

func TestEverySourceMustBeAtItsPin(t *testing.T) {
	const several = `{"sources":[$newSource,{"chart":"c","targetRevision":"1.*"},$oldSource]}`
	for revisions, want := range map[string]string{
		`[$new,"1.2",$old]`: "HEALTHY",
		`[$new,"1.2",$new]`: "PROGRESSING",
		`[$new,"1.2"]`:      "PROGRESSING",
	} {
		app := application(t, several, `{"sync":{"comparedTo":`+several+`,"revisions":`+revisions+`}}`)
		check(t, revisions, Application(app, app.Spec, true), want)
	}
}

func TestLayers(t *testing.T) {
	const wrapped = "Failed to load target state: failed to generate manifest for source 1 of 1: "
	sync := func(message string) string { return op("Failed", fmt.Sprintf(`"message":%q,%s`, message, ofNew)) }
	for status, want := range map[string]string{
		with("InvalidSpecError", "Application referencing project shop which does not exist"): "PROJECT",
		with("InvalidSpecError", "application repo r is not permitted in project 'shop'"):     "PROJECT",
		with("UnknownError", "application 'a' is not allowed to use project 'shop'"):          "PROJECT",
		with("ComparisonError", wrapped+"failed to list refs: authentication required"):       "REPOSITORY",
		with("ComparisonError", wrapped+"Unable to resolve 'mian' to a commit SHA"):           "REPOSITORY",
		with("ComparisonError", wrapped+"overlays/x: app path does not exist"):                "RENDER",
		with("ComparisonError", wrapped+"`kustomize build .` failed: unable to resolve x"):    "RENDER",
		with("ComparisonError", `Failed to load live state: pods is forbidden: User "a"`):     "PERMISSION",
		with("ComparisonError", "error setting app health: bad Lua"):                          "WORKLOAD",
		sync("resource :Namespace is not permitted in project shop"):                          "PROJECT",
		sync(`secrets is forbidden: User "a" cannot create`):                                  "PERMISSION",
		sync(`pods "a" is forbidden: exceeded quota`):                                         "APPLY",
		sync("Shared resource found: ConfigMap/a"):                                            "CONFLICT",
	} {
		app := application(t, spec, status)
		check(t, status, Application(app, app.Spec, true), "FAILED "+want)
	}
}

func TestRefusal(t *testing.T) {
	unknown := func(field string) error {
		return apierrors.NewBadRequest(`Invalid value: "{password: hunter2}": strict decoding error: unknown field "` + field + `"`)
	}
	const noField = "FAILED SPEC: this cluster's Argo CD has no field "
	for err, want := range map[error]string{
		unknown("spec.novel"):                                                 noField + "spec.novel",
		unknown("spec.plugin"):                                                noField + "spec.plugin: use spec.source.plugin",
		unknown("spec.sources[1].repoUrl"):                                    noField + "spec.sources[1].repoUrl: use spec.sources[1].repoURL",
		errors.New("connection refused"):                                      "UNSPECIFIED",
		apierrors.NewTooManyRequests("busy", 1):                               "UNSPECIFIED",
		apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no")): "FAILED PERMISSION",
	} {
		verdict, refused := Refusal(err)
		check(t, err.Error(), verdict, want)
		if refused != (want != "UNSPECIFIED") || strings.Contains(verdict.Message, "hunter2") {
			t.Errorf("%v: refused %t, message %q", err, refused, verdict.Message)
		}
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://bob:p@ss@git.example.com/r?token=t": EOF`:                        `Get "https://git.example.com/r": EOF`,
		"`helm template . --set password=hunter2` failed exit status 1: oops":          "`helm template` failed exit status 1: oops",
		"apply failed. Retrying attempt #3 at 4:05PM.":                                 "apply failed",
		`patch: Invalid value: "{\"data\":{\"k\":\"c2VjcmV0\"}}": bad type`:            "patch: Invalid value: bad type",
		".stringData.pin: expected string, got &value.valueUnstructured{Value:123456}": ".stringData.pin: expected string",
		".stringData: expected map, got &{hunter2}":                                    ".stringData: expected map",
		"robot:hunter2@registry.example.com/charts":                                    "registry.example.com/charts",
		"apply failed (retried 5 times).":                                              "apply failed",
		"2026-01-02T03:04:05Z read 10.0.0.1:53211->10.0.0.2:443":                       "<time> read 10.0.0.1->10.0.0.2:443",
		"rpc error: code = Unknown desc = two\n\tlines\xff ":                           "two lines",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Clean(strings.Repeat("é", 1000)); len(got) > wire.MaxTextBytes || !utf8.ValidString(got) {
		t.Errorf("long text became %d bytes: %q", len(got), got)
	}
}
