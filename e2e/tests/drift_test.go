//go:build e2e

package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/answer"
)

// driftCase is one resource that stays OutOfSync.
type driftCase struct {
	// object is Kind/name. Its manifest is in Git, and mended replaces it where the advice is to fix the manifest.
	object, manifest, mended string
	// manager sends the patch play after every sync, as a controller would.
	manager, play string
	// want has the field, cause and manager of each finding.
	want []string
	// change is a real change, to the field changed, which no fix may hide.
	change, changed string
}

const plantedInChart = "planted-in-the-chart"

var (
	scaledAndInjected = driftCase{
		object: "Deployment/web",
		manifest: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {example.io/ca: none}}, spec: {replicas: 0,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:v1", workingDir: /git}]}}}}`,
		manager: "tuner",
		play:    `{metadata: {annotations: {example.io/ca: injected}}, spec: {replicas: 1, template: {spec: {containers: [{name: web, image: "mirror/web:v1"}]}}}}`,
		want: []string{`.metadata.annotations."example.io/ca" Controller tuner`, ".spec.replicas Controller tuner",
			".spec.template.spec.containers[name=web].image Controller tuner"},
		change: `{spec: {template: {spec: {containers: [{name: web, workingDir: /edited}]}}}}`, changed: ".spec.template.spec.containers[name=web].workingDir",
	}
	filledIn = driftCase{
		object:   "ConfigMap/filled",
		manifest: `{apiVersion: v1, kind: ConfigMap, metadata: {name: filled}, data: {a: git, b: git, c: git, d: git, own: git}}`,
		manager:  "filler", play: `{data: {a: live, b: live, c: live, d: live}}`,
		want:   []string{".data.a Controller filler", ".data.b Controller filler", ".data.c Controller filler", ".data.d Controller filler"},
		change: `{data: {own: edited}}`, changed: ".data.own",
	}
	// Kubernetes records what a webhook writes under the name of whoever sent the request.
	mutated = driftCase{
		object:   "ConfigMap/mutated",
		manifest: `{apiVersion: v1, kind: ConfigMap, metadata: {name: mutated}, data: {registry: git, own: git}}`,
		manager:  "argocd-controller", play: `{data: {registry: mirror}}`,
		want:   []string{".data.registry Webhook"},
		change: `{data: {own: edited}}`, changed: ".data.own",
	}
	reordered = driftCase{
		object:   "HorizontalPodAutoscaler/idle",
		manifest: autoscalerWith(cpuMetric, memoryMetric), mended: autoscalerWith(memoryMetric, cpuMetric),
		manager: "sorter", play: `{spec: {metrics: [` + memoryMetric + `, ` + cpuMetric + `]}}`,
		want:   []string{".spec.metrics Reordered sorter [2 1]"},
		change: `{spec: {maxReplicas: 9}}`, changed: ".spec.maxReplicas",
	}
	randomSecret = driftCase{
		object:   "Secret/login",
		manifest: `{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: "{{ randAlphaNum 16 | b64enc }}", own: "{{ b64enc "` + plantedInChart + `" }}"}}`,
		mended:   `{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: Zml4ZWQ=, own: "{{ b64enc "` + plantedInChart + `" }}"}}`,
		want:     []string{".data.password Random"},
		change:   `{stringData: {own: ` + plantedInChart + `-too}}`, changed: ".data.own",
	}
	aggregated = driftCase{
		object: "ClusterRole/$APP",
		manifest: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $APP, labels: {own: git}}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $APP}}]}}`,
		manager: "clusterrole-aggregation-controller", play: `{rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`,
		want:   []string{".rules Aggregated clusterrole-aggregation-controller"},
		change: `{metadata: {labels: {own: edited}}}`, changed: ".metadata.labels.own",
	}
	// The default port is no drift, although it is in the list that differs.
	misspelt = driftCase{
		object:   "Gadget/misspelt",
		manifest: `{apiVersion: drift.example.io/v1, kind: Gadget, metadata: {name: misspelt}, spec: {own: git, parts: [{name: a, memroy: 1Gi}]}}`,
		mended:   `{apiVersion: drift.example.io/v1, kind: Gadget, metadata: {name: misspelt}, spec: {own: git, parts: [{name: a, memory: 1Gi}]}}`,
		want:     []string{".spec.parts[name=a].memroy NotInSchema"},
		change:   `{spec: {own: edited}}`, changed: ".spec.own",
	}
)

const (
	cpuMetric    = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	memoryMetric = `{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}`
)

func autoscalerWith(first, second string) string {
	return `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: idle}, spec: {maxReplicas: 2,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}, metrics: [` + first + `, ` + second + `]}}`
}

const driftKinds = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.drift.example.io}
spec:
  group: drift.example.io
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      own: {type: string}, every: {type: string}, cpu: {type: string},
      parts: {type: array, items: {type: object, properties: {name: {type: string}, memory: {type: string}, port: {type: integer, default: 80}}}}}}}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: compositeresourcedefinitions.apiextensions.crossplane.io}
spec:
  group: apiextensions.crossplane.io
  scope: Cluster
  names: {kind: CompositeResourceDefinition, plural: compositeresourcedefinitions}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      claimNames: {type: object, properties: {kind: {type: string}, singular: {type: string}}},
      versions: {type: array, items: {type: object, properties: {name: {type: string}, schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}}}}
`

func TestDriftIsExplainedAndFixed(t *testing.T) {
	d := newDrifter(t, calm.Join(t), scaledAndInjected, filledIn, mutated, reordered, randomSecret, aggregated, misspelt)
	d.push(map[string]string{"chart/templates/old.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}`})
	d.sync()
	d.push(map[string]string{"chart/templates/old.yaml": ""})
	d.sync()

	text := d.diagnosed("ConfigMap/old Leftover")
	for _, fix := range []string{"- /metadata/annotations/example.io~1ca\n", `select(.name == "web")`, "managedFieldsManagers:\n        - filler\n", "order 2, 1", "--prune"} {
		if !strings.Contains(text, fix) {
			t.Errorf("the output lacks %q:\n%s", fix, text)
		}
	}
	if fix := pasted(t, text, "FleetApplication"); regexp.MustCompile(`Secret|Gadget|Autoscaler|name: old`).MatchString(fix) {
		t.Errorf("a rule hides what should be mended:\n%s", fix)
	}
	d.paste(text)
	d.mend()
	d.sync("--prune")
	if got := d.spoke.Kubectl(t, "get", "deployment/web", "-n", d.name, "-o=jsonpath={.spec.replicas}").Must(t); got != "1" {
		t.Errorf("a sync undid the controller's replicas: %s", got)
	}
	d.staysFixed()
}

// drifter is an app that is synced by hand, so that nothing undoes a drift before it is seen.
type drifter struct {
	*app
	spoke *labtest.Cluster
	cases []driftCase
}

func newDrifter(t *testing.T, l *labtest.Lab, cases ...driftCase) *drifter {
	t.Helper()
	spoke := l.WithAPI(t)
	spoke.ApplyYAML(t, driftKinds, "--server-side").Must(t)
	d := &drifter{app: newApp(t, l, spoke.Name), spoke: spoke, cases: cases}
	files := map[string]string{"chart/Chart.yaml": "{apiVersion: v2, name: drift, version: 1.0.0}"}
	for i, c := range cases {
		files[fmt.Sprintf("chart/templates/%d.yaml", i)] = "---\n" + d.expand(c.manifest)
	}
	d.commit(files)
	d.create("{template: {spec: {source: {path: $APP/chart}, syncPolicy: {automated: null}}}}")
	return d
}

// push commits files, and waits until Argo CD has compared them.
func (d *drifter) push(files map[string]string) {
	d.t.Helper()
	d.await(d.reads(d.commit(files), "status", "sync", "revision"))
}

func (d *drifter) reads(want string, field ...string) check {
	return onApplication(d.spoke, func(application *unstructured.Unstructured) error {
		if got, _, _ := unstructured.NestedFieldNoCopy(application.Object, field...); !strings.Contains(fmt.Sprint(got), want) {
			return fmt.Errorf("%s is %v, want %s", strings.Join(field, "."), got, want)
		}
		return nil
	})
}

func (d *drifter) sync(flags ...string) {
	d.t.Helper()
	d.towline("sync", flags...).Must(d.t)
}

func (d *drifter) write(c driftCase, manager, patch string) {
	d.t.Helper()
	kind := "merge"
	if strings.HasPrefix(c.object, "Deployment/") {
		kind = "strategic"
	}
	if patch != "" {
		d.spoke.Kubectl(d.t, "patch", d.expand(c.object), "-n", d.name, "--type", kind, "--field-manager", manager, "--patch", string(d.json(patch))).Must(d.t)
	}
}

// play acts as the other controllers, and has the chart rendered again.
func (d *drifter) play() {
	d.t.Helper()
	for _, c := range d.cases {
		d.write(c, c.manager, c.play)
	}
	d.towline("refresh", "--hard").Must(d.t)
}

// each lists the findings that every case should give, and some more.
func (d *drifter) each(findings func(driftCase) []string, more ...string) []string {
	for _, c := range d.cases {
		for _, finding := range findings(c) {
			more = append(more, d.expand(c.object)+" "+finding)
		}
	}
	return more
}

// diagnosed makes the drift, and returns what the command prints once it has found all of it.
func (d *drifter) diagnosed(more ...string) string {
	d.t.Helper()
	d.play()
	d.await(driftIs(d.each(func(c driftCase) []string { return c.want }, more...)))
	return newInspector(d.app, plantedInChart).sees("drift", 1)
}

// pasted returns the YAML under the comment that names a kind.
func pasted(t *testing.T, text, kind string) string {
	t.Helper()
	block := regexp.MustCompile(`(?s)\n# [^\n]*` + kind + `[^\n]*\n(.*?)\n\n`).FindStringSubmatch(text)
	if block == nil {
		t.Fatalf("no fix for the %s in:\n%s", kind, text)
	}
	return block[1]
}

func (d *drifter) paste(text string) {
	d.t.Helper()
	d.patch(d.lab.Hub, &v1alpha1.FleetApplication{ObjectMeta: d.meta()}, pasted(d.t, text, "FleetApplication"))
	d.await(d.reads("kind", "status", "sync", "comparedTo", "ignoreDifferences"))
}

func (d *drifter) mend() {
	d.t.Helper()
	files := map[string]string{}
	for i, c := range d.cases {
		if c.mended != "" {
			files[fmt.Sprintf("chart/templates/%d.yaml", i)] = "---\n" + c.mended
		}
	}
	d.push(files)
}

// staysFixed requires that the app is Synced with the controllers at work, and that real changes still show.
func (d *drifter) staysFixed() {
	d.t.Helper()
	d.play()
	d.await(d.reads("Synced", "status", "sync", "status"), driftIs(nil))
	for _, c := range d.cases {
		d.write(c, "kubectl-patch", c.change)
	}
	d.await(d.reads("OutOfSync", "status", "sync", "status"), driftIs(d.each(func(c driftCase) []string { return []string{c.changed + " Edited kubectl-patch"} })))
	if text := d.towline("drift").Stdout; strings.Contains(text, "ignoreDifferences") {
		d.t.Errorf("a rule is offered for a real change:\n%s", text)
	}
}

// plantedValue matches the planted secret, plain or in base64.
var plantedValue = regexp.MustCompile(plantedInChart + `|cGxhbnRlZC1pbi10aGUt`)

func driftIs(want []string) check {
	return func(a *app) error {
		result := a.towline("drift", "--output=json")
		if plantedValue.MatchString(result.Stdout + result.Stderr) {
			a.t.Fatalf("a Secret's value is in the output:\n%s%s", result.Stdout, result.Stderr)
		}
		var report struct{ Groups []answer.DriftFinding }
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != min(len(want), 1) {
			return fmt.Errorf("exit status %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
		}
		got := map[string]bool{}
		for _, g := range report.Groups {
			line := fmt.Sprintf("%s/%s %s %s %s %v", g.Resource.Kind, g.Resource.Name, g.Field, g.Cause, g.Manager, g.Order)
			got[strings.Join(strings.Fields(strings.TrimSuffix(line, "[]")), " ")] = true
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(maps.Keys(got))); diff != "" {
			return fmt.Errorf("findings (-want +got):\n%s%s", diff, result.Stdout)
		}
		return nil
	}
}
