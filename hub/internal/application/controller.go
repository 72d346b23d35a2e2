// Package application is the leader's controller for FleetApplications: it observes, asks the planner, and records.
package application

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// roomRecheck is how often an app that a full cluster has refused tries again.
const roomRecheck = time.Minute

type reconciler struct {
	Options
	client     client.Client
	live       client.Reader
	membership *membership.Reader
	clock      clock.PassiveClock
	events     events.EventRecorder
	// unserved has the apps that select a cluster which their ledger does not name.
	unserved sync.Map
	schedule schedule
}

// Reconcile makes one pass over one app.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// A plan made before the rules are known could withhold a rollback, which is ordered only once.
	if err := errors.Join(r.Ledgers.WaitForSync(ctx), r.Tenancy.WaitForSync(ctx)); err != nil {
		return reconcile.Result{}, err
	}
	var app v1alpha1.FleetApplication
	if err := r.client.Get(ctx, req.NamespacedName, &app); apierrors.IsNotFound(err) {
		// A ledger that is left stays in force: its app may be about to be restored.
		r.membership.Forget(req.NamespacedName)
		r.unserved.Delete(req.NamespacedName)
		r.schedule.forget(req.NamespacedName)
		if r.Plans != nil {
			r.Plans.Forget(req.NamespacedName)
		}
		if r.Pins != nil {
			r.Pins.Forget(req.NamespacedName)
		}
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	retry := reconcile.Result{RequeueAfter: r.shortPace(req.NamespacedName), Priority: new(0)}
	if r.schedule.outdated(req.NamespacedName, app.ResourceVersion) {
		return retry, nil // against an older status, a needed write could look needless
	}

	r.schedule.passing(req.NamespacedName, r.clock.Now())
	result, err := r.pass(ctx, &app)
	r.schedule.passing(req.NamespacedName, r.clock.Now())
	result.Priority = new(0) // an edit's priority is for one pass
	if r.Ledgers.Room.Release(req.NamespacedName) && err == nil {
		result.RequeueAfter = min(cmp.Or(result.RequeueAfter, roomRecheck), roomRecheck)
	}
	switch {
	case errors.Is(err, ledger.ErrUnreadable):
		err = r.report(ctx, &app, rollout.Stalled(&app, condition.Cause{Reason: rollout.ReasonLedgerUnreadable, Message: err.Error()}))
	case errors.Is(err, ledger.ErrTooLarge):
		err = r.report(ctx, &app, rollout.Stalled(&app, condition.Cause{Reason: rollout.ReasonLedgerTooLarge, Message: err.Error()}))
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return retry, nil // the cache is behind
	}
	return result, err
}

func (r *reconciler) pass(ctx context.Context, app *v1alpha1.FleetApplication) (reconcile.Result, error) {
	if proceed, err := r.admit(ctx, app); !proceed || err != nil {
		return reconcile.Result{}, err
	}
	key := client.ObjectKeyFromObject(app)
	stored, err := r.Ledgers.Get(key)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.unserved.Store(key, nil) // before observing, so that no change falls in between
	in, fault, err := r.observe(ctx, app, stored.Ledger)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("observe the fleet: %w", err) // never plan from a partial read
	}
	plan := r.plan(&in)
	if app.DeletionTimestamp != nil && len(plan.Ledger.Members) == 0 {
		return reconcile.Result{}, r.release(ctx, app, stored)
	}
	if stored.Ledger == nil && plan.Resolving() {
		if wait := r.schedule.holdNew(key, r.clock.Now()); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}
	if plan.Changed {
		if err := r.Ledgers.Save(ctx, stored, plan.Ledger); err != nil {
			return reconcile.Result{}, err
		}
		r.announce(ctx, app, plan)
		if app.Status.ObservedGeneration != app.Generation {
			r.schedule.edited(key, r.clock.Now()) // a rush lasts until its orders are out
		}
	} else {
		plan.Ledger = cmp.Or(stored.Ledger, plan.Ledger) // so that its copy is not kept
	}
	if r.Plans != nil {
		r.Plans.Planned(app, plan)
	}
	if !slices.ContainsFunc(in.Selected, func(c fleet.Cluster) bool { return plan.Ledger.Members[c.Name] == nil }) {
		r.unserved.Delete(key)
	}
	if leave := in.Removal.Leave; len(leave) > 0 {
		log.FromContext(ctx).Info("Ordered a removal", "clusters", len(leave), "first", leave[0], "sequence", plan.Ledger.Sequence)
	}
	// Only a status that shows itself to be out of date is ever held.
	status := rollout.Status(in, plan, fault)
	if app.Status.ObservedGeneration != app.Generation && !pressing(app.Status, status) {
		if wait := r.schedule.holdStatus(key, r.clock.Now()); wait > 0 {
			return reconcile.Result{RequeueAfter: min(wait, cmp.Or(plan.RecheckIn, wait))}, nil
		}
	}
	return reconcile.Result{RequeueAfter: plan.RecheckIn}, r.report(ctx, app, status)
}

func (r *reconciler) plan(in *rollout.Input) rollout.Plan {
	if r.Pins != nil {
		var done func()
		in.Resolve, done = r.Pins.Begin(in.App)
		defer done()
	}
	in.Permit = func(cluster string, apply *towlinev1.Apply) v1alpha1.Outcome {
		if refusal := r.Tenancy.Permit(in.App.Namespace, cluster, apply); refusal.State != "" || in.Ledger != nil && in.Ledger.Members[cluster] != nil {
			return refusal
		}
		return r.Ledgers.Room.Reserve(client.ObjectKeyFromObject(in.App), cluster)
	}
	return rollout.Next(*in, r.clock.Now())
}

func (r *reconciler) observe(ctx context.Context, app *v1alpha1.FleetApplication, l *ledger.Ledger) (rollout.Input, condition.Cause, error) {
	query := membership.QueryOf(app)
	if l != nil {
		query.Members, query.Record = l.Staying(), l.Removals
	}
	settled, err := r.membership.Settle(ctx, query, r.clock.Now())
	if err != nil {
		return rollout.Input{}, condition.Cause{}, err
	}
	in := rollout.Input{App: app, Ledger: l, Selected: settled.Selected, Removal: settled.Removal}
	if l != nil {
		in.Others = rollout.Others(l, settled, r.Fleet.Cluster)
	}
	return in, settled.Fault, nil
}

func (r *reconciler) report(ctx context.Context, app *v1alpha1.FleetApplication, status v1alpha1.FleetApplicationStatus) error {
	key := client.ObjectKeyFromObject(app)
	if !equality.Semantic.DeepEqual(app.Status, status) {
		app.Status = status
		if err := r.client.Status().Update(ctx, app); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("write status: %w", err)
		}
		r.schedule.wrote(key, app.ResourceVersion)
	}
	r.schedule.answered(key)
	return nil
}
