// Package sim runs many simulated spokes in one process. Each has the agent's own link and admission rule,
// and its own certificate, over a cluster in memory.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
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
// dir/certs/<cluster>, and suffers the fault that dir/faults/<cluster> names. What they do goes to journal, and what they
// are sent to received; either may be nil.
func Run(ctx context.Context, hub, dir string, journal, received io.Writer, log *slog.Logger) error {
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
	spokes, scribe := fleet{}, newScribe(journal, log)
	update := func(name string) {
		if err := spokes.notice(ctx, filepath.Join(faults, name)); err != nil {
			log.Warn("ignoring a fault", "file", name, "error", err)
		}
	}
	var sent *receipts
	if received != nil {
		sent = keepReceipts(ctx, received)
	}
	clusters := strings.Fields(strings.TrimPrefix(string(names), "\ufeff"))
	poll := time.Duration(len(clusters)) * 2 * time.Millisecond // so that reading credentials costs any fleet the same
	for _, name := range clusters {
		if spokes[name] != nil {
			continue
		}
		c, l, certs := newCluster(), &line{}, filepath.Join(dir, "certs", name)
		c.name, c.scribe = name, scribe
		supplies := newStock()
		c.outbox.Attach(supplies)
		client := &link.Client{
			Hub: hub, CertDir: certs, CAFile: filepath.Join(certs, "ca.crt"), Poll: poll,
			Configure: c.Configure,
			Cluster:   c, Settle: c.Settle, Supply: supplies.supply, Outbox: c.outbox, Dial: l.dial, Now: l.now, Log: log.With("cluster", name),
		}
		if sent != nil {
			sent.witness(name, client)
		}
		spokes[name] = &spoke{line: l, cluster: c, client: client}
		update(name)
		group.Go(func() { client.Run(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			update(filepath.Base(event.Name))
		case <-watcher.Errors: // Events were lost.
			for name := range spokes {
				update(name)
			}
		}
	}
}
