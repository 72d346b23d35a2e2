package command

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"towline.io/towline/internal/version"
)

func TestMistakesAreExplained(t *testing.T) {
	f := newFixture(t)
	for line, want := range map[string]string{
		"stats":                           "Did you mean this? status",
		"get pods":                        "only apps, clusters or local-apps",
		"get apps -o xml":                 "use json, yaml or wide",
		"get apps a b":                    "give one name, not 2",
		"get apps a -A":                   "needs one namespace",
		"get apps a -l b":                 "not both",
		"get clusters -l a=(":             "write it as in",
		"status":                          "a name is needed",
		"delete ":                         "the name is empty",
		"status absent":                   `"absent" not found in namespace "` + f.ns,
		"status other/a":                  "give the namespace only once",
		"status a --timeout 60":           "missing unit",
		"sync a --selector=":              "the selector is empty",
		"sync a -l a=(":                   "write it as in",
		"sync a --expires=169h":           "at most 168h",
		"sync a/b --local --cluster=c":    "not the name of an Application",
		"refresh a --sources-only --hard": "none of the others can be",
		"forget absent":                   `FleetCluster "absent" not found`,
		"delete a --wait=false --approve-removal": "drop --wait=false",
	} {
		if run := f.run(1, strings.Split(line, " ")...).logs(want); run.out.String() != "" {
			t.Errorf("%s printed %s", line, &run.out)
		}
	}
	f.run(1, "get", "apps", "--kubeconfig", filepath.Join(t.TempDir(), "absent")).logs("read the kubeconfig")
}

func TestCommandsAreAlike(t *testing.T) {
	f := newFixture(t)
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
		if cmd.HasSubCommands() || cmd.Name() == "version" {
			return
		}
		path, code := strings.Fields(cmd.CommandPath())[1:], 1
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", path)
		}
		if cmd.Annotations[exitAnnotation] != "" {
			if code = 2; !strings.Contains(cmd.Long, "\nExit codes: ") {
				t.Errorf("%s does not give its exit codes", path)
			}
		}
		for _, bad := range []struct{ flag, value, want string }{
			{"cluster", "", "a name is empty"}, {"cluster", "a,", "a name is empty"}, {"timeout", "-1s", "cannot be negative"},
		} {
			if cmd.Flags().Lookup(bad.flag) != nil {
				f.run(code, append(path, "--"+bad.flag+"="+bad.value)...).logs(bad.want)
			}
		}
	}
	walk(newSession(genericiooptions.NewTestIOStreamsDiscard()).root())
}

func TestWrongServerIsExplained(t *testing.T) {
	f := newFixture(t)
	f.front(func(w http.ResponseWriter) bool { http.NotFound(w, nil); return true }, nil)
	f.run(1, "get", "apps").logs("Towline is not installed there")
	f.run(1, "status", "orders").logs("Towline is not installed there")
	f.front(func(w http.ResponseWriter) bool { w.WriteHeader(http.StatusUnauthorized); return true }, nil)
	f.run(1, "get", "apps").logs("log in again")
	f.front(func(http.ResponseWriter) bool { panic(http.ErrAbortHandler) }, nil)
	f.run(1, "status", "orders", "--request-timeout=500ms").logs("cannot reach the API server")
}

func TestVersionNeedsNoHub(t *testing.T) {
	f := newFixture(t)
	f.kubeconfig = filepath.Join(t.TempDir(), "absent")
	f.run(0, "version").prints("towline " + version.String())
	f.run(0, "version", "-o", "json").prints(`{ "version": "` + version.String() + `" }`)
}

func TestCompletion(t *testing.T) {
	f := newFixture(t)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		f.run(0, "completion", shell).prints("__complete")
	}
	f.app("orders", "")
	f.app("billing", "")
	cluster := f.cluster("up", connected)
	complete := func(args ...string) *invocation { return f.startAs("kubectl_complete-towline", args...).exits(0) }
	complete("status", "or").prints("orders :4").omits("billing")
	complete("status", "orders", "").omits("billing")
	complete("forget", f.ns).prints(cluster.Name)
	complete("get", "apps", "-o", "").prints("json yaml wide")
}

func TestPluginSuggestsItsOwnName(t *testing.T) {
	f := newFixture(t)
	f.app("orders", held)
	f.startAs("/usr/bin/oc-towline", "status", "orders").exits(1).prints("oc towline approve-removal orders")
}
