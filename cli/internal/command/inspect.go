package command

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

// inquiry is a command that asks one cluster about one app.
type inquiry[T any] struct {
	// spec has the question. prepare, if set, completes it from the flags.
	spec    v1alpha1.FleetInspectionSpec
	prepare func() error
	// print writes the answer as text, and notes returns what it lacks.
	print func(T, output.Format)
	notes func(T) answer.Notes
	// verdict, if set, decides the exit code.
	verdict func(T) error
}

func (q inquiry[T]) command(s *session, cmd *cobra.Command) *cobra.Command {
	var format output.Format
	outputFlag(cmd, &format)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 || slices.Contains(args, "") {
			return usageError(cmd, errors.New("give an app and a cluster"))
		}
		return nil
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return s.completeApps()(cmd, args, prefix)
		}
		return s.completeClusters()(cmd, args[1:], prefix)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if q.prepare != nil {
			if err := q.prepare(); err != nil {
				return usageError(cmd, err)
			}
		}
		if err := s.connect(); err != nil {
			return err
		}
		app, err := s.app(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		q.spec.Application, q.spec.Cluster = app.Name, args[1]
		var result T
		if err := s.hub.Ask(cmd.Context(), app.Namespace, q.spec, &result); err != nil {
			return err
		}
		return q.show(s, result, format)
	}
	return cmd
}

func (q inquiry[T]) show(s *session, result T, format output.Format) error {
	if !format.Structured() {
		q.print(result, format)
		for _, note := range q.notes(result).Notes {
			s.log.Linef("note: %s", note)
		}
	} else if err := s.out.Object(result, format); err != nil {
		return err
	}
	if q.verdict == nil {
		return nil
	}
	return q.verdict(result)
}
