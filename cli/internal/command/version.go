package command

import (
	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/version"
)

func (s *session) version() *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this program",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			if format.Structured() {
				return s.out.Object(map[string]string{"version": version.String()}, format)
			}
			s.out.Linef("towline %s", version.String())
			return nil
		},
	}
	outputFlag(cmd, &format)
	return cmd
}
