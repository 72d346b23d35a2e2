package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/output"
)

func (s *session) get() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "List apps, clusters or the clusters' own Applications",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("cannot get %q, only apps, clusters or local-apps", args[0]))
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(s.getApps(), s.getClusters(), s.getLocalApps())
	return cmd
}

// printObjects writes what kubectl would: the object that was asked for by name, or else a List.
func printObjects[T any](p *output.Printer, items []T, named bool, format output.Format) error {
	if named {
		return p.Object(items[0], format)
	}
	return p.Object(map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]T{}, items...)}, format)
}
