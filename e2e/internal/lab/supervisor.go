package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
)

// supervisor is a running lab.
type supervisor struct {
	Options
	dir       folder
	programs  map[string]string
	ports     ports.Pool
	processes *process.Group

	// life ends when the lab must stop, and stop gives the reason.
	life  context.Context
	stop  context.CancelCauseFunc
	ready atomic.Bool

	mu     sync.Mutex
	events *json.Encoder
	exits  map[string]int

	// These are set by plan, before anything runs.
	etcdPorts []int
	hub       *cluster
	replicas  []replica
	advertise string
	spokes    []*spoke
	repoURL   string
	argoCD    argoCDServices
	simulated simulatedFleet
}

// Supervise runs a lab until ctx ends. Only Up may start it: it takes the folder's lock and a pipe for progress
// as descriptors 3 and 4.
func Supervise(ctx context.Context, options string) error {
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)
	lock, events := os.NewFile(3, "lock"), os.NewFile(4, "events")
	log := logr.FromSlogHandler(slog.Default().Handler())
	ctrllog.SetLogger(log)
	klog.SetLogger(log)

	s := &supervisor{events: json.NewEncoder(events), exits: map[string]int{}}
	if err := json.Unmarshal([]byte(options), &s.Options); err != nil {
		return fmt.Errorf("read options: %w", err)
	}
	s.dir = folder(s.Dir)
	s.life, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	defer s.ports.Close()
	s.processes = &process.Group{
		LogDir: s.dir.path("logs"),
		PidDir: s.dir.path("pids"),
		// The user's proxies, kubeconfig and Git settings must not reach the lab.
		Env:   []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir.state()},
		Files: []*os.File{lock},
	}
	defer s.processes.Stop()

	if err := s.start(); err != nil {
		s.stop(err) // an earlier cause, such as a process that exited, wins
		err = context.Cause(s.life)
		s.report(event{Error: err.Error()})
		return err
	}
	s.ready.Store(true)
	s.report(event{Ready: true, Progress: "the lab is up: export KUBECONFIG=" + s.hub.kubeconfig})
	<-s.life.Done()
	return nil
}

func (s *supervisor) progress(format string, args ...any) {
	s.report(event{Progress: fmt.Sprintf(format, args...)})
}

func (s *supervisor) report(e event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.events.Encode(e); err != nil {
		s.stop(errors.New("`up` went away before the lab was ready"))
	}
}

// failed ends a lab that is starting. One that is up carries on, since its user may be breaking things on purpose.
func (s *supervisor) failed(name string, err error) {
	if s.life.Err() != nil {
		return
	}
	err = fmt.Errorf("%s stopped: %w", name, orCleanExit(err))
	slog.Error(err.Error())
	if !s.ready.Load() {
		s.stop(s.dir.explain(err, name))
	}
}

func orCleanExit(err error) error {
	if err == nil {
		return errors.New("it reported no error")
	}
	return err
}

// run starts a process that is not expected to exit.
func (s *supervisor) run(c process.Command) error {
	p, err := s.processes.Start(c)
	if err != nil {
		return err
	}
	go func() { s.failed(c.Name, p.Wait()) }()
	return nil
}

// runRestartable starts a process that its caller will start again if it exits. Only a crash loop is a failure.
func (s *supervisor) runRestartable(c process.Command) (*process.Process, error) {
	const crashLoop = 3
	p, err := s.processes.Start(c)
	if err != nil {
		return nil, err
	}
	go func() {
		err := p.Wait()
		slog.Info("process exited", "name", c.Name, "error", err)
		s.mu.Lock()
		s.exits[c.Name]++
		exits := s.exits[c.Name]
		s.mu.Unlock()
		if exits >= crashLoop && !s.ready.Load() {
			s.failed(c.Name, err)
		}
	}()
	return p, nil
}

// keepRunning starts a process, and starts it again whenever it exits, each time as next describes it.
func (s *supervisor) keepRunning(next func() process.Command) error {
	c := next()
	p, err := s.runRestartable(c)
	if err != nil {
		return err
	}
	tooSoon := time.After(time.Second)
	go func() {
		_ = p.Wait() // runRestartable reports it
		<-tooSoon
		if err := s.keepRunning(next); err != nil {
			s.failed(c.Name, err)
		}
	}()
	return nil
}

// keep is keepRunning for a command that never changes.
func (s *supervisor) keep(c process.Command) error {
	return s.keepRunning(func() process.Command { return c })
}

// standIn runs a function in the supervisor for the life of the lab, with a log of its own.
func (s *supervisor) standIn(name string, run func(context.Context, logr.Logger) error) error {
	file, err := s.processes.OpenLog(name)
	if err != nil {
		return err
	}
	go func() { s.failed(name, run(s.life, logr.FromSlogHandler(slog.NewTextHandler(file, nil)))) }()
	return nil
}

// await polls until check returns nil. If time runs out, the named log is taken to say why.
func (s *supervisor) await(ctx context.Context, name string, check func(context.Context) error) error {
	last := errors.New("it was never asked")
	for {
		began := time.Now()
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return s.dir.explain(fmt.Errorf("gave up waiting for %s: %w", name, last), name)
		// A costly check, such as a list of a large fleet, must not starve what it waits for.
		case <-time.After(min(100*time.Millisecond+3*time.Since(began), 5*time.Second)):
		}
	}
}
