package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
)

// completionTimeout keeps an unreachable hub from hanging the shell.
const completionTimeout = 5 * time.Second

// connected adapts a command that needs the hub and takes at most one name.
func (s *session) connected(run func(ctx context.Context, name string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), strings.Join(args, ""))
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError(cmd, errors.New("a name is needed"))
	}
	return optionalName(cmd, args)
}

func optionalName(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return usageError(cmd, fmt.Errorf("give one name, not %d", len(args)))
	case len(args) == 1 && args[0] == "": // an unset shell variable must not mean all
		return usageError(cmd, errors.New("the name is empty"))
	}
	return nil
}

func outputFlag(cmd *cobra.Command, format *output.Format) {
	cmd.Flags().VarP(format, "output", "o", "Print json, yaml or wide")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml", "wide"}, cobra.ShellCompDirectiveNoFileComp)))
}

// parseSelector parses -l, which cannot go with a name.
func parseSelector(text, name string) (labels.Selector, error) {
	if text != "" && name != "" {
		return nil, errors.New("give a name or a selector, not both")
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("selector %q: %w; write it as in -l region=eu,ring!=canary", text, err)
	}
	return selector, nil
}

// withTimeout applies --timeout, where zero is no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

var errNegativeTimeout = errors.New("--timeout cannot be negative; 0 means no limit")

func (s *session) completeApps() cobra.CompletionFunc {
	return s.complete(func() (client.ObjectList, string) { return &v1alpha1.FleetApplicationList{}, s.namespace })
}

func (s *session) completeClusters() cobra.CompletionFunc {
	return s.complete(func() (client.ObjectList, string) { return &v1alpha1.FleetClusterList{}, "" })
}

func (s *session) completeClusterFlag(cmd *cobra.Command) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return s.completeClusters()(cmd, nil, prefix)
	}))
}

// complete offers the names of a kind in a namespace, which from chooses once the flags are parsed.
func (s *session) complete(from func() (client.ObjectList, string)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 || s.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		list, namespace := from()
		all, err := s.hub.Names(ctx, list, client.InNamespace(namespace))
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}
