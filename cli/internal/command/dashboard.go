package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/dashboard"
)

func (s *session) dashboard() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live page about the fleet, on this machine",
		Long: `Serve a live page about the fleet on 127.0.0.1, until interrupted, and print its address.

The page reads and acts with your kubeconfig. Its address holds a token that is new for each
run; whoever has it on this machine can act as you. It shows the apps of every namespace if you
may list them, and with -n only that namespace's.`,
		Example: s.examples("dashboard", "dashboard -n shop --port 3100"),
		Args:    cobra.NoArgs,
		RunE:    s.connected(func(ctx context.Context, _ string) error { return s.serveDashboard(ctx, port) }),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "Listen on this `port`, rather than on a free one")
	return cmd
}

func (s *session) serveDashboard(ctx context.Context, port uint16) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := dashboard.Options{Port: port, Namespace: s.namespace, AllNamespaces: *s.connection.Namespace == ""}
	return dashboard.Serve(ctx, s.hub, options, func(address string) error {
		s.log.Linef("Serving the dashboard of %s until you press Ctrl-C. Keep its address to yourself:", s.hub.Host())
		s.out.Linef("%s", address)
		return s.out.Err()
	})
}
