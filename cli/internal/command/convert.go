package command

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/convert"
	"towline.io/towline/cli/internal/output"
)

func (s *session) convert() *cobra.Command {
	var files []string // so that a second -f is refused, not put in place of the first
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Print the FleetApplication for an ApplicationSet on a Placement",
		Long: `Print a FleetApplication for each ApplicationSet in a file. It needs no hub, and changes nothing.

What differs in meaning goes to standard error. If anything cannot be expressed, it names
every such field and prints no FleetApplication.`,
		Example:           "  kubectl get applicationset orders -n openshift-gitops -o yaml | " + s.program + " convert -f -",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || len(files) != 1 || files[0] == "" {
				return usageError(cmd, errors.New("give one file with -f, or -f - for standard input"))
			}
			return s.convertFile(files[0])
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "The YAML or JSON `file` to read; - is standard input")
	return cmd
}

func (s *session) convertFile(name string) error {
	in := s.streams.In
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	result, err := convert.ApplicationSets(in)
	if err != nil {
		return err
	}
	if given := *s.connection.Namespace; given != "" {
		for _, app := range result.Apps {
			if app.Namespace != "" && app.Namespace != given {
				return fmt.Errorf("ApplicationSet %s is not in namespace %q; drop -n", id(app), given)
			}
			app.Namespace = given
		}
	}
	for i, app := range result.Apps {
		if i > 0 {
			s.out.Linef("---")
		}
		if err := s.out.Object(app, output.YAML); err != nil {
			return err
		}
	}
	for _, note := range result.Notes {
		s.log.Linef("note: %s", note)
	}
	return nil
}
