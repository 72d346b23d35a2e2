package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const applicationSet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: orders}
spec:
  generators:
  - clusterDecisionResource:
      configMapRef: acm-placement
      labelSelector: {matchLabels: {cluster.open-cluster-management.io/placement: prod}}
  template:
    metadata: {name: 'orders-{{name}}', labels: {cluster: '{{name}}'}}
    spec:
      project: shop
      source: {repoURL: https://git.example.com/orders.git, path: 'overlays/{{name}}'}
      destination: {server: '{{server}}', namespace: orders}
`

func TestConvertNeedsNoHubAndItsOutputIsAccepted(t *testing.T) {
	f := newFixture(t)
	f.kubeconfig = filepath.Join(t.TempDir(), "absent")
	second := strings.NewReplacer("{name: orders}", "{name: billing}", "orders-{{name}}", "bills").Replace(applicationSet)
	f.terminal = applicationSet + "---\n" + second + "  syncPolicy: {preserveResourcesOnDeletion: true}\n"
	run := f.run(0, "convert", "-f", "-").prints("policy: Delete", "policy: Orphan", "name: bills").omits("status").logs("note: orders:", "helm.releaseName")
	documents := strings.Split(run.out.String(), "---\n")
	if len(documents) != 2 {
		t.Fatalf("want 2 documents in:\n%s", &run.out)
	}
	for _, document := range documents {
		var app unstructured.Unstructured
		f.must(yaml.Unmarshal([]byte(document), &app))
		f.must(f.api.Create(f.Context(), &app, client.FieldValidation("Strict")))
	}

	args := []string{"convert", "-f"}
	for set := range strings.SplitSeq(f.terminal, "---\n") {
		file := filepath.Join(t.TempDir(), "set.yaml")
		f.must(os.WriteFile(file, []byte(set), 0o600))
		args = append(args, file)
	}
	if got := f.run(0, args...).out.String(); got != run.out.String() {
		t.Errorf("the files gave:\n%s", got)
	}
}

func TestConvertPrintsNothingWhenItRefuses(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ args, input, want string }{
		{"convert", "", "give a file"},
		{"convert orders", "", "give a file"},
		{"convert -f -", "", "has no object"},
		{"convert -f -", "kind: Applicationset", `only the kinds ["Applicationset"]`},
		{"convert -f " + filepath.Join(t.TempDir(), "absent"), "", "no such file"},
		{"convert -f -", strings.Replace(applicationSet, "{name: orders}", "{name: orders, namespace: other}", 1), "drop -n"},
		{"convert -f -", applicationSet + "---\n" + applicationSet + "  templatePatch: x\n", "orders: spec.templatePatch:"},
	} {
		f.terminal = c.input
		if run := f.run(1, strings.Fields(c.args)...).logs(c.want); run.out.String() != "" {
			t.Errorf("%s printed %s", c.args, &run.out)
		}
	}
}
