// Package labtest is the harness of the end-to-end tests. It runs the programs that `make build` leaves in bin/,
// and uses a lab only as a person would: through its commands and its files.
package labtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/e2e/internal/lab"
)

// Lab is a running lab.
type Lab struct {
	// Dir is its folder.
	Dir string
	// RepoURL is where the spokes fetch what Commit commits.
	RepoURL string
	// WebhookURL is the ApplicationSet controller's, if the lab runs it.
	WebhookURL string
	Hub        *Cluster
	// Spokes are the real ones, spoke-1 first.
	Spokes []*Cluster

	// tether is the pipe whose closing stops the lab.
	tether io.Closer
	guard  *exec.Cmd

	excuses excuses
}

// Cluster is an administrator's uncached client. Argo CD's kinds are read as unstructured objects.
type Cluster struct {
	client.WithWatch
	Name       string
	Kubeconfig string
	Config     *rest.Config
}

// private holds a token for each lab that a test has to itself. All at once, they starve each other's API servers.
var private = make(chan struct{}, runtime.GOMAXPROCS(0))

// Start gives a test a lab of its own, started with these flags of `up`. If the test fails, the lab's folder is kept.
func Start(t testing.TB, flags ...string) *Lab {
	t.Helper()
	private <- struct{}{}
	t.Cleanup(func() { <-private })
	l := &Lab{}
	t.Cleanup(func() {
		if err := l.down(t.Output(), t.Failed()); err != nil {
			t.Error(err)
		}
	})
	if err := l.up(t.Output(), flags); err != nil {
		t.Fatal(err)
	}
	return l
}

// Bin returns the path of one of Towline's programs: in $TOWLINE_BIN if that is set, and otherwise in bin/.
func Bin(name string) string {
	if dir := os.Getenv("TOWLINE_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "bin", name)
}

var quiet = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

func (l *Lab) up(output io.Writer, flags []string) (err error) {
	quiet()
	if _, err := os.Stat(Bin("towline-lab")); err != nil {
		return fmt.Errorf("run `make build` first: %w", err)
	}
	if l.Dir, err = os.MkdirTemp("", "towline-lab-"); err != nil {
		return err
	}
	// A test that panics or times out runs no clean-up, so a process that outlives it stops the lab.
	l.guard = exec.Command("sh", "-c", `trap '' INT; read -r _; exec "$0" down --dir "$1"`, Bin("towline-lab"), l.Dir)
	if l.tether, err = l.guard.StdinPipe(); err != nil {
		return err
	}
	if err := l.guard.Start(); err != nil {
		return err
	}

	up := exec.Command(Bin("towline-lab"), append([]string{"up", "--dir", l.Dir}, flags...)...)
	up.Stdout, up.Stderr = output, output
	if err := up.Run(); err != nil {
		return fmt.Errorf("towline-lab up: %w", err)
	}
	return l.connect()
}

func (l *Lab) connect() error {
	url, err := os.ReadFile(filepath.Join(l.Dir, "repo.url"))
	if err != nil {
		return err
	}
	l.RepoURL = strings.TrimSpace(string(url))
	if url, err = os.ReadFile(filepath.Join(l.Dir, "webhook.url")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	l.WebhookURL = strings.TrimSpace(string(url))
	if l.Hub, err = l.cluster("hub"); err != nil {
		return err
	}
	for n := 1; ; n++ {
		spoke, err := l.cluster("spoke-" + strconv.Itoa(n))
		if errors.Is(err, os.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		l.Spokes = append(l.Spokes, spoke)
	}
}

func (l *Lab) cluster(name string) (*Cluster, error) {
	c := &Cluster{Name: name, Kubeconfig: lab.Kubeconfig(l.Dir, name)}
	var err error
	if c.Config, err = lab.Config(l.Dir, name); err != nil {
		return nil, err
	}
	c.WithWatch, err = client.NewWithWatch(c.Config, client.Options{Scheme: lab.Scheme()})
	return c, err
}

func (l *Lab) down(output io.Writer, keep bool) error {
	if l.tether == nil {
		return nil
	}
	if err := errors.Join(l.tether.Close(), l.guard.Wait()); err != nil {
		return fmt.Errorf("towline-lab down --dir %s: %w", l.Dir, err)
	}
	if err := l.checkHubRights(); keep || err != nil {
		fmt.Fprintln(output, "the lab's logs are kept in", filepath.Join(l.Dir, "logs"))
		return errors.Join(err, os.RemoveAll(filepath.Join(l.Dir, "state", "etcd")))
	}
	return os.RemoveAll(l.Dir)
}

// Do runs a command of towline-lab on this lab, such as ("cut", "spoke-1"). It must succeed.
func (l *Lab) Do(t testing.TB, args ...string) {
	t.Helper()
	l.Try(t, args...).Must(t)
}

// Try is Do for a command that may fail.
func (l *Lab) Try(t testing.TB, args ...string) Result {
	t.Helper()
	return run(t, "", os.Environ(), Bin("towline-lab"), append([]string{"--dir", l.Dir}, args...)...)
}

// Pid returns the current id of a process, such as "hub-1" or "agent-spoke-1".
func (l *Lab) Pid(t testing.TB, name string) int {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(l.read(t, "pids", name)))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// Suspend stops a process, as a hung one would be, until resume is called or the test ends.
func (l *Lab) Suspend(t testing.TB, name string) (resume func()) {
	t.Helper()
	process, err := os.FindProcess(l.Pid(t, name))
	if err == nil {
		err = process.Signal(syscall.SIGSTOP)
	}
	if err != nil {
		t.Fatalf("suspend %s: %v", name, err)
	}
	resume = func() { _ = process.Signal(syscall.SIGCONT) } // the test may have killed it
	t.Cleanup(resume)
	return resume
}

// Break runs cut or freeze on a cluster's link. The link is healed when heal is called or the test ends.
func (l *Lab) Break(t testing.TB, verb, cluster string) (heal func()) {
	t.Helper()
	l.Do(t, verb, cluster)
	heal = func() { l.Do(t, "heal", cluster) }
	t.Cleanup(heal)
	return heal
}

// Log returns all that a process has logged, across its restarts.
func (l *Lab) Log(t testing.TB, name string) string {
	t.Helper()
	return l.read(t, "logs", name+".log")
}

func (l *Lab) read(t testing.TB, folder, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(l.Dir, folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// bounded is not the test's own context, which has ended by the time that its clean-up runs commands.
func bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 2*Patience)
}
