package sim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"towline.io/towline/agent/internal/link"
)

// The faults that last. A spoke has one at a time.
const (
	cut    = "cut"
	freeze = "freeze"
	slow   = "slow"
	skew   = "skew" // followed by a duration
	flap   = "flap"
	deafen = "deafen"
)

// spoke is what a fault can reach of one simulated cluster.
type spoke struct {
	line    *line
	cluster *cluster
	client  *link.Client

	fault string
	// undo, if set, ends what the fault has started.
	undo func()
}

// fleet has the spokes by name.
type fleet map[string]*spoke

// notice acts on a file of the folder of faults. One that is named after a cluster holds its lasting fault.
// CLUSTER.half-open and all.reconnect happen once, and are removed to say that they have.
func (f fleet) notice(ctx context.Context, file string) error {
	name, once, _ := strings.Cut(filepath.Base(file), ".")
	if once == "" {
		if s := f[name]; s != nil {
			return s.readFault(ctx, file)
		}
		return nil
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	switch {
	case name == "all" && once == "reconnect":
		for _, s := range f {
			s.line.hangUp()
		}
	case f[name] != nil && once == "half-open":
		f[name].line.abandon()
	default:
		return fmt.Errorf("%s must be named all.reconnect or CLUSTER.half-open", file)
	}
	return os.Remove(file)
}

func (s *spoke) readFault(ctx context.Context, file string) error {
	content, err := os.ReadFile(file)
	switch fault := strings.TrimSpace(string(content)); {
	case errors.Is(err, fs.ErrNotExist):
		return s.suffer(ctx, "")
	case err != nil, fault == "": // An empty file is still being written.
		return err
	default:
		return s.suffer(ctx, fault)
	}
}

// suffer replaces the spoke's fault.
func (s *spoke) suffer(ctx context.Context, fault string) (err error) {
	if fault == s.fault {
		return nil
	}
	var (
		onLine string
		offset time.Duration
		run    func(context.Context)
	)
	switch kind, argument, _ := strings.Cut(fault, " "); kind {
	case "", cut, freeze, slow:
		onLine = kind
	case skew:
		if offset, err = time.ParseDuration(argument); err != nil {
			return err
		}
	case flap:
		run = s.cluster.flap
	case deafen:
		onLine, run = cut, func(ctx context.Context) { playDeaf(ctx, s.client) }
	default:
		return fmt.Errorf("there is no fault %q", kind)
	}
	if s.undo != nil {
		s.undo()
	}
	s.fault, s.undo = fault, nil
	s.line.set(onLine, offset)
	if run != nil {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { run(ctx) })
		s.undo = func() { cancel(); running.Wait() }
	}
	return nil
}
