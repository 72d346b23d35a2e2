// Package sim runs many simulated spokes in one process. Each has the agent's own link and admission rule,
// and its own certificate, over a cluster in memory.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"towline.io/towline/agent/internal/link"
)

// Run simulates the clusters named in dir/clusters until the context ends. Each has its credentials in
// dir/certs/<cluster>, and suffers the fault, cut or freeze, that dir/faults/<cluster> names.
func Run(ctx context.Context, hub, dir string, log *slog.Logger) error {
	names, err := os.ReadFile(filepath.Join(dir, "clusters"))
	if err != nil {
		return fmt.Errorf("read the list of clusters: %w", err)
	}
	faults := filepath.Join(dir, "faults")
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Close() }()
	if err := errors.Join(os.MkdirAll(faults, 0o750), watcher.Add(faults)); err != nil {
		return fmt.Errorf("watch %s: %w", faults, err)
	}

	var group sync.WaitGroup
	defer group.Wait()
	lines := map[string]*line{}
	update := func(name string) {
		if l := lines[name]; l != nil {
			if err := readFault(l, filepath.Join(faults, name)); err != nil {
				log.Warn("ignoring a fault", "cluster", name, "error", err)
			}
		}
	}
	clusters := strings.Fields(strings.TrimPrefix(string(names), "\ufeff"))
	poll := time.Duration(len(clusters)) * 2 * time.Millisecond // so that reading credentials costs any fleet the same
	for _, name := range clusters {
		if lines[name] != nil {
			continue
		}
		lines[name] = &line{}
		update(name)
		c, certs := newCluster(), filepath.Join(dir, "certs", name)
		supplies := newStock()
		c.outbox.Attach(supplies)
		client := &link.Client{
			Hub: hub, CertDir: certs, CAFile: filepath.Join(certs, "ca.crt"), Poll: poll,
			Cluster: c, Settle: c.Settle, Supply: supplies.supply, Outbox: c.outbox, Dial: lines[name].dial, Log: log.With("cluster", name),
		}
		group.Go(func() { client.Run(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			update(filepath.Base(event.Name))
		case <-watcher.Errors: // Events were lost.
			for name := range lines {
				update(name)
			}
		}
	}
}

func readFault(l *line, file string) error {
	content, err := os.ReadFile(file)
	switch fault := strings.TrimSpace(string(content)); {
	case errors.Is(err, fs.ErrNotExist):
		l.set("")
	case err != nil:
		return err
	case fault == cut, fault == freeze:
		l.set(fault)
	case fault != "": // An empty file is still being written.
		return fmt.Errorf("%s must hold %s or %s", file, cut, freeze)
	}
	return nil
}
