package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
)

// maxSteps is how many are listed before values and messages that differ by cluster stop making steps of their own.
const maxSteps = 50

var actionOrder = []answer.Action{answer.ActionGain, answer.ActionChange, answer.ActionLose, answer.ActionRefuse, answer.ActionSkip}

func describe(ctx context.Context, app *v1alpha1.FleetApplication, members membership.Forecast, f rollout.Forecast, cluster func(string) fleet.Cluster) answer.AppPlan {
	plan := answer.AppPlan{Blocked: f.Blocked}
	for _, warning := range []string{members.Fault.Message, f.Unresolved} {
		if warning != "" {
			plan.Warnings = append(plan.Warnings, warning)
		}
	}
	steps, compared := map[string]answer.Step{}, map[[2]string][]answer.FieldChange{}
	for name, fate := range f.Fates {
		if err := ctx.Err(); err != nil {
			return answer.AppPlan{Error: err.Error()}
		}
		steps[name] = stepOf(fate, compared)
	}
	for _, name := range members.Absent {
		step := answer.Step{Action: answer.ActionLose}
		switch c := cluster(name); {
		case c.Retired():
			continue
		case members.Held != nil:
			step.Wait = answer.WaitHeld
		case !c.Fresh:
			step.Wait = answer.WaitOffline
		}
		steps[name] = step
	}
	for _, name := range members.Lingering {
		steps[name] = answer.Step{Action: answer.ActionLose, Wait: answer.WaitOffline}
	}
	if len(members.Absent)+len(members.Lingering) > 0 {
		plan.Removal = &answer.RemovalPlan{
			Policy: cmp.Or(app.Spec.Removal.Policy, v1alpha1.RemovalDelete), Grace: metav1.Duration{Duration: members.Grace},
			Reason: members.HeldCause.Reason, Message: members.HeldCause.Message,
		}
	}

	if plan.Steps = group(steps, false); len(plan.Steps) > maxSteps {
		plan.Steps = group(steps, true)
	}
	waves := cmp.Or(app.Spec.Rollout, &v1alpha1.Rollout{}).Waves
	slices.SortStableFunc(plan.Steps, func(a, b answer.Step) int {
		return cmp.Or(place(a, waves)-place(b, waves), slices.Index(actionOrder, a.Action)-slices.Index(actionOrder, b.Action))
	})
	plan.Waves = slices.DeleteFunc(slices.Clone(waves), func(w v1alpha1.Wave) bool {
		return !slices.ContainsFunc(plan.Steps, func(s answer.Step) bool { return s.Wave == w.Name })
	})
	return plan
}

// place orders steps: those of the spec's waves, of the wave that the hub adds, and then of none.
func place(step answer.Step, waves []v1alpha1.Wave) int {
	if i := slices.IndexFunc(waves, func(w v1alpha1.Wave) bool { return w.Name == step.Wave }); i >= 0 {
		return i
	} else if step.Wave != "" {
		return len(waves)
	}
	return len(waves) + 1
}

func stepOf(fate rollout.Fate, compared map[[2]string][]answer.FieldChange) answer.Step {
	switch o := fate.Refusal; o.State {
	case "":
	case v1alpha1.AppSkipped:
		return answer.Step{Action: answer.ActionSkip, Message: wire.Clip(o.Message, wire.MaxTextBytes)}
	default:
		return answer.Step{Action: answer.ActionRefuse, Layer: o.Layer, Message: wire.Clip(o.Message, wire.MaxTextBytes)}
	}
	step := answer.Step{Action: answer.ActionChange, Wave: fate.Wave}
	if fate.Before == "" {
		step.Action = answer.ActionGain
	}
	if !fate.Fresh {
		step.Wait = answer.WaitOffline
	} else if !fate.Ordered {
		step.Wait = answer.WaitBlocked
	}
	pair := [2]string{fate.Before, fate.After}
	if _, ok := compared[pair]; !ok {
		compared[pair] = compare(fate.Render())
	}
	step.Fields = compared[pair]
	return step
}

// group makes one step of those that are alike. If coarse, a step has the first cluster's message, and no values.
func group(byCluster map[string]answer.Step, coarse bool) []answer.Step {
	var steps []answer.Step
	index := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		step := byCluster[name]
		message := step.Message
		if coarse {
			message, step.Fields = "", slices.Clone(step.Fields)
			for i, field := range step.Fields {
				step.Fields[i] = answer.FieldChange{Path: field.Path}
			}
		}
		key := fmt.Sprintf("%q%q%q%q%q%q", step.Action, step.Wave, step.Wait, step.Layer, message, step.Fields)
		i, ok := index[key]
		if !ok {
			i, steps = len(steps), append(steps, step)
			index[key] = i
		}
		steps[i].Clusters = append(steps[i].Clusters, name)
	}
	return steps
}
