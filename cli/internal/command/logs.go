package command

import (
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

func (s *session) logs() *cobra.Command {
	var want v1alpha1.LogSelection
	var since time.Duration
	cmd := inquiry[answer.Logs]{
		spec: v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionLogs, Logs: &want},
		prepare: func() error {
			if want.Lines < 1 || want.Lines > 5000 {
				return errors.New("--tail must be from 1 to 5000")
			}
			want.SinceSeconds = int32(min(math.Ceil(since.Seconds()), math.MaxInt32))
			return nil
		},
		print: s.printLogs,
		notes: func(logs answer.Logs) answer.Notes { return logs.Notes },
	}.command(s, &cobra.Command{
		Use:     "logs APP CLUSTER",
		Short:   "Show the last lines that an app's containers wrote on a cluster",
		Example: s.examples("logs orders store-1742 -n shop -c web --since 10m"),
	})
	cmd.Flags().StringVar(&want.Pod, "pod", "", "Read only this Pod")
	cmd.Flags().StringVarP(&want.Container, "container", "c", "", "Read only containers of this name")
	cmd.Flags().Int32Var(&want.Lines, "tail", 100, "How many of each container's last lines to read")
	cmd.Flags().Var((*span)(&since), "since", "Leave out lines that are older than this")
	cmd.Flags().BoolVarP(&want.Previous, "previous", "p", false, "Read what each container wrote before its last restart")
	return cmd
}

func (s *session) printLogs(logs answer.Logs, _ output.Format) {
	for _, log := range logs.Containers {
		prefix := ""
		if len(logs.Containers) > 1 {
			prefix = "[" + log.Pod + "/" + log.Container + "] "
		}
		for _, line := range log.Lines {
			s.out.Linef("%s%s", prefix, line)
		}
	}
}
