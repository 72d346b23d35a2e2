package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/e2e/internal/demo"
)

func newDemo() *cobra.Command {
	var s scratch
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Ship an app to three spokes, cut a link, and roll back a bad commit, in a lab of its own",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			s.progress = out
			err := s.use(ctx, func() error {
				fmt.Fprintf(out, "%s\n\n", demo.Opening)
				return s.withLab(ctx, demo.Lab, func(dir string) error { return demo.Play(ctx, dir, out) })
			})
			if err == nil {
				fmt.Fprintf(out, "\n%s\n", demo.Closing)
			}
			return err
		},
	}
	s.addFlag(cmd)
	return cmd
}
