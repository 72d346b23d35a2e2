package command

import (
	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

func (s *session) why() *cobra.Command {
	return exitsLikeDiff(inquiry[answer.Why]{
		spec:  v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionWhy},
		print: s.printChain,
		notes: func(answer.Why) answer.Notes { return answer.Notes{} },
		verdict: func(chain answer.Why) error {
			if chain.Stop() != nil {
				return errFound
			}
			return nil
		},
	}.command(s, &cobra.Command{
		Use:   "why APP CLUSTER",
		Short: "Find what keeps a cluster from running an app, and the next step",
		Long: `Walk the chain from an app to one cluster, and stop at the first link that does not hold:
binding, placement, enrollment, link, wave, project, repository, render, apply, workload, check.

Exit codes: 0 if every link holds, 1 if one does not, 2 for an error.`,
		Example: s.examples("why orders store-1742 -n shop"),
	}))
}

func (s *session) printChain(chain answer.Why, format output.Format) {
	table := output.Table{Columns: []string{"LINK", "STATE", "DETAIL"}}
	for _, link := range chain.Links {
		table.Add(link.Name, link.State, link.Message)
	}
	s.out.Table(table, format)
	s.out.Linef("")
	stop := chain.Stop()
	if stop == nil {
		s.out.Linef("Every link holds.")
		return
	}
	s.out.Linef("%s at %s. %s", stop.State, stop.Name, stop.Next)
	if len(stop.Run) > 0 {
		s.out.Linef("  %s", s.suggest(stop.Run...))
	}
}
