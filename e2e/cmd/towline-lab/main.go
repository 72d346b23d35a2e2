// Command towline-lab runs a whole Towline fleet as processes on loopback.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/e2e/internal/lab"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "towline-lab:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "towline-lab",
		Short:         "Run a Towline fleet on this machine, and break it",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	dir := root.PersistentFlags().String("dir", ".lab", "the lab's folder")
	root.AddCommand(
		newUp(dir),
		newDemo(),
		newBench(),
		newSoak(),
		&cobra.Command{
			Use:   "down",
			Short: "Stop all that up started; the files stay",
			Args:  cobra.NoArgs,
			RunE:  func(*cobra.Command, []string) error { return lab.Down(*dir) },
		},
		&cobra.Command{
			Use:    lab.SuperviseCommand,
			Hidden: true,
			Args:   cobra.ExactArgs(1),
			RunE:   func(cmd *cobra.Command, args []string) error { return lab.Supervise(cmd.Context(), args[0]) },
		},
	)
	root.AddCommand(newFaults(dir)...)
	return root
}

func newUp(dir *string) *cobra.Command {
	var o lab.Options
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the fleet in the background, and wait until every agent is connected",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Dir = *dir
			return lab.Up(cmd.Context(), o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Spokes, "spokes", 3, "clusters with their own kube-apiserver and Argo CD")
	flags.IntVar(&o.Simulated, "simulated", 0, "in-memory clusters, each with its own certificate and stream")
	flags.IntVar(&o.HubReplicas, "hub-replicas", 1, "towline-hub processes")
	flags.DurationVar(&o.CertLifetime, "cert-lifetime", 24*time.Hour, "lifetime of the agents' certificates")
	flags.StringArrayVar(&o.Values, "set", nil, "a value of the chart, as for helm install; may be repeated")
	flags.BoolVar(&o.ApplicationSets, "applicationsets", false, "run Argo CD's ApplicationSet controller and API server on the hub")
	flags.BoolVar(&o.Faults, "faults", false, "allow spoil and expire, and have simulated spokes keep a journal")
	flags.StringVar(&o.OCMBin, "ocm-bin", "", "folder of OCM's own programs, to run in place of the stand-ins")
	return cmd
}
