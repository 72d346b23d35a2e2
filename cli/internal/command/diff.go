package command

import (
	"errors"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

func (s *session) diff() *cobra.Command {
	return exitsLikeDiff(inquiry[answer.Diff]{
		spec:    v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionDiff},
		print:   s.printDiff,
		notes:   func(diff answer.Diff) answer.Notes { return diff.Notes },
		verdict: diffVerdict,
	}.command(s, &cobra.Command{
		Use:   "diff APP CLUSTER",
		Short: "Show what a sync would change on a cluster",
		Long: `Show what a sync would change on a cluster, as its Argo CD last compared it.

A Secret shows which keys differ, and no value.

Exit codes: 0 if nothing differs, 1 if something does, 2 for an error.`,
		Example: s.examples("diff orders store-1742 -n shop"),
	}))
}

func (s *session) printDiff(diff answer.Diff, _ output.Format) {
	for _, change := range diff.Changes {
		s.out.Linef("=== %s %s", change.Action, change.Resource)
		for _, line := range change.Lines {
			s.out.Linef("%s", line)
		}
	}
}

func diffVerdict(diff answer.Diff) error {
	switch {
	case len(diff.Changes) > 0:
		return errFound
	case diff.Sync != "Synced":
		return errors.New("the cluster's Argo CD has not been able to compare the app")
	}
	return nil
}
