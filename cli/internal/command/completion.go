package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// completionTimeout keeps an unreachable hub from hanging the shell.
const completionTimeout = 5 * time.Second

func completeOutput(cmd *cobra.Command, formats ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
}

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
