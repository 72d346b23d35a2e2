package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"towline.io/towline/cli/internal/manifest"
)

const pullSet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: orders, namespace: gitops}
spec:
  generators:
  - clusterDecisionResource:
      configMapRef: acm-placement
      labelSelector: {matchLabels: {cluster.open-cluster-management.io/placement: prod}}
      requeueAfterSeconds: 30
      values: {branch: main}
  template:
    metadata:
      name: 'orders-{{name}}'
      labels:
        apps.open-cluster-management.io/pull-to-ocm-managed-cluster: "true"
        team: shop
      annotations:
        apps.open-cluster-management.io/ocm-managed-cluster: '{{name}}'
        argocd.argoproj.io/skip-reconcile: "true"
    spec:
      project: shop
      source:
        repoURL: https://git.example.com/orders.git
        targetRevision: '{{values.branch}}'
        path: 'overlays/{{name}}'
        helm:
          valuesObject: {id: 9007199254740993, day: 2024-01-02, zip: "010"}
          values: |
            a: 1
            b: 2
      destination: {server: 'https://kubernetes.default.svc', namespace: orders}
`

const wantApp = `apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata:
  name: orders
  namespace: gitops
spec:
  placementRef:
    name: prod
  removal:
    policy: Delete
  template:
    metadata:
      labels:
        team: shop
    spec:
      destination:
        namespace: orders
      project: shop
      source:
        helm:
          values: |
            a: 1
            b: 2
          valuesObject:
            day: "2024-01-02"
            id: 9007199254740993
            zip: "010"
        path: overlays/{{ .cluster.name }}
        repoURL: https://git.example.com/orders.git
        targetRevision: main
`

// edit replaces pairs of old and new text.
func edit(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

var pushSet = edit(pullSet,
	"        "+pullLabel+": \"true\"\n", "", "        "+clusterAnnotation+": '{{name}}'\n", "", "        "+skipAnnotation+": \"true\"\n", "",
	"https://kubernetes.default.svc", "{{server}}")

func inGenerator(line string) string {
	return edit(pullSet, "      values: {branch", "      "+line+"\n      values: {branch")
}

func inMetadata(line string) string {
	return edit(pullSet, "      labels:\n", "      "+line+"\n      labels:\n")
}

func annotated(set, line string) string {
	return edit(set, "      annotations:\n", "      annotations:\n        "+line+"\n")
}

func fromText(input string) (Result, error) {
	objects, err := manifest.Read(strings.NewReader(input))
	if err != nil {
		return Result{}, err
	}
	return ApplicationSets(objects)
}

func mustConvert(t *testing.T, input string) (app, notes string) {
	t.Helper()
	result, err := fromText(input)
	if err != nil || len(result.Apps) != 1 {
		t.Fatalf("%d apps: %v", len(result.Apps), err)
	}
	out, err := yaml.Marshal(result.Apps[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(out), strings.Join(result.Notes, "\n")
}

func wantRefusal(t *testing.T, input string, want ...string) {
	t.Helper()
	result, err := fromText(input)
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) || len(result.Apps) > 0 {
			t.Errorf("want %q and no app, got %d apps and: %.2000v", text, len(result.Apps), err)
		}
	}
}

func TestConverts(t *testing.T) {
	const preserve = "  syncPolicy: {preserveResourcesOnDeletion: true}\n"
	finalized := inMetadata("finalizers: [" + resourcesFinalizer + "]")
	for name, c := range map[string]struct{ input, want, note string }{
		"pull":            {pullSet, wantApp, `helm.releaseName: "orders-{{ .cluster.name }}"`},
		"push by server":  {pushSet, wantApp, "pinned"},
		"push by name":    {edit(pushSet, "server: '{{server}}'", "name: '{{ clusterName }}'"), wantApp, ""},
		"other ConfigMap": {edit(pullSet, "acm-placement", "ocm-placement-generator"), wantApp, ""},
		"Go, pull":        {edit(pullSet, "{{", "{{.") + "  goTemplate: true\n  goTemplateOptions: [missingkey=error]\n", wantApp, ""},
		"Go, push":        {edit(pushSet, "{{", "{{ .") + "  goTemplate: true\n", wantApp, ""},
		"expression": {edit(pullSet, "matchLabels: {"+placementLabel+": prod}",
			"matchExpressions: [{key: "+placementLabel+", operator: In, values: [prod]}]"), wantApp, ""},
		"from a hub":    {inGenerator(`template: {metadata: {}, spec: {destination: {}, project: ""}}`) + "status: {conditions: []}\n", wantApp, ""},
		"own labels":    {edit(pullSet, "namespace: gitops", "namespace: gitops, labels: {a: b}"), wantApp, "not copied"},
		"app namespace": {annotated(pullSet, namespaceAnnotation+": argocd"), wantApp, "FleetEnrollment"},
		"null":          {edit(pullSet, "{id:", "{gone: null, id:"), wantApp, "valuesObject.gone: null is left out"},
		"all at once":   {pullSet + "  strategy: {type: AllAtOnce}\n", wantApp, ""},
		"preserve":      {pullSet + preserve, edit(wantApp, "Delete", "Orphan"), ""},
		"finalizer":     {finalized, wantApp, ""},
		"both":          {finalized + preserve, wantApp, "defeats preserveResourcesOnDeletion"},
		"fixed name":    {edit(pullSet, "orders-{{name}}", "shop"), edit(wantApp, "team: shop\n", "team: shop\n      name: shop\n"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, notes := mustConvert(t, c.input)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if !strings.Contains(notes, c.note) {
				t.Errorf("%q is not in:\n%s", c.note, notes)
			}
		})
	}
}

func TestRefusesByPath(t *testing.T) {
	var labels strings.Builder
	for i := range maxEntries {
		fmt.Fprintf(&labels, "k%d: v\n        ", i)
	}
	for want, input := range map[string]string{
		"apiVersion: only":                                edit(pullSet, "v1alpha1", "v2"),
		"metadata.name: must be":                          edit(pullSet, "name: orders,", "name: "+strings.Repeat("a", 64)+","),
		"spec.generators: there are 2":                    edit(pullSet, "  generators:\n", "  generators:\n  - list: {}\n"),
		"spec.generators[0].matrix:":                      edit(pullSet, "- clusterDecisionResource", "- matrix"),
		"spec.generators[0].selector:":                    edit(pullSet, "  template:", "    selector: {matchLabels: {name: a}}\n  template:"),
		"clusterDecisionResource.configMapRef:":           edit(pullSet, "acm-placement", "acm-placementrule"),
		"clusterDecisionResource.labelSelector:":          edit(pullSet, ": prod}", ": prod, group: a}"),
		"clusterDecisionResource.name:":                   inGenerator("name: prod-decision-1"),
		"clusterDecisionResource.template:":               inGenerator("template: {spec: {project: a}}"),
		"[0].clusterDecisionResource.Values: unknown":     inGenerator("Values: {}"),
		"spec.goTemplate: found a value of type string":   pullSet + "  goTemplate: 'yes'\n",
		"spec.goTemplateOptions[0]:":                      pullSet + "  goTemplateOptions: [a]\n",
		"spec.strategy.deletionOrder:":                    pullSet + "  strategy: {deletionOrder: Reverse}\n",
		"spec.syncPolicy.applicationsSync:":               pullSet + "  syncPolicy: {applicationsSync: create-only}\n",
		"spec.preservedFields:":                           pullSet + "  preservedFields: {labels: [a]}\n",
		"spec.ignoreApplicationDifferences:":              pullSet + "  ignoreApplicationDifferences: [{name: a}]\n",
		"spec.template.spec.sourceHydrator:":              pullSet + "      sourceHydrator: {}\n",
		"spec.template.spec.syncPolcy: unknown":           pullSet + "      syncPolcy: {}\n",
		"spec.template.spec: needs source":                "kind: ApplicationSet",
		"metadata.finalizers[0]:":                         inMetadata("finalizers: [" + resourcesFinalizer + "/background]"),
		"pull-to-ocm-managed-cluster]: must be true":      edit(pullSet, `cluster: "true"`, "cluster: maybe"),
		"/ocm-managed-cluster]: must be the parameter":    edit(pullSet, "cluster: '{{name}}'", "cluster: edge-1"),
		"destination-server]:":                            annotated(pullSet, serverAnnotation+": https://other"),
		"skip-reconcile]:":                                annotated(pushSet, skipAnnotation+": 'true'"),
		"annotations[towline.io/owner]:":                  annotated(pullSet, "towline.io/owner: a"),
		"destination.server: must be":                     edit(pushSet, "{{server}}", "https://kubernetes.default.svc"),
		"destination.name: must be":                       edit(pushSet, "server: '{{server}}'", "name: 'a-{{name}}'"),
		"destination.cluster: unknown":                    edit(pullSet, "{server:", "{cluster:"),
		"labels[team]: \"a b\" is not":                    edit(pullSet, "team: shop", "team: a b"),
		"labels: there are 65":                            edit(pullSet, "team: shop", labels.String()+"team: shop"),
		"valuesObject[{{name}}]: a key":                   edit(pullSet, "{id:", "{'{{name}}':"),
		"nested deeper than the limit of 32":              edit(pullSet, `"010"`, strings.Repeat("[", 40)+strings.Repeat("]", 40)),
		"gitops/orders: spec.template: over the limit of": edit(pullSet, "main", strings.Repeat("m", 1000), "overlays/", strings.Repeat("{{values.branch}}", 300)),
	} {
		wantRefusal(t, input, want)
	}
}

func TestEmptyValuesThatMeanSomethingAreRefused(t *testing.T) {
	wantRefusal(t, inGenerator("template: {metadata: {}, spec: {syncPolicy: {automated: {}}}}"), "clusterDecisionResource.template:")
	wantRefusal(t, edit(pullSet, "  template:", "    selector: {matchLabels: {values.branch: ''}}\n  template:"), "[0].selector:")
}

func TestReleaseNameAdviceIsWholeAndSparesOtherSources(t *testing.T) {
	long := strings.Repeat("{{name}}", 11)
	_, notes := mustConvert(t, edit(pullSet, "orders-{{name}}", long))
	if want := `that has none, and on no other, set helm.releaseName: "` + edit(long, "name", " .cluster.name ") + `"`; !strings.Contains(notes, want) {
		t.Errorf("%q is not in:\n%s", want, notes)
	}
}

func TestNotesWhatTowlineTreatsDifferently(t *testing.T) {
	const manual, conflict = "no longer wait for a person", "layer Conflict"
	for _, c := range []struct {
		input, note string
		want        bool
	}{
		{pullSet, manual, true},
		{pullSet + "      syncPolicy: {automated: {enabled: false}}\n", manual, true},
		{pullSet + "      syncPolicy: {automated: {}}\n", manual, false},
		{edit(pullSet, "project: shop", "project: default"), conflict, true},
		{pullSet, conflict, false},
	} {
		if _, notes := mustConvert(t, c.input); strings.Contains(notes, c.note) != c.want {
			t.Errorf("want %q to be noted: %t, got:\n%s", c.note, c.want, notes)
		}
	}
}

func TestRevisionMustBeAString(t *testing.T) {
	wantRefusal(t, edit(pullSet, "'{{values.branch}}'", "1.10"), "source.targetRevision: not a string")
	wantRefusal(t, pullSet+"      sources: [{targetRevision: 2}]\n", "sources[0].targetRevision: not a string")
}

func TestGivesEveryCauseAtOnce(t *testing.T) {
	first := edit(pullSet, "overlays/{{name}}", "{{a}}/{{b}}") + "  templatePatch: x\n  strategy: {type: RollingSync}\n  extra: 1\n"
	second := edit(pullSet, "name: orders,", "name: billing,") + "  more: 1\n"
	wantRefusal(t, first+"---\n"+pullSet+"---\n"+second, `source.path: unknown parameter "a"`, `source.path: unknown parameter "b"`,
		"spec.templatePatch:", "spec.strategy:", "spec.extra:", "gitops/billing: spec.more:")
}
