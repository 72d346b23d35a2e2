package command

import (
	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

func (s *session) events() *cobra.Command {
	return inquiry[answer.Events]{
		spec:  v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionEvents},
		print: s.printEvents,
		notes: func(events answer.Events) answer.Notes { return events.Notes },
	}.command(s, &cobra.Command{
		Use:     "events APP CLUSTER",
		Short:   "Show the Events about an app's objects on a cluster, oldest first",
		Example: s.examples("events orders store-1742 -n shop"),
	})
}

func (s *session) printEvents(events answer.Events, format output.Format) {
	if len(events.Events) == 0 {
		s.log.Linef("No Events were found.")
		return
	}
	table := output.Table{Columns: []string{"AGE", "TYPE", "REASON", "OBJECT", "MESSAGE"}, Wide: []string{"NAMESPACE", "COUNT"}}
	for _, e := range events.Events {
		table.Add(output.Age(e.LastSeen, s.hub.Now()), e.Type, e.Reason, e.Object.Kind+"/"+e.Object.Name, e.Message, e.Object.Namespace, e.Count)
	}
	s.out.Table(table, format)
}
