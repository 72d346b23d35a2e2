package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/e2e/internal/bench"
)

func newBench() *cobra.Command {
	var (
		s      scratch
		o      bench.Options
		format string
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure latency, memory and hub writes, in a lab of its own",
		Long: `Measure latency, memory and hub writes, in a lab of its own.

Progress goes to standard error. A missed target is marked, and does not change the exit code.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "table" && format != "json" {
				return fmt.Errorf("--output is %q; give table or json", format)
			}
			s.progress = cmd.ErrOrStderr()
			return s.use(cmd.Context(), func() error {
				report, err := bench.Run(cmd.Context(), o, s.withLab, s.progress)
				if err != nil {
					return err
				}
				if format == "json" {
					return report.WriteJSON(cmd.OutOrStdout())
				}
				return report.WriteTable(cmd.OutOrStdout())
			})
		},
	}
	s.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Suites, "suites", nil, "run only these, of "+strings.Join(bench.SuiteNames(), ", "))
	flags.StringVar(&o.OCMBin, "ocm-bin", "", "folder of OCM's programs; also send the same work through ManifestWorks")
	flags.IntVar(&o.Apps, "apps", 500, "apps on the real spoke")
	flags.IntVar(&o.Edits, "edits", 30, "single edits to time, and as many status changes")
	flags.IntSliceVar(&o.Clusters, "clusters", []int{100, 1000, 3500, 10000}, "sizes of the simulated fleets; the largest is also left at rest, and has its hub killed")
	flags.DurationVar(&o.Rest, "rest", 40*time.Second, "how long to watch a quiet lab")
	flags.StringVarP(&format, "output", "o", "table", "table or json")
	return cmd
}
