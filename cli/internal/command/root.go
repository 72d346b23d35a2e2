// Package command holds the commands of the CLI, one to a file.
package command

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Run runs a command line, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return newSession(streams).run(ctx, args)
}

func (s *session) run(ctx context.Context, args []string) int {
	switch name := strings.TrimSuffix(filepath.Base(args[0]), ".exe"); name {
	case "kubectl-towline", "oc-towline":
		s.program = strings.Replace(name, "-", " ", 1)
	case "kubectl_complete-towline": // how kubectl asks a plugin for completions
		args = slices.Insert(slices.Clone(args), 1, cobra.ShellCompRequestCmd)
	}
	root := s.root()
	root.SetArgs(args[1:])
	return s.exit(root.ExecuteContextC(ctx))
}

func (s *session) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "towline",
		Short: "Show and steer Argo CD applications across a fleet",
		Long: `Show and steer Argo CD applications across a fleet, through the hub's Kubernetes API.

It finds the hub as kubectl does. Linked into your PATH as kubectl-towline or oc-towline,
it also runs as "kubectl towline" or "oc towline"; a link named kubectl_complete-towline
adds completion there.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: s.program},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(s.streams.Out)
	root.SetErr(s.streams.ErrOut)
	root.SetFlagErrorFunc(usageError)
	s.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&s.hubNamespace, "hub-namespace", defaultHubNamespace, "The namespace that Towline runs in")
	root.AddCommand(s.get(), s.status(), s.history(), s.approveRemoval(), s.delete(), s.forget(), s.uninstall(), s.convert(), s.migrate(), s.version())
	root.AddCommand(s.plan())
	root.AddCommand(s.why(), s.evidence(), s.supportBundle())
	root.AddCommand(s.sync(), s.refresh(), s.terminate())
	root.AddCommand(s.promote(), s.pause(), s.resume(), s.abort(), s.retry(), s.undo())
	root.AddCommand(s.drift())
	root.AddCommand(s.tree(), s.logs(), s.events(), s.diff())
	root.AddCommand(s.check())
	return root
}
