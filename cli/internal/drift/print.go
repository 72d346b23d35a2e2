package drift

import (
	"cmp"

	"towline.io/towline/cli/internal/output"
)

const namesShown = 5

// Print writes a report for people. Wide output names every cluster.
func (r Report) Print(p *output.Printer, format output.Format) error {
	for _, g := range r.Groups {
		p.Linef("%s %s", g.Resource, g.Field)
		if g.Manager == "" {
			p.Linef("  cause:     %s", g.Cause)
		} else {
			p.Linef("  cause:     %s, written by %s", g.Cause, g.Manager)
		}
		p.Linef("  clusters:  %s", output.Abridge(g.Clusters, namesShown, format))
		if g.Git != "" || g.Live != "" {
			p.Linef("  values:    %s in Git, %s on %s", cmp.Or(g.Git, "absent"), cmp.Or(g.Live, "absent"), g.Clusters[0])
		}
		p.Linef("  %s", g.Advice)
		p.Linef("")
	}
	for _, warning := range r.Fix.Warnings {
		p.Linef("# Warning: %s.", warning)
	}
	if r.Fix.Application != nil {
		p.Linef("# Paste in the FleetApplication. These lists include what it already has.")
		if err := p.Object(r.Fix.Application, output.YAML); err != nil {
			return err
		}
		p.Linef("")
	}
	if r.Fix.Enrollment != nil {
		p.Linef("# Have an administrator add to the FleetEnrollment. It applies to every app.")
		if err := p.Object(r.Fix.Enrollment, output.YAML); err != nil {
			return err
		}
		p.Linef("")
	}
	for _, gap := range r.Gaps {
		p.Linef("%s: %s", output.Abridge(gap.Clusters, namesShown, format), gap.Message)
	}
	p.Linef("Drift on %d of the %s whose state is known.", r.Drifting, output.Count(r.Answered+r.Healthy, "cluster"))
	return nil
}
