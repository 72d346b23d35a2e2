package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"towline.io/towline/e2e/internal/soak"
)

func newSoak() *cobra.Command {
	var (
		s      scratch
		o      soak.Options
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "soak",
		Short: "Run seeded faults under steady change and check the promises, in a lab of its own",
		Long: `Run seeded faults under steady change and check the promises, in a lab of its own.

Progress goes to standard error. The first broken promise ends the run, with the command that repeats it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("seed") {
				o.Seed = rand.Uint64N(1e9)
			}
			if err := o.Validate(); err != nil {
				return err
			}
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			fmt.Fprintln(out, o.Command())
			if dryRun {
				fmt.Fprint(out, o.Schedule())
				return nil
			}
			klog.SetLogger(logr.Discard()) // the soak's own watches break too
			s.progress = cmd.ErrOrStderr()
			err := s.use(ctx, func() error {
				return s.withLab(ctx, o.Lab(), func(dir string) error { return soak.Run(ctx, o, dir, s.progress, out) })
			})
			if err != nil {
				return fmt.Errorf("%w\nthe seed was %d; repeat it with: %s", err, o.Seed, o.Command())
			}
			fmt.Fprintln(out, "Every promise held.")
			return nil
		},
	}
	s.addFlag(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&o.Duration, "duration", 20*time.Minute, "how long the faults last")
	flags.Uint64Var(&o.Seed, "seed", 0, "decides the schedule (default: a random one)")
	flags.IntVar(&o.Spokes, "spokes", 2, "clusters with their own kube-apiserver and Argo CD")
	flags.IntVar(&o.Simulated, "simulated", 1000, "in-memory clusters, each with its own certificate and stream")
	flags.IntVar(&o.HubReplicas, "hub-replicas", 2, "towline-hub processes")
	flags.BoolVar(&dryRun, "dry-run", false, "print the faults, and start nothing")
	return cmd
}
