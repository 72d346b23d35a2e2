//go:build e2e

package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestQuietLabWritesOnlyLeases(t *testing.T) {
	// This spans three heartbeats and six of Argo CD's comparisons.
	const quiet = 30 * time.Second
	l := calm.Own(t)
	a := ship(t, l, l.Spokes[0].Name, l.Spokes[1].Name)
	// A failure that recurs must be as quiet as health.
	a.edit("{overrides: [{selector: {matchLabels: {name: spoke-2}}, patch: {spec: {source: {path: nowhere}}}}]}")
	steady := counts(v1alpha1.Summary{Selected: 2, Updated: 2, Healthy: 1, Failed: 1})
	a.await(steady)

	began := time.Now()
	time.Sleep(quiet)
	// A write that was already under way starts the period again. One that recurs never lets it end.
	labtest.Eventually(t, func() error {
		leases := 0
		for _, w := range l.HubWrites(t, time.Now().Add(-quiet)) {
			if w.Object.Resource != "leases" {
				return fmt.Errorf("%s into the quiet: %+v", w.Time.Sub(began).Round(time.Second), w)
			}
			if w.User.Username == labtest.HubUser {
				leases++
			}
		}
		if leases == 0 {
			return fmt.Errorf("the audit log has none of the hub's Leases in %s, so it proves nothing", quiet)
		}
		return loggedSince(t, l, time.Now().Add(-quiet), "hub-1", "agent-spoke-1", "agent-spoke-2")
	})
	a.expect(steady)

	// By now the hub has started, enrolled clusters and raced other writers, none of which needs an operator.
	noise := regexp.MustCompile(`level=ERROR .*(object has been modified|context canceled).*|.*(Starting EventSource|OwnerReferences is not set).*`)
	if line := noise.FindString(l.Log(t, "hub-1")); line != "" {
		t.Errorf("the hub logged: %s", line)
	}
}

func TestAProgramsLastWordsAreInItsLogFormat(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, []byte("["), 0o600))
	for program, flags := range map[string]string{
		"towline-hub":   "--advertise-address=hub.invalid:443 --agent-image=agent",
		"towline-agent": "--hub=hub.invalid:443 --hub-ca-file=ca.crt --cert-dir=.",
	} {
		cmd := exec.CommandContext(t.Context(), labtest.Bin(program), strings.Fields(flags+" --log-format=json")...)
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
		output, err := cmd.CombinedOutput()
		var last struct{ Level, Error string }
		for line := range bytes.Lines(output) {
			if json.Unmarshal(line, &last) != nil {
				t.Errorf("%s logged a line that is not JSON: %s", program, line)
			}
		}
		if err == nil || last.Level != "ERROR" || !strings.Contains(last.Error, kubeconfig) {
			t.Errorf("%s ended with %v:\n%s", program, err, output)
		}
	}
}

// loggedSince returns a line that is newer than since. One that is not structured fails the test.
func loggedSince(t *testing.T, l *labtest.Lab, since time.Time, processes ...string) error {
	t.Helper()
	structured := regexp.MustCompile(`^time=(\S+) level=(INFO|WARN|ERROR) msg=`)
	for _, process := range processes {
		for line := range strings.Lines(l.Log(t, process)) {
			match := structured.FindStringSubmatch(line)
			if match == nil {
				t.Fatalf("%s logged a line with no time or level: %s", process, line)
			}
			at, err := time.Parse(time.RFC3339, match[1])
			must(t, err)
			if at.After(since) {
				return fmt.Errorf("%s logged at rest: %s", process, line)
			}
		}
	}
	return nil
}
