package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"towline.io/towline/cli/internal/output"
)

// A flag that several commands have is defined here, so that it means the same in each.

func outputFlag(cmd *cobra.Command, format *output.Format) {
	cmd.Flags().VarP(format, "output", "o", "Print json, yaml or wide")
	completeOutput(cmd, "json", "yaml", "wide")
}

func filesFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "filename", "f", nil, "Read this YAML or JSON `file`, or standard input for -; may be repeated")
}

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "Do not ask first")
}

func dryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "Only say what would be done")
}

// clustersFlag leaves the names sorted and distinct. verb starts its help.
func (s *session) clustersFlag(cmd *cobra.Command, names *[]string, verb string) {
	cmd.Flags().Func("cluster", verb+" only the clusters of these `names`; repeat it, or use commas", func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			if name = strings.TrimSpace(name); name == "" { // an unset shell variable must not mean every cluster
				return errors.New("a name is empty; name a cluster, or leave the flag out")
			}
			*names = append(*names, name)
		}
		slices.Sort(*names)
		*names = slices.Compact(*names)
		return nil
	})
	s.completeClusterFlag(cmd)
}

func timeoutFlag(cmd *cobra.Command, timeout *time.Duration, usual time.Duration) {
	*timeout = usual
	cmd.Flags().Var((*span)(timeout), "timeout", "Wait at most this long; 0 means no limit")
}

// span is a flag's duration that cannot be negative.
type span time.Duration

func (*span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "" // which help takes for no default
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if d < 0 {
		return errors.New("it cannot be negative")
	}
	*s = span(d)
	return err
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
