// Command towline-sim runs a fleet of simulated spokes against a real hub.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"towline.io/towline/agent/internal/sim"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "towline-sim:", err)
		os.Exit(1)
	}
}

func run() error {
	hub := flag.String("hub", "", "the hub's `host:port`")
	dir := flag.String("dir", "", "`directory` with the file clusters and the folders certs and faults")
	journalFile := flag.String("journal", "", "`file` to which to append what each spoke does")
	receiptsFile := flag.String("receipts", "", "`file` to which to append what each spoke is sent, and when it answers")
	flag.Parse()
	if *hub == "" || *dir == "" {
		return errors.New("--hub and --dir are required")
	}
	journal, journalErr := appendTo(*journalFile)
	receipts, receiptsErr := appendTo(*receiptsFile)
	if err := errors.Join(journalErr, receiptsErr); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return sim.Run(ctx, *hub, *dir, journal, receipts, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}

// appendTo opens a file for the life of the process. It returns nil for no name.
func appendTo(name string) (io.Writer, error) {
	if name == "" {
		return nil, nil
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}
