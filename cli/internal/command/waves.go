package command

import (
	"fmt"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

const barWidth = 20

// waveLines draws a bar for each wave. The counts beside it say the same in words.
func waveLines(r *v1alpha1.RolloutStatus) (lines []string) {
	if r == nil {
		return nil
	}
	nameWidth, phaseWidth := 0, 0
	for _, w := range r.Waves {
		nameWidth, phaseWidth = max(nameWidth, len(w.Name)), max(phaseWidth, len(w.Phase))
	}
	for _, w := range r.Waves {
		parts := []output.Part{{Mark: '#', Count: w.Healthy}}
		counts, waiting := fmt.Sprintf("%d/%d healthy", w.Healthy, w.Clusters), w.Clusters-w.Healthy
		for _, state := range []struct {
			mark  rune
			count int32
			name  string
		}{{'=', w.Soaking, "soaking"}, {'>', w.Progressing, "progressing"}, {'x', w.Failed, "failed"}, {'?', w.Stale, "stale"}} {
			if state.count > 0 {
				parts = append(parts, output.Part{Mark: state.mark, Count: state.count})
				counts += fmt.Sprintf(", %d %s", state.count, state.name)
				waiting -= state.count
			}
		}
		bar := output.Bar(barWidth, append(parts, output.Part{Mark: '.', Count: waiting})...)
		lines = append(lines, fmt.Sprintf("  %-*s  [%s]  %-*s  %s", nameWidth, w.Name, bar, phaseWidth, w.Phase, counts))
	}
	return lines
}

// rolloutLines are the rollout's headline and its bars.
func rolloutLines(app *v1alpha1.FleetApplication) []string {
	r := app.Status.Rollout
	if r == nil {
		return nil
	}
	return append([]string{fmt.Sprintf("Rollout:    %s: %s", view.DescribeRevision(app, r.Revision), r.Phase)}, waveLines(r)...)
}

// rolloutSteps says which verb the rollout waits for.
func (s *session) rolloutSteps(app view.App) (lines []string) {
	if app.DeletionTimestamp != nil {
		return nil
	}
	if view.IsPaused(app.FleetApplication) {
		lines = append(lines, "The app is paused. Go on with: "+s.suggestFor("resume", app.FleetApplication))
	}
	switch r := app.Status.Rollout; {
	case r == nil || !app.Observed():
	case app.Rejected:
		lines = append(lines, "Push a fix, or try it again with: "+s.suggestFor("retry", app.FleetApplication))
	case r.Gate == "" || app.Annotations[v1alpha1.AnnotationPromote] == r.Gate:
	case r.Phase == v1alpha1.PhaseAwaitingApproval:
		lines = append(lines, "Approve the wave with: "+s.suggestFor("promote", app.FleetApplication))
	}
	return lines
}
