package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/e2e/internal/bench"
)

func newBench() *cobra.Command {
	var (
		s       scratch
		o       bench.Options
		formats []string
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure latency, memory and hub writes, in a lab of its own",
		Long: `Measure latency, memory and hub writes, in a lab of its own.

Progress goes to standard error. A missed target is marked, and does not change the exit code.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			writers := map[string]func(*bench.Report, io.Writer) error{"table": (*bench.Report).WriteTable, "json": (*bench.Report).WriteJSON}
			if len(formats) == 0 || slices.ContainsFunc(formats, func(format string) bool { return writers[format] == nil }) {
				return fmt.Errorf("--output is %q; give table, json or table,json", strings.Join(formats, ","))
			}
			s.progress = cmd.ErrOrStderr()
			return s.use(cmd.Context(), func() error {
				report, err := bench.Run(cmd.Context(), o, s.withLab, s.progress)
				if report == nil {
					return err
				}
				for _, format := range formats {
					err = errors.Join(err, writers[format](report, cmd.OutOrStdout()))
				}
				return err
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
	flags.DurationVar(&o.Rest, "rest", 40*time.Second, "how long to watch a quiet lab; the largest fleet gets at least 130s")
	flags.StringSliceVarP(&formats, "output", "o", []string{"table", "json"}, "table, json, or both")
	return cmd
}
