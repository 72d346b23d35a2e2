package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"

	"towline.io/towline/cli/internal/check"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

type checker struct {
	*session
	files   []string
	release string
	strict  bool
	format  output.Format
}

func (s *session) check() *cobra.Command {
	c := &checker{session: s}
	cmd := &cobra.Command{
		Use:   "check [-f FILE... | --gitops-upgrade RELEASE]",
		Short: "Look for faults on the hub, in files, or ahead of an upgrade",
		Long: `Look for faults, and change nothing. With no flag it checks the hub, as its administrator.
With -f it lints files, and needs no hub.

Exit codes: 0 if it finds no error, 1 if it finds one, 2 if it could not look at everything.`,
		Example: s.examples("check", "check -f apps/*.yaml", "check --gitops-upgrade 1.21"),
		RunE: func(cmd *cobra.Command, args []string) error {
			upgrade := cmd.Flags().Changed("gitops-upgrade")
			switch {
			case len(args) > 0 && len(c.files) == 0:
				return usageError(cmd, errors.New("put -f before the files"))
			case upgrade && len(c.files) > 0:
				return usageError(cmd, errors.New("give -f or --gitops-upgrade, not both"))
			}
			c.files = append(c.files, args...) // as a shell expands -f *.yaml
			report, err := c.look(cmd.Context(), upgrade)
			if err != nil {
				return err
			}
			return c.conclude(report)
		},
	}
	filesFlag(cmd, &c.files)
	cmd.Flags().StringVar(&c.release, "gitops-upgrade", "", "Scan the hub and every cluster for what this `release` of OpenShift GitOps would break")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "Exit 1 for a warning too")
	outputFlag(cmd, &c.format)
	return exitsLikeDiff(cmd)
}

func (c *checker) look(ctx context.Context, upgrade bool) (*check.Report, error) {
	if len(c.files) > 0 {
		return check.Files(c.files, c.streams.In)
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	if upgrade {
		return check.Upgrade(ctx, c.hub, c.release)
	}
	config, err := c.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	apis, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return check.Hub(ctx, c.hub, apis)
}

func (c *checker) conclude(report *check.Report) error {
	const shown = 8
	faults, warnings, unknown := report.Count(answer.SeverityError), report.Count(answer.SeverityWarning), report.Count(answer.SeverityUnknown)
	if c.format.Structured() {
		if err := c.out.Object(report, c.format); err != nil {
			return err
		}
	} else {
		for _, f := range report.Findings {
			place := output.Abridge(f.Clusters, shown, c.format)
			if f.Line > 0 {
				place = fmt.Sprintf("%s:%d", f.File, f.Line)
			} else if place == "" {
				place = cmp.Or(f.File, "hub")
			}
			parts := slices.DeleteFunc([]string{place, string(f.Severity), f.Object, f.Field, f.Message}, func(part string) bool { return part == "" })
			c.out.Linef("%s [%s]", strings.Join(parts, ": "), f.Rule)
		}
		c.out.Linef("%s, %s. Checked: %s", output.Count(faults, "error"), output.Count(warnings, "warning"), cmp.Or(output.Abridge(report.Checked, shown, c.format), "nothing"))
	}
	switch {
	case faults > 0 || c.strict && warnings > 0:
		return errFound
	case unknown > 0:
		return errors.New("not everything could be checked; see what is marked unknown")
	}
	return nil
}
