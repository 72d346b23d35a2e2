package process

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func newGroup(t *testing.T) *Group {
	g := &Group{LogDir: t.TempDir(), PidDir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "WORD=group"}}
	t.Cleanup(g.Stop)
	return g
}

func mustStart(t *testing.T, g *Group, c Command) *Process {
	t.Helper()
	p, err := g.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var sleeper = Command{Name: "sleeper", Path: "sleep", Args: []string{"600"}}

func TestLogSpansRuns(t *testing.T) {
	g := newGroup(t)
	for _, env := range [][]string{nil, {"WORD=own"}} {
		if err := mustStart(t, g, Command{Name: "echo", Path: "sh", Args: []string{"-c", "echo $WORD"}, Env: env}).Wait(); err != nil {
			t.Fatal(err)
		}
	}
	if log, err := os.ReadFile(filepath.Join(g.LogDir, "echo.log")); string(log) != "group\nown\n" {
		t.Errorf("log is %q, %v", log, err)
	}
}

func TestReplaceWaitsForTheNewProcess(t *testing.T) {
	g := newGroup(t)
	first := mustStart(t, g, sleeper)
	if _, err := g.Start(sleeper); err == nil {
		t.Fatal("two processes have one name")
	}
	next := make(chan *Process, 1)
	go func() {
		_ = first.Wait()
		p, _ := g.Start(sleeper)
		next <- p
	}()
	if err := g.Replace(t.Context(), sleeper.Name); err != nil {
		t.Fatal(err)
	}
	pid, err := os.ReadFile(filepath.Join(g.PidDir, sleeper.Name))
	if want := strconv.Itoa((<-next).cmd.Process.Pid) + "\n"; string(pid) != want {
		t.Errorf("pid file has %q, %v; want %q", pid, err, want)
	}
}

func TestProcessIsAskedToStop(t *testing.T) {
	p := mustStart(t, newGroup(t), sleeper)
	p.Stop()
	if signal := p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); signal != syscall.SIGTERM {
		t.Errorf("it ended by %v", signal)
	}
}

func TestStopLeavesNothing(t *testing.T) {
	g := newGroup(t)
	p := mustStart(t, g, sleeper)
	g.Stop()
	if pids, err := os.ReadDir(g.PidDir); p.running() || len(pids) > 0 || err != nil {
		t.Errorf("running: %t; pid files: %v, %v", p.running(), pids, err)
	}
	if _, err := g.Start(sleeper); err == nil {
		t.Error("a stopped group started a process")
	}
}

func TestKilledProcessStaysDownUntilRevived(t *testing.T) {
	g := newGroup(t)
	first := mustStart(t, g, sleeper)
	if err := g.Kill(sleeper.Name); err != nil || first.running() {
		t.Fatalf("running: %t, %v", first.running(), err)
	}
	next := make(chan *Process, 1)
	go func() {
		p, _ := g.Start(sleeper)
		next <- p
	}()
	select {
	case <-next:
		t.Fatal("it started again unasked")
	case <-time.After(100 * time.Millisecond):
	}
	for range 2 { // the second finds nothing to do
		if err := g.Revive(t.Context(), sleeper.Name); err != nil {
			t.Fatal(err)
		}
	}
	if !(<-next).running() {
		t.Error("it is not running")
	}
}
