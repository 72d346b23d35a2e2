// Package command holds the commands of the CLI, one to a file.
package command

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Run runs a command line, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return newSession(streams).run(ctx, args)
}

// Tree returns the commands for the manual to describe. They have no streams to run on.
func Tree() *cobra.Command { return newSession(genericiooptions.IOStreams{}).root() }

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

It finds the hub as kubectl does, and takes kubectl's other connection flags too, such as
--as, --server, --token and --request-timeout. Its --cluster names one of the fleet.

Linked into your PATH as kubectl-towline or oc-towline, it also runs as "kubectl towline" or
"oc towline"; a link named kubectl_complete-towline adds completion there.

Exit codes: 0 for success and 1 for an error, unless a command's help says otherwise.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: s.program},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(s.streams.Out)
	root.SetErr(s.streams.ErrOut)
	root.SetFlagErrorFunc(usageError)
	s.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&s.hubNamespace, "hub-namespace", defaultHubNamespace, "The namespace that Towline runs in")
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shownFlags, flag.Name) })
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("See the fleet", s.get(), s.status(), s.history(), s.dashboard())
	group("Before a change", s.plan(), s.check())
	group("Steer a rollout", s.promote(), s.pause(), s.resume(), s.abort(), s.retry(), s.undo())
	group("Command Argo CD", s.sync(), s.refresh(), s.terminate())
	group("Look into an app", s.why(), s.drift(), s.diff(), s.tree(), s.events(), s.logs(), s.evidence(), s.supportBundle())
	group("Remove", s.delete(), s.approveRemoval(), s.forget(), s.uninstall())
	group("Move to Towline", s.convert(), s.migrate())
	root.AddCommand(s.version())
	return root
}

// shownFlags are the global flags that help lists. The rest of kubectl's would bury each command's own.
var shownFlags = []string{"kubeconfig", "context", "namespace", "hub-namespace"}

// examples spells command lines for help.
func (s *session) examples(lines ...string) string {
	prefix := "  " + s.program + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}
