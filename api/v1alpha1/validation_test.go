package v1alpha1_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

// The smallest valid object of each kind. They are untyped, since Go's types cannot spell most mistakes.
const (
	app        = `{kind: FleetApplication, metadata: {name: orders, namespace: default}, spec: {placementRef: {name: prod}, template: {spec: {project: shop}}}}`
	enrollment = `{kind: FleetEnrollment, metadata: {name: all, namespace: default}, spec: {placementRef: {name: all}}}`
	cluster    = `{kind: FleetCluster, metadata: {name: edge}}`
	rollout    = `{kind: FleetRollout, metadata: {name: shop.orders, namespace: default}, spec: {application: {namespace: shop, name: orders}, format: 1, payload: e30=}}`
)

// check sets one field to a value written in YAML. An empty refusal means that the API server must accept it.
type check struct{ path, value, refusal string }

func letters(n int) string { return strings.Repeat("a", n) }

// repeat gives n comma-separated items, with each # replaced by the item's number.
func repeat(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

// maxLength checks both sides of a string's bound. The string takes the place of % in value.
func maxLength(path, value string, n int) []check {
	return []check{
		{path, strings.Replace(value, "%", letters(n), 1), ""},
		{path, strings.Replace(value, "%", letters(n+1), 1), fmt.Sprint(n)},
	}
}

// maxItems checks both sides of a collection's bound. The items take the place of % in value.
func maxItems(path, value, item string, n int) []check {
	return []check{
		{path, strings.Replace(value, "%", repeat(n, item), 1), ""},
		{path, strings.Replace(value, "%", repeat(n+1, item), 1), fmt.Sprint("at most ", n)},
	}
}

func placementChecks() []check {
	return append(maxLength("spec.placementRef.name", "%", 63),
		check{"spec", "null", "spec: Required"},
		check{"spec.placementRef", "null", "placementRef: Required"},
		check{"spec.placementRef", "{}", "name: Required"},
		check{"spec.placementRef.name", `""`, "at least 1"},
		check{"spec.placementRef.namespace", "other", "unknown field"},
	)
}

func removalChecks() (checks []check) {
	for _, grace := range []string{"1s", "1000ms", "90s", "1.5m", "1h30m", "1m0s", "8760h"} {
		checks = append(checks, check{"spec.removal.grace", grace, ""})
	}
	for _, grace := range []string{"0s", "999ms", "-5s", `"60"`, "1d", "5 m", "soon", `""`} {
		checks = append(checks, check{"spec.removal.grace", grace, "must be a duration of at least 1s"})
	}
	for _, budget := range []string{"0", "25", "1000000", "0%", "7%", "100%"} {
		checks = append(checks, check{"spec.removal.budget", budget, ""})
	}
	for _, budget := range []string{"-1", "1000001", "4294967296", "101%", "-1%", "1.5%", "05%", `"10"`, "all", `""`} {
		checks = append(checks, check{"spec.removal.budget", budget, "must be a number of clusters, or a percent"})
	}
	return append(checks,
		check{"spec.removal.grace", "60", "must be of type string"},
		// One object that Go cannot decode would fail the hub's list of them all.
		check{"spec.removal.grace", "99999999999h", "spec.removal.grace"},
		check{"spec.removal.grace", strings.Repeat("1s", 16), ""},
		check{"spec.removal.grace", strings.Repeat("1s", 15) + "10s", "32"},
		check{"spec.removal.budget", "0.5", "spec.removal.budget"},
	)
}

func conditionChecks() []check {
	const condition = `{type: T#, status: "True", reason: R, message: m, lastTransitionTime: "2026-01-01T00:00:00Z"}`
	return append(maxItems("status.conditions", "[%]", condition, 16),
		check{"status.conditions", "[" + repeat(1, condition) + "," + repeat(1, condition) + "]", "Duplicate"})
}

func heldRemovalChecks() []check {
	const path = "status.heldRemoval"
	checks := maxLength(path, "{id: %, count: 1}", 32)
	checks = append(checks, maxLength(path, "{id: a, count: 1, clusters: [%]}", 63)...)
	checks = append(checks, maxItems(path, "{id: a, count: 1, clusters: [%]}", "c#", 50)...)
	return append(checks, check{path, "{count: 1}", "id: Required"})
}

func outcomeChecks(path string) []check {
	checks := maxLength(path, "[{name: a, state: %}]", 32)
	checks = append(checks, maxLength(path, "[{name: a, state: Failed, layer: %}]", 32)...)
	checks = append(checks, maxLength(path, "[{name: a, state: Failed, message: %}]", 512)...)
	return append(checks, check{path, "[{name: a}]", "state: Required"})
}

func modeChecks() []check {
	const refusal = `supported values: "Managed", "Autonomous"`
	return []check{{"spec.mode", "Managed", ""}, {"spec.mode", "Autonomous", ""}, {"spec.mode", "autonomous", refusal}, {"spec.mode", `""`, refusal}}
}

func TestFleetApplication(t *testing.T) {
	const name = "spec.template.metadata.name"
	run(t, app,
		maxLength("metadata.name", "%", 63), placementChecks(), removalChecks(),
		maxLength(name, "%", 63),
		maxItems("spec.template.metadata.labels", "{%}", "k#: v", 64),
		maxItems("spec.template.metadata.annotations", "{%}", "k#: v", 64),
		maxItems("spec.overrides", "[%]", "{selector: {}, patch: {}}", 64),
		maxItems("status.command", "{pending: 0, running: 0, succeeded: 0, failed: 0, clusters: [%]}", "{name: c#, state: Pending}", 50),
		[]check{
			{"spec.adopt", "true", ""},
			{"spec.adopt", "Always", "must be of type boolean"},
			{name, "orders-2.eu", ""},
			{name, "Orders", "lower-case DNS name"},
			{name, "orders-", "lower-case DNS name"},
			{name, "a..b", "lower-case DNS name"},
			{name, `"orders-{{ .cluster.name }}"`, "cannot be templated"},
			{"spec.template", "null", "template: Required"},
			{"spec.template.spec", "null", "spec: Required"},
			{"spec.template.spec", "text", "must be of type object"},
			{"spec.template.spec.futureField", "{a: [1]}", ""},
			{"spec.template.metadata.namespace", "argocd", "unknown field"},
			{"spec.overrides", "[{patch: {}}]", "selector: Required"},
			{"spec.overrides", "[{selector: {}}]", "patch: Required"},
			{"spec.overrides", "[{selector: {}, patch: [{op: remove}]}]", "must be of type object"},
			{"spec.removal.policy", "Delete", ""},
			{"spec.removal.policy", "Orphan", ""},
			{"spec.removal.policy", "orphan", `supported values: "Delete", "Orphan"`},
		},
		conditionChecks(), heldRemovalChecks(), outcomeChecks("status.clusters"),
		maxLength("status.epoch", "%", 16),
		maxLength("status.clusters", "[{name: %, state: Stale}]", 63),
		maxItems("status.clusters", "[%]", "{name: c#, state: Stale}", 20),
	)
}

func TestFleetEnrollment(t *testing.T) {
	run(t, enrollment,
		maxLength("metadata.name", "%", 63), placementChecks(), removalChecks(), conditionChecks(), heldRemovalChecks(),
		maxLength("spec.argoCD.namespace", "%", 63), modeChecks(),
		[]check{
			{"spec.argoCD.namespace", "argo.cd", "should match"},
			{"spec.argoCD.namespace", `""`, "should match"},
			{"spec.removal.policy", "Delete", "unknown field"},
		},
	)
}

func TestFleetCluster(t *testing.T) {
	run(t, cluster,
		maxLength("metadata.name", "%", 63), conditionChecks(), outcomeChecks("status.apps"),
		maxLength("status.link.replica", "%", 253),
		maxLength("status.agent.version", "%", 64),
		maxLength("status.apps", "[{name: %, state: Stale}]", 320),
		maxLength("status.apps", "[{name: a, state: Stale, epoch: %}]", 16),
		maxItems("status.apps", "[%]", "{name: a#, state: Stale}", 2000),
		maxLength("status.command", "{sequence: 1, state: Failed, message: %}", 512),
		maxItems("status.local.applications", "[%]", "{name: a#}", 100),
		maxItems("status.local.projects", "[%]", "{name: p#}", 20),
		modeChecks(),
		[]check{
			{"status.mode", "Future", ""},
			{"spec.suspended", "true", ""},
			{"spec.suspended", `"true"`, "must be of type boolean"},
		},
	)
}

func TestFleetRollout(t *testing.T) {
	payload := func(encoded int) string { return base64.StdEncoding.EncodeToString([]byte(letters(encoded / 4 * 3))) }
	run(t, rollout, []check{
		{"spec.sequence", "7", ""},
		{"metadata.name", "shop.other", "<namespace>.<name>"},
		{"spec.application.namespace", "other", "<namespace>.<name>"},
		{"spec.application.namespace", letters(64), "63"},
		{"spec.application.name", letters(254), "253"},
		{"spec.format", "0", "greater than or equal to 1"},
		{"spec.payload", "null", "payload: Required"},
		{"spec.payload", payload(1 << 20), ""},
		{"spec.payload", payload(1<<20 + 4), "1048576"},
	})
	longest := object(t, rollout)
	longest.SetName(letters(63) + "." + letters(63))
	set(t, longest, "spec.application", fmt.Sprintf("{namespace: %s, name: %[1]s}", letters(63)))
	expect(t, connect(t).Create(t.Context(), longest, client.DryRunAll), "")
}

func TestApplicationNameIsImmutable(t *testing.T) {
	c := connect(t)
	for _, test := range []struct{ from, to, refusal string }{
		{"{name: a}", "{name: a, labels: {k: v}}", ""},
		{"null", "{labels: {k: v}}", ""},
		{"{labels: {k: v}}", "null", ""},
		{"{name: a}", "{name: b}", "immutable"},
		{"{name: a}", "{}", "immutable"},
		{"{name: a}", "null", "immutable"},
		{"null", "{name: a}", "immutable"},
	} {
		t.Run(test.from+" to "+test.to, func(t *testing.T) {
			o := object(t, app)
			set(t, o, "spec.template.metadata", test.from)
			create(t, c, o)
			set(t, o, "spec.template.metadata", test.to)
			expect(t, c.Update(t.Context(), o), test.refusal)
		})
	}
}

func TestStoredValues(t *testing.T) {
	c := connect(t)
	const overrides = "[{selector: {}, patch: {spec: {syncPolicy: null, source: {helm: null}}}}]"
	for _, test := range []struct{ name, kind, path, given, want string }{
		{"a patch keeps its nulls", app, "spec.overrides", overrides, overrides},
		{"Argo CD's namespace has a default", enrollment, "spec.argoCD", "null", "{namespace: openshift-gitops}"},
		{"a new app is not yet observed", app, "status", "null", "{observedGeneration: 0}"},
		{"a new enrollment is not yet observed", enrollment, "status", "null", "{observedGeneration: 0}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := object(t, test.kind)
			set(t, got, test.path, test.given)
			create(t, c, got)
			value, _, err := unstructured.NestedFieldNoCopy(got.Object, strings.Split(test.path, ".")...)
			expect(t, err, "")
			stored, err := yaml.Marshal(value)
			expect(t, err, "")
			if diff := cmp.Diff(parse(t, test.want), parse(t, string(stored))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// The API server drops nulls from a merge patch, even inside a list. docs/templates.md warns of it.
func TestOnlyServerSideApplyKeepsNullsThroughAnEdit(t *testing.T) {
	c := connect(t)
	const overrides = `[{"patch":{"spec":{"syncPolicy":null}},"selector":{}}]`
	body := `{"apiVersion":"towline.io/v1alpha1","kind":"FleetApplication","spec":{"overrides":` + overrides + `}}`
	for kind, want := range map[types.PatchType]string{
		types.ApplyPatchType: overrides,
		types.MergePatchType: "[{patch: {spec: {}}, selector: {}}]",
	} {
		t.Run(string(kind), func(t *testing.T) {
			o := object(t, app)
			create(t, c, o)
			expect(t, c.Patch(t.Context(), o, client.RawPatch(kind, []byte(body)), client.FieldOwner("test")), "")
			got, _, err := unstructured.NestedFieldNoCopy(o.Object, "spec", "overrides")
			expect(t, err, "")
			if diff := cmp.Diff(parse(t, want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func run(t *testing.T, kind string, groups ...[]check) {
	c := connect(t)
	stored := object(t, kind)
	stored.SetNamespace(strings.Replace(stored.GetNamespace(), "default", "kube-public", 1))
	if stored.GetNamespace() == "" {
		stored.SetName("stored")
	}
	create(t, c, stored)
	for _, group := range groups {
		for _, check := range group {
			t.Run(fmt.Sprintf("%s=%.40s", check.path, check.value), func(t *testing.T) {
				if strings.HasPrefix(check.path, "status.") {
					o := stored.DeepCopy()
					set(t, o, check.path, check.value)
					expect(t, c.Status().Update(t.Context(), o, client.DryRunAll), check.refusal)
					return
				}
				o := object(t, kind)
				set(t, o, check.path, check.value)
				expect(t, c.Create(t.Context(), o, client.DryRunAll), check.refusal)
			})
		}
	}
}

func connect(t *testing.T) client.Client {
	t.Helper()
	c, err := client.New(server.Config, client.Options{})
	expect(t, err, "")
	return client.WithFieldValidation(c, "Strict") // as kubectl does
}

func create(t *testing.T, c client.Client, o *unstructured.Unstructured) {
	t.Helper()
	expect(t, c.Create(t.Context(), o), "")
	t.Cleanup(func() { expect(t, c.Delete(context.Background(), o), "") })
}

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	expect(t, yaml.Unmarshal([]byte(text), &value), "")
	return value
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{Object: parse(t, text).(map[string]any)}
	o.SetAPIVersion("towline.io/v1alpha1")
	return o
}

func set(t *testing.T, o *unstructured.Unstructured, path, text string) {
	t.Helper()
	fields := strings.Split(path, ".")
	if value := parse(t, text); value == nil {
		unstructured.RemoveNestedField(o.Object, fields...)
	} else {
		expect(t, unstructured.SetNestedField(o.Object, value, fields...), "")
	}
}

func expect(t *testing.T, err error, refusal string) {
	t.Helper()
	switch {
	case refusal == "" && err != nil:
		t.Fatalf("want success, got %.600v", err)
	case refusal == "":
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err), !strings.Contains(err.Error(), refusal):
		t.Fatalf("want a refusal with %q, got %.600v", refusal, err)
	}
}
