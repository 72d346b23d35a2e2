// Package drift asks an app's clusters why they are OutOfSync, groups what they say, and writes the fix.
package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/answer"
)

// atOnce leaves most of a namespace's inspections to its other users.
const atOnce = 16

// DefaultLimit is the usual value of Options.Limit.
const DefaultLimit = 200

// Options choose the clusters to ask.
type Options struct {
	// Clusters are asked whatever their state. The default is those on which the app is neither healthy nor stale.
	Clusters []string
	// Limit bounds the default.
	Limit int
}

// Report is an app's drift across its clusters.
type Report struct {
	// Answered counts the clusters that said how they stand, and Drifting those of them that differ from Git.
	Answered int32 `json:"answered"`
	Drifting int32 `json:"drifting"`
	// Healthy counts the clusters that were not asked since the app is Synced there.
	Healthy int32 `json:"healthy"`
	// Groups has the most widespread first.
	Groups []Group `json:"groups"`
	Fix    Fix     `json:"fix,omitzero"`
	// Gaps are what is not known.
	Gaps []Gap `json:"gaps,omitempty"`
}

// Group is a finding that clusters share. Its values are those of the first.
type Group struct {
	answer.DriftFinding
	Advice   string   `json:"advice"`
	Clusters []string `json:"clusters"`
}

// Gap is why some clusters gave no answer, or only part of one.
type Gap struct {
	Message  string   `json:"message"`
	Clusters []string `json:"clusters"`
}

// reply is what became of one cluster.
type reply struct {
	cluster string
	drift   answer.Drift
	err     error
}

var errStale = errors.New("stale, so not asked")

// Find reports an app's drift. It needs rights in the app's namespace only.
func Find(ctx context.Context, c *hub.Client, app *v1alpha1.FleetApplication, options Options) (Report, error) {
	var replies []reply
	var healthy int32
	for _, name := range slices.Compact(slices.Sorted(slices.Values(options.Clusters))) {
		replies = append(replies, reply{cluster: name})
	}
	if len(replies) == 0 {
		var fleet answer.Clusters
		if err := c.Ask(ctx, app.Namespace, v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionClusters, Application: app.Name}, &fleet); err != nil {
			return Report{}, err
		}
		replies, healthy = choose(fleet.Clusters, options.Limit)
	}

	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i := range replies {
		if r := &replies[i]; r.err == nil {
			asking.Go(func() error {
				r.err = c.Ask(ctx, app.Namespace, v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionDrift, Application: app.Name, Cluster: r.cluster}, &r.drift)
				return ctx.Err()
			})
		}
	}
	if err := asking.Wait(); err != nil {
		return Report{}, err
	}
	report := summarize(replies)
	report.Healthy = healthy
	var err error
	report.Fix, err = fix(app.Spec.Template.Spec.Raw, report.Groups)
	if report.Fix.Application != nil {
		report.Fix.Warnings = append(report.Fix.Warnings, overridden(app.Spec.Overrides)...)
	}
	return report, err
}

// choose leaves an error with each cluster that may have drifted and is not to be asked.
func choose(clusters []answer.Cluster, limit int) (replies []reply, healthy int32) {
	left := limit
	for _, c := range clusters {
		switch {
		case c.State == v1alpha1.AppHealthy:
			healthy++
		case c.State == v1alpha1.AppSkipped || c.State == v1alpha1.AppRemoving || c.State == v1alpha1.AppRemoved:
		case c.State == v1alpha1.AppStale:
			replies = append(replies, reply{cluster: c.Name, err: errStale})
		case left == 0:
			replies = append(replies, reply{cluster: c.Name, err: fmt.Errorf("not asked, since --limit is %d", limit)})
		default:
			left--
			replies = append(replies, reply{cluster: c.Name})
		}
	}
	return replies, healthy
}

func summarize(replies []reply) Report {
	// Values are no part of it: an autoscaler gives each cluster another count.
	type identity struct {
		resource              answer.Resource
		field, manager, order string
		cause                 answer.DriftCause
		rule                  answer.DriftRule
	}
	report := Report{Groups: []Group{}}
	groups := map[identity]int{}
	for _, r := range replies {
		if r.err != nil {
			report.addGap(r.err.Error(), r.cluster)
			continue
		}
		report.Answered++
		if len(r.drift.Findings) > 0 {
			report.Drifting++
		}
		if r.drift.Note != "" {
			report.addGap(r.drift.Note, r.cluster)
		}
		for _, f := range r.drift.Findings {
			id := identity{f.Resource, f.Field, f.Manager, fmt.Sprint(f.Order), f.Cause, f.Rule}
			if _, seen := groups[id]; !seen {
				groups[id] = len(report.Groups)
				report.Groups = append(report.Groups, Group{DriftFinding: f, Advice: advise(f)})
			}
			group := &report.Groups[groups[id]]
			group.Clusters = append(group.Clusters, r.cluster)
		}
	}
	slices.SortStableFunc(report.Groups, func(a, b Group) int { return cmp.Compare(len(b.Clusters), len(a.Clusters)) })
	return report
}

func (r *Report) addGap(message, cluster string) {
	gap := entry(&r.Gaps, Gap{Message: message}, func(g Gap) bool { return g.Message == message })
	gap.Clusters = append(gap.Clusters, cluster)
}

// entry returns the first item that matches, having appended fresh if none did.
func entry[T any](list *[]T, fresh T, matches func(T) bool) *T {
	i := slices.IndexFunc(*list, matches)
	if i < 0 {
		i, *list = len(*list), append(*list, fresh)
	}
	return &(*list)[i]
}
