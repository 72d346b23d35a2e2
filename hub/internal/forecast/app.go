package forecast

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// tell plans an app, and returns nil for one that was not named and that the change leaves as it is.
// Its only error is errUnpinned.
func (s *scenario) tell(ctx context.Context, asIs *scenario, app *v1alpha1.FleetApplication, named bool) (*answer.AppPlan, error) {
	stored, err := s.Ledgers.Get(client.ObjectKeyFromObject(app))
	if err != nil {
		return &answer.AppPlan{Namespace: app.Namespace, Name: app.Name, Error: err.Error()}, nil //nolint:nilerr // it is this app's answer
	}
	p, err := s.plan(ctx, app, stored.Ledger)
	if err != nil || named {
		return p, err
	}
	if !p.Changes() && p.Error == "" {
		return nil, nil
	}
	// What the app would do anyway, as in a rollout under way, is not the change's doing.
	anyway, err := asIs.plan(ctx, app, stored.Ledger)
	if err != nil || alike(p, anyway) {
		return nil, err
	}
	// OCM may have written a decision in between.
	if again, err := s.plan(ctx, app, stored.Ledger); err != nil || alike(again, anyway) {
		return nil, err
	}
	return p, nil
}

func alike(a, b *answer.AppPlan) bool {
	return a.Error == b.Error && reflect.DeepEqual(a.Steps, b.Steps)
}

// plan puts every error but errUnpinned into its result.
func (s *scenario) plan(ctx context.Context, app *v1alpha1.FleetApplication, l *ledger.Ledger) (*answer.AppPlan, error) {
	plan, err := s.foresee(ctx, app, l)
	if errors.Is(err, errUnpinned) {
		return nil, err
	}
	if err != nil {
		plan.Error = err.Error()
	}
	plan.Namespace, plan.Name = app.Namespace, app.Name
	return &plan, nil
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
	forecast, err := s.sources.rehearse(ctx, in, s.now)
	if err != nil {
		return answer.AppPlan{}, err
	}
	return describe(ctx, app, members, forecast, s.cluster), nil
}
