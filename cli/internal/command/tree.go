package command

import (
	"strings"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

// maxIndent bounds a depth, which a cluster chooses.
const maxIndent = 16

func (s *session) tree() *cobra.Command {
	return inquiry[answer.Tree]{
		spec:  v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionTree},
		print: s.printTree,
		notes: func(tree answer.Tree) answer.Notes { return tree.Notes },
	}.command(s, &cobra.Command{
		Use:     "tree APP CLUSTER",
		Short:   "Show an app's resources on a cluster, and what they own",
		Example: s.examples("tree orders store-1742 -n shop"),
	})
}

func (s *session) printTree(tree answer.Tree, format output.Format) {
	table := output.Table{Columns: []string{"OBJECT", "NAMESPACE", "SYNC", "HEALTH", "MESSAGE"}, Wide: []string{"IMAGES"}}
	table.Add("Application", "", tree.Sync, tree.Health, "", "")
	for _, n := range tree.Nodes {
		indent := strings.Repeat("  ", 1+min(max(n.Depth, 0), maxIndent))
		table.Add(indent+n.Kind+"/"+n.Name, n.Namespace, n.Sync, n.Health, n.Message, strings.Join(n.Images, ","))
	}
	s.out.Table(table, format)
}
