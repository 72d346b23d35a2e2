package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanRefusesBadInputWithExitCode2(t *testing.T) {
	f := newFixture(t)
	for args, want := range map[string]string{
		"":                          "give a file with -f",
		"--nonsense":                "unknown flag",
		"-f /no/such/file":          "no such file",
		"--label a":                 "follow --label a with KEY=VALUE",
		"--label a ring":            "follow --label a with KEY=VALUE",
		"--label a --label b x=y":   "follow each --label",
		"x=y --label a z=1":         "put --label CLUSTER before",
		"--label a x=not/valid":     "a valid label must be",
		"orders --label a x=y shop": "only one app",
	} {
		f.run(2, append([]string{"plan"}, strings.Fields(args)...)...).logs(want)
	}

	const app = "apiVersion: towline.io/v1alpha1\nkind: FleetApplication\nmetadata: {name: a}\nspec:\n  placementRef: {name: p}\n  template: {spec: {}}\n"
	for text, want := range map[string]string{
		"# nothing\n":                      "has no object",
		"kind: ConfigMap\n":                "no FleetApplication and no Placement",
		app + "---\n" + app:                "is given twice",
		app + "  rolout: {}\n":             "change.yaml:7: spec.rolout: unknown field",
		app + "  removal: {policy: Pause}": "spec.removal.policy",
		app + "  overrides: [{selector: {matchLabels: {v: 1.10}}, patch: {}}]": `write "1.10"`,
		strings.Replace(app, "v1alpha1", "v1", 1):                              "the apiVersion of a FleetApplication is",
	} {
		file := filepath.Join(t.TempDir(), "change.yaml")
		f.must(os.WriteFile(file, []byte(text), 0o600))
		f.run(2, "plan", "-f", file).logs(want)
	}
}
