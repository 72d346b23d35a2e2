package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

// namesShown is how many of a step's clusters are named, unless the output is wide.
const namesShown = 5

var (
	marks = map[answer.Action]string{answer.ActionGain: "+", answer.ActionChange: "~", answer.ActionLose: "-", answer.ActionRefuse: "!", answer.ActionSkip: "."}
	waits = map[answer.Wait]string{answer.WaitOffline: " (offline: once back)", answer.WaitBlocked: " (blocked)", answer.WaitHeld: " (held)"}
)

// Print writes a section for each app that has a prediction.
func (r Result) Print(out *output.Printer, format output.Format) {
	for _, app := range r.Apps {
		if app.Error == "" {
			printApp(out, app, format)
		}
	}
}

// Summary counts each app on each cluster once.
func (r Result) Summary() string {
	if !r.Changes {
		return "No cluster would change."
	}
	count := map[answer.Action]int{}
	for _, app := range r.Apps {
		for _, step := range app.Steps {
			count[step.Action] += len(step.Clusters)
		}
	}
	text := fmt.Sprintf("Plan: %d to gain, %d to change, %d to lose", count[answer.ActionGain], count[answer.ActionChange], count[answer.ActionLose])
	if refused := count[answer.ActionRefuse]; refused > 0 {
		text += fmt.Sprintf(", %d refused", refused)
	}
	return text + "."
}

func printApp(out *output.Printer, app answer.AppPlan, format output.Format) {
	out.Linef("%s/%s", app.Namespace, app.Name)
	if len(app.Steps) == 0 {
		out.Linef("  no change")
	}
	waved := len(app.Steps) > 0 && app.Steps[0].Wave != ""
	for i, step := range app.Steps {
		if waved && (i == 0 || step.Wave != app.Steps[i-1].Wave) {
			out.Linef("  %s", heading(step.Wave, app.Waves))
		}
		printStep(out, step, format)
	}
	loses := func(wait answer.Wait) bool {
		return slices.ContainsFunc(app.Steps, func(s answer.Step) bool { return s.Action == answer.ActionLose && s.Wait == wait })
	}
	if loses(answer.WaitOffline) {
		out.Linef("  removal: a cluster that OCM cannot reach is counted against the budget once it is back, and may be held then")
	}
	switch r := app.Removal; {
	case r == nil || r.Reason == "" && !loses(""):
	case r.Reason != "":
		out.Linef("  removal held (%s): %s", r.Reason, r.Message)
	case r.Policy == v1alpha1.RemovalOrphan:
		out.Linef("  removal: within the budget, after a grace of %s; the workloads keep running", r.Grace.Duration)
	default:
		out.Linef("  removal: within the budget, after a grace of %s; the workloads are deleted", r.Grace.Duration)
	}
	if app.Blocked != "" {
		out.Linef("  blocked: %s", app.Blocked)
	}
	for _, warning := range app.Warnings {
		out.Linef("  warning: %s", warning)
	}
	out.Linef("")
}

// heading names a wave with what delays it.
func heading(name string, waves []v1alpha1.Wave) string {
	if name == "" {
		return "in no wave"
	}
	text := "wave " + name
	i := slices.IndexFunc(waves, func(w v1alpha1.Wave) bool { return w.Name == name })
	if i < 0 {
		return text
	}
	w := waves[i]
	if w.Approval == v1alpha1.ApprovalManual {
		text += ", after approval"
	}
	if len(w.Windows) > 0 {
		text += ", in its window"
	}
	if w.MaxConcurrent != nil {
		text += fmt.Sprintf(", %s at a time", w.MaxConcurrent)
	}
	if w.Soak != nil {
		text += fmt.Sprintf(", soaks for %s", w.Soak.Duration)
	}
	return text
}

func printStep(out *output.Printer, step answer.Step, format output.Format) {
	out.Linef("    %s %s on %s%s: %s", marks[step.Action], strings.ToLower(string(step.Action)),
		output.Count(len(step.Clusters), "cluster"), waits[step.Wait], output.Abridge(step.Clusters, namesShown, format))
	for _, field := range step.Fields {
		switch {
		case field.From == "" && field.To == "":
			out.Linef("        %s", field.Path)
		case step.Action == answer.ActionGain:
			out.Linef("        %s: %s", field.Path, field.To)
		default:
			out.Linef("        %s: %s -> %s", field.Path, cmp.Or(field.From, "(none)"), cmp.Or(field.To, "(none)"))
		}
	}
	if step.Layer != "" {
		out.Linef("        layer %s: %s", step.Layer, step.Message)
	} else if step.Message != "" {
		out.Linef("        %s", step.Message)
	}
}
