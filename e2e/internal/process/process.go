// Package process runs named child processes, each with a log and a pid file.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// grace is how long a process has to exit of its own accord, as a Pod has by default.
const grace = 30 * time.Second

// Command describes a child.
type Command struct {
	// Name is that of its pid file and, with ".log", its log.
	Name string
	Path string
	Args []string
	// Env is added to the group's.
	Env []string
}

// Group owns child processes. Set its fields before the first Start.
type Group struct {
	LogDir, PidDir string
	// Env is every child's environment. Nothing is inherited.
	Env []string
	// Files are open in every child, from descriptor 3.
	Files []*os.File

	mu      sync.Mutex
	stopped bool
	latest  map[string]*Process
	// held has the names that may not start, each until its channel is closed.
	held map[string]chan struct{}
}

// Process is a child that has started.
type Process struct {
	cmd      *exec.Cmd
	err      error
	exited   chan struct{}
	replaced chan struct{}
}

// Start runs a command. Its output is appended to the log of earlier runs under that name.
// It waits while Kill holds that name down.
func (g *Group) Start(c Command) (*Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.held[c.Name] != nil {
		revived := g.held[c.Name]
		g.mu.Unlock()
		<-revived
		g.mu.Lock()
	}
	if g.stopped {
		return nil, fmt.Errorf("start %s: the lab is stopping", c.Name)
	}
	previous := g.latest[c.Name]
	if previous != nil && previous.running() {
		return nil, fmt.Errorf("start %s: it is running already", c.Name)
	}
	log, err := g.OpenLog(c.Name)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &Process{cmd: exec.Command(c.Path, c.Args...), exited: make(chan struct{}), replaced: make(chan struct{})}
	p.cmd.Env = slices.Concat(g.Env, c.Env)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.ExtraFiles = g.Files
	p.cmd.SysProcAttr = attributes()
	started := make(chan error)
	go p.run(filepath.Join(g.PidDir, c.Name), started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Name, err)
	}

	if g.latest == nil {
		g.latest, g.held = map[string]*Process{}, map[string]chan struct{}{}
	}
	g.latest[c.Name] = p
	if previous != nil {
		close(previous.replaced)
	}
	return p, nil
}

// OpenLog opens the log of that name for appending.
func (g *Group) OpenLog(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(g.LogDir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// Replace kills the named processes, all at once, and waits until whoever started each has started it again.
func (g *Group) Replace(ctx context.Context, names ...string) error {
	if err := g.Kill(names...); err != nil {
		return err
	}
	return g.Revive(ctx, names...)
}

// Kill kills the named processes, all at once, and keeps them from starting again until Revive.
func (g *Group) Kill(names ...string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range names {
		if g.latest[name] == nil {
			return fmt.Errorf("%s has never run", name)
		}
	}
	for _, name := range names {
		if g.held[name] == nil {
			g.held[name] = make(chan struct{})
		}
		g.latest[name].kill()
	}
	for _, name := range names {
		<-g.latest[name].exited
	}
	return nil
}

// Revive undoes Kill, and waits until whoever started each process has started it again. It leaves the others alone.
func (g *Group) Revive(ctx context.Context, names ...string) error {
	victims := map[string]*Process{}
	g.mu.Lock()
	for _, name := range names {
		if revived := g.held[name]; revived != nil {
			victims[name] = g.latest[name]
			close(revived)
			delete(g.held, name)
		}
	}
	g.mu.Unlock()
	for name, p := range victims {
		select {
		case <-p.replaced:
		case <-ctx.Done():
			return fmt.Errorf("%s was killed and has not started again: %w", name, context.Cause(ctx))
		}
	}
	return nil
}

// Killed reports whether a process waits for Revive.
func (g *Group) Killed(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.held[name] != nil
}

// Stop kills every child, waits for them, and refuses to start more.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	for _, revived := range g.held {
		close(revived)
	}
	clear(g.held)
	for _, p := range g.latest {
		p.kill()
	}
	for _, p := range g.latest {
		<-p.exited
	}
}

func (p *Process) run(pidFile string, started chan<- error) {
	// Linux ties a child to the thread that started it, so that thread must last as long.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := p.cmd.Start(); err != nil {
		started <- err
		return
	}
	err := WritePid(pidFile, p.cmd.Process.Pid)
	if err != nil {
		p.kill()
	}
	started <- err
	p.err = errors.Join(p.cmd.Wait(), os.RemoveAll(pidFile))
	close(p.exited)
}

// Wait returns once the process has exited, with an error unless its status was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop sends SIGTERM, then SIGKILL if the process outlasts a grace, and waits for it.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has exited
	defer time.AfterFunc(grace, p.kill).Stop()
	<-p.exited
}

func (p *Process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
}

func (p *Process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// WritePid writes a pid file that no reader sees half done.
func WritePid(path string, pid int) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	if err := os.WriteFile(draft, []byte(strconv.Itoa(pid)+"\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
