package labtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"towline.io/towline/internal/toolcache"
)

// Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int
}

// Must fails the test unless the command succeeded, and returns its output.
func (r Result) Must(t testing.TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", r.Command, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func run(t testing.TB, stdin string, env []string, path string, args ...string) Result {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	// A developer's own settings, such as a Git hook or $GIT_DIR, must not change a test.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	command := filepath.Base(path) + " " + strings.Join(args, " ")
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s%s", command, errors.Join(err, ctx.Err()), &stdout, &stderr)
	}
	return Result{Command: command, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Towline runs the CLI against the hub.
func (l *Lab) Towline(t testing.TB, args ...string) Result {
	t.Helper()
	return run(t, "", l.Hub.env(), Bin("towline"), args...)
}

// Kubectl runs kubectl against the cluster.
func (c *Cluster) Kubectl(t testing.TB, args ...string) Result {
	t.Helper()
	return c.kubectl(t, "", args...)
}

// ApplyYAML runs `kubectl apply` on YAML documents.
func (c *Cluster) ApplyYAML(t testing.TB, documents string, flags ...string) Result {
	t.Helper()
	return c.kubectl(t, documents, append([]string{"apply", "--filename=-"}, flags...)...)
}

func (c *Cluster) kubectl(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	kubectl, err := toolcache.Bin("kubectl")
	if err != nil {
		t.Fatal(err)
	}
	return run(t, stdin, c.env(), kubectl, args...)
}

// env keeps a command's discovery cache in the lab's folder.
func (c *Cluster) env() []string {
	return []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + filepath.Join(filepath.Dir(c.Kubeconfig), "state")}
}

// Commit writes files, by path, to a branch of the lab's repository and returns the commit. Empty content removes
// a file. It goes round the work tree, so tests with branches of their own never meet.
func (l *Lab) Commit(t testing.TB, branch string, files map[string]string) string {
	t.Helper()
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\ncommitter Towline lab <lab@towline.invalid> now\n", branch)
	fmt.Fprintf(&script, "data %d\n%s\nfrom refs/heads/%s^0\n", len(t.Name()), t.Name(), branch)
	for name, content := range files {
		if content == "" {
			fmt.Fprintf(&script, "D %s\n", name)
		} else {
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
		}
	}
	return l.git(t, script.String()+"\nget-mark :1\n", "fast-import", "--quiet", "--date-format=now")
}

// Git runs git in the lab's work tree and returns its output, trimmed. It must succeed.
func (l *Lab) Git(t testing.TB, args ...string) string {
	t.Helper()
	return l.git(t, "", args...)
}

func (l *Lab) git(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(run(t, stdin, nil, "git", append([]string{"-C", filepath.Join(l.Dir, "repo")}, args...)...).Must(t))
}
