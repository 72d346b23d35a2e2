package forecast

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// maxSources bounds the look-ups of one question, since a cluster's own labels can name a branch.
const maxSources = 1024

// lookupPatience keeps one silent repository from using up the time of the whole question.
const lookupPatience = answer.Timeout / 4

func (s *scenario) plan(ctx context.Context, app *v1alpha1.FleetApplication, l *ledger.Ledger) answer.AppPlan {
	plan, err := s.foresee(ctx, app, l)
	if err != nil {
		plan.Error = err.Error()
	}
	plan.Namespace, plan.Name = app.Namespace, app.Name
	return plan
}

func (s *scenario) foresee(ctx context.Context, app *v1alpha1.FleetApplication, l *ledger.Ledger) (answer.AppPlan, error) {
	if app.DeletionTimestamp != nil {
		return answer.AppPlan{}, errors.New("the app is being deleted")
	}
	query := membership.QueryOf(app)
	if l != nil {
		query.Members, query.Record = l.Staying(), l.Removals
	}
	members, err := membership.Foresee(ctx, s.Client, query, membership.WhatIf{
		Placement: s.placements[query.Placement], Cluster: s.cluster, Relabelled: slices.Collect(maps.Keys(s.relabelled)),
	}, s.now)
	if err != nil {
		return answer.AppPlan{}, err
	}
	// In one order, each rehearsal asks for the same sources.
	slices.SortFunc(members.Selected, func(a, b fleet.Cluster) int { return strings.Compare(a.Name, b.Name) })
	in := rollout.Input{App: app, Ledger: l, Selected: members.Selected, Removal: members.Removal}
	if l != nil {
		in.Others = rollout.Others(l, members.Result, s.cluster)
	}
	in.Permit = func(cluster string, apply *towlinev1.Apply) v1alpha1.Outcome {
		if refusal := s.Tenancy.Permit(app.Namespace, cluster, apply); refusal.State != "" || l != nil && l.Members[cluster] != nil {
			return refusal
		}
		return s.Ledgers.Room.Check(cluster)
	}
	forecast, err := s.rehearse(ctx, in)
	if err != nil {
		return answer.AppPlan{}, err
	}
	return describe(ctx, app, members, forecast, s.cluster), nil
}

// rehearse runs the planner until it asks for no source that has not been looked up.
func (s *scenario) rehearse(ctx context.Context, in rollout.Input) (rollout.Forecast, error) {
	if s.Pins == nil {
		return rollout.Foresee(ctx, in, s.now)
	}
	for {
		missing := map[render.Source]struct{}{}
		in.Resolve = func(source render.Source) rollout.Resolution {
			found, ok := s.resolved[source]
			if !ok {
				missing[source], found.Pending = struct{}{}, true
			}
			return found
		}
		forecast, err := rollout.Foresee(ctx, in, s.now)
		if err != nil || len(missing) == 0 {
			return forecast, err
		}
		if len(s.resolved)+len(missing) > maxSources {
			return forecast, fmt.Errorf("the plan needs more than %d different branches, tags or ranges, which is the limit", maxSources)
		}
		patient, cancel := context.WithTimeout(ctx, lookupPatience)
		maps.Copy(s.resolved, s.Pins.Once(patient, in.App.Namespace, slices.Collect(maps.Keys(missing))))
		cancel()
	}
}
