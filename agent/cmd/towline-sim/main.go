// Command towline-sim runs a fleet of simulated spokes against a real hub.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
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
	flag.Parse()
	if *hub == "" || *dir == "" {
		return errors.New("--hub and --dir are required")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return sim.Run(ctx, *hub, *dir, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}
