package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/convert"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

func (s *session) convert() *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "convert -f FILE...",
		Short: "Print the FleetApplication for an ApplicationSet on a Placement",
		Long: `Print a FleetApplication for each ApplicationSet in the files. It needs no hub, and
changes nothing.

What differs in meaning goes to standard error. If anything cannot be expressed, it names
every such field and prints no FleetApplication.`,
		Example: "  kubectl get applicationset orders -n openshift-gitops -o yaml | " + s.program + " convert -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(files) == 0 {
				return usageError(cmd, errors.New("give a file with -f, or -f - for standard input"))
			}
			return s.convertFiles(append(files, args...)) // as a shell expands -f *.yaml
		},
	}
	filesFlag(cmd, &files)
	return cmd
}

func (s *session) convertFiles(files []string) error {
	objects, err := manifest.ReadFiles(files, s.streams.In)
	if err != nil {
		return err
	}
	result, err := convert.ApplicationSets(objects)
	if err != nil {
		return err
	}
	if given := *s.connection.Namespace; given != "" {
		for _, app := range result.Apps {
			if app.Namespace != "" && app.Namespace != given {
				return fmt.Errorf("ApplicationSet %s is not in namespace %q; drop -n", view.ID(app), given)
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
