package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/e2e/internal/lab"
)

func newFaults(dir *string) []*cobra.Command {
	const process, client = "hub|hub/N|agent/CLUSTER|apiserver/hub|apiserver/CLUSTER|etcd|argocd/hub", "hub|agent/CLUSTER"
	return []*cobra.Command{
		newOrder(dir, lab.Cut, "CLUSTER", "Close a cluster's gRPC link and refuse new ones"),
		newOrder(dir, lab.Freeze, "CLUSTER", "Stall a cluster's gRPC link without closing it"),
		newOrder(dir, lab.Slow, "CLUSTER", "Limit a cluster's gRPC link to 64 kbit/s, with a round trip of 600 ms"),
		newOrder(dir, lab.HalfOpen, "CLUSTER", "Break the agent's end of its connection, and leave the hub's open"),
		newOrder(dir, lab.Reconnect, "all", "Close every agent's connection at once"),
		newOrder(dir, lab.Skew, "CLUSTER", "Move a simulated cluster's clock"),
		newOrder(dir, lab.Flap, "CLUSTER", "Have 500 apps of a simulated cluster change state ten times a second"),
		newOrder(dir, lab.Deafen, "CLUSTER", "Have a simulated cluster's agent send heartbeats and never read"),
		newOrder(dir, lab.Spoil, client, "Have API writes fail, conflict, or succeed but time out"),
		newOrder(dir, lab.Expire, client, "End every open watch, and refuse to resume it"),
		newOrder(dir, lab.Heal, "CLUSTER|"+client, "Undo a cluster's fault, or spoil"),
		newOrder(dir, lab.Restart, process, "Kill with SIGKILL, and wait for the new process"),
		newOrder(dir, lab.Kill, process, "Kill with SIGKILL, and keep it down"),
		newOrder(dir, lab.Revive, process, "Undo kill, and wait for the new process"),
		newOrder(dir, lab.ArgoCDAPI, "CLUSTER", "Start Argo CD's API server on a spoke, which diff, drift and logs ask"),
	}
}

func newOrder(dir *string, verb lab.Verb, target, short string) *cobra.Command {
	order := lab.Order{Verb: verb}
	cmd := &cobra.Command{
		Use:   string(verb) + " " + target,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("%s takes one argument: %s", verb, target)
			}
			order.Target = args[0]
			return lab.Send(cmd.Context(), *dir, order)
		},
	}
	switch flags := cmd.Flags(); verb {
	case lab.Cut:
		flags.BoolVar(&order.API, "api", false, "also stop its contact with the hub's API, and so its certificate renewals")
	case lab.Skew:
		flags.DurationVar(&order.Offset, "by", time.Hour, "how far ahead; a negative time puts it behind")
	case lab.Spoil:
		flags.IntVar(&order.Percent, "percent", 30, "share of writes to spoil")
		flags.Uint64Var(&order.Seed, "seed", 1, "picks the writes, and what happens to each")
	}
	return cmd
}
