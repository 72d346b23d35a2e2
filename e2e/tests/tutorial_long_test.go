//go:build e2e && long

package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	// step is a block of commands and, if one follows it, a block of what they print.
	step = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?")
	// failing is a command that the page says will fail.
	failing = regexp.MustCompile(`(?m)^(.*\S) +# exits (\d)$`)
	// varying is what differs from run to run: commits and ages.
	varying = regexp.MustCompile(`\b([0-9a-f]{12,40}|(\d+[dhms])+)\b`)
)

// The test is not parallel, since the tutorial builds into bin/, from which other tests run programs.
func TestLongTutorial(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	must(t, err)
	steps := step.FindAllStringSubmatch(string(page), -1)
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	const separator = "== the next step =="
	script := "trap 'kill $(jobs -p) 2>/dev/null || true; towline-lab down' EXIT\n"
	for _, s := range steps {
		script += fmt.Sprintf("echo '%s'\n%s", separator, failing.ReplaceAllString(s[1], "code=0; $1 || code=$$?; test $$code = $2"))
	}

	output, err := runAsReader(t, script)
	t.Log(output)
	must(t, err)
	for i, printed := range strings.Split(output, separator)[1:] {
		for line := range strings.Lines(steps[i][2]) {
			if !strings.Contains(steady(printed), steady(line)) {
				t.Errorf("these commands did not print %q:\n%s", line, steps[i][1])
			}
		}
	}
}

func steady(text string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(text, "*")), " ")
}

// runAsReader runs a script at the top of the checkout, until a command fails. The developer's own clusters and Git
// settings are out of its reach.
func runAsReader(t *testing.T, script string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	dir := t.TempDir()
	shell := exec.CommandContext(ctx, "bash", "-ec", script)
	shell.Dir = "../.."
	shell.Env = append(os.Environ(), "TMPDIR="+dir, "KUBECONFIG="+filepath.Join(dir, "none"), "KUBECACHEDIR="+dir, "GIT_CONFIG_GLOBAL="+os.DevNull)
	// Unlike SIGKILL, this lets the script's trap stop the lab.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) }
	output, err := shell.CombinedOutput()
	return string(output), err
}
