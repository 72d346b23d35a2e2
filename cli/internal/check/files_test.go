package check

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"towline.io/towline/internal/answer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lint(t *testing.T, text string) []answer.Finding {
	t.Helper()
	report, err := Files([]string{"-"}, strings.NewReader(text))
	must(t, err)
	return report.Findings
}

func faults(t *testing.T) string {
	text, err := os.ReadFile("testdata/faults.yaml")
	must(t, err)
	return string(text)
}

// says wants exactly one finding for each text, which is matched against "severity rule object field message".
func says(t *testing.T, findings []answer.Finding, want ...string) {
	t.Helper()
	var lines []string
	for _, f := range findings {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(f.Severity, f.Rule, f.Object, f.Field, f.Message)), " "))
	}
	missing := slices.DeleteFunc(slices.Clone(want), func(text string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) })
	})
	if len(missing) > 0 || len(lines) != len(want) {
		t.Errorf("want %d findings, and miss %q in:\n%s", len(want), missing, strings.Join(lines, "\n"))
	}
}

func TestEachFaultIsFoundAtItsLine(t *testing.T) {
	want, got := map[int]string{}, map[int]string{}
	for i, line := range strings.Split(faults(t), "\n") {
		if _, marks, ok := strings.Cut(line, " # want "); ok {
			want[i+1] = marks
		}
	}
	for _, f := range lint(t, faults(t)) {
		got[f.Line] = strings.TrimPrefix(fmt.Sprintf("%s, %s %s", got[f.Line], f.Severity, f.Rule), ", ")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormOfAFileHasTheSameFindings(t *testing.T) {
	clean := faults(t)
	if diff := cmp.Diff(lint(t, clean), lint(t, "\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"))); diff != "" {
		t.Errorf("with a BOM and CRLF: %s", diff)
	}
	// Going through JSON drops comments and writes anchors out. It also loses how an unquoted value was spelled.
	var documents []string
	for document := range strings.SplitSeq(clean, "\n---\n") {
		text, err := yaml.YAMLToJSON([]byte(document))
		must(t, err)
		documents = append(documents, string(text))
	}
	unplaced := func(text string) (all []string) {
		for _, f := range lint(t, text) {
			all = append(all, fmt.Sprintln(f.Severity, f.Rule, f.Object, f.Field))
		}
		slices.Sort(all)
		return all
	}
	if diff := cmp.Diff(unplaced(clean), unplaced(strings.Join(documents, "\n---\n"))); diff != "" {
		t.Errorf("as JSON: %s", diff)
	}
}

func TestABadFileNamesItsCause(t *testing.T) {
	const cluster = "apiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\n"
	const placement = "apiVersion: cluster.open-cluster-management.io/v1beta1\nspec: {tolerations: [{operator: Exists}]}\n"
	for want, text := range map[string]string{
		"kind write Placement":                        placement + "kind: PLACEMENT",
		"metadata.name a name is needed":              placement + "kind: Placement",
		"metadata.name must be a lower-case DNS name": placement + "kind: Placement\nmetadata: {name: Orders}",
		"at most 63 characters":                       placement + "kind: Placement\nmetadata: {name: " + strings.Repeat("a", 64) + "}",
		"a no-break space":                            "kind:\u00a0Placement\n" + placement,
		"a code fence":                                "```yaml\n" + placement,
		`metadata.labels.version YAML reads the unquoted 1.10 as the number 1.1; write "1.10"`: cluster + "metadata: {labels: {version: 1.10}}",
		`the unquoted true as the boolean true; write "true"`:                                  cluster + "metadata: {labels: {canary: true}}",
		`the unquoted no as the boolean false; write "no"`:                                     cluster + "a: &a no\nmetadata: {labels: {country: *a}}",
		`error syntax document 1: line 3: key "apiVersion" is already set`:                     cluster + cluster,
		"error syntax document 2: yaml: line 5":                                                cluster + "---\na:\n\tb: c",
		"the one at line 4 needs a kind":                                                       cluster + "---\nreplicas: 3",
		"JSON is read as YAML":                                                                 `{"kind": "a\/b"}`,
		"contains itself":                                                                      "a: &a [*a]",
		"over the limit of 4 MiB":                                                              strings.Repeat("#", 5<<20),
		"warning syntax the file holds no object":                                              "# nothing",
	} {
		says(t, lint(t, text), want)
	}
	if found := lint(t, cluster+cluster); found[0].Line != 3 {
		t.Errorf("want line 3 in %v", found)
	}
	if _, err := Files([]string{t.TempDir()}, nil); err == nil || !strings.Contains(err.Error(), "is a directory") {
		t.Errorf("a folder gave %v", err)
	}
	many := lint(t, strings.Repeat(cluster+"metadata: {labels: {a: 1}}\n---\n", 2*maxPerFile))
	says(t, many[maxPerFile:], "unknown limit")
}

func TestTheExamplesHaveNoFinding(t *testing.T) {
	files, err := filepath.Glob("../../../manifests/examples/*.yaml")
	must(t, err)
	report, err := Files(append(files, "../../../manifests/kustomize/openshift/towline.yaml"), nil)
	must(t, err)
	if says(t, report.Findings); len(report.Checked) < 5 {
		t.Errorf("checked only %v", report.Checked)
	}
}
