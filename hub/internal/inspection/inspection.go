// Package inspection answers FleetInspections: from what the hub knows, or by asking a cluster's agent.
//
// Every replica runs it. The one that holds a cluster's stream puts questions to that cluster. The leader answers the
// rest, gives every refusal, and deletes what is old.
package inspection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
)

const (
	// lifetime is how long an inspection is kept for a client that did not delete it.
	lifetime = 2 * time.Minute
	// refusalLifetime is that of one with no answer, of which a namespace may have any number.
	refusalLifetime = answer.Timeout + 10*time.Second
	// recheck is how often an open question is looked at, since its cluster may go stale or move to another replica.
	recheck = 500 * time.Millisecond
)

// Answerer answers a question on the leader. Whoever asked may know only what belongs to the inspection's namespace,
// and is shown the error.
type Answerer func(context.Context, *v1alpha1.FleetInspection) (any, error)

// Options are what inspections share with the rest of the hub.
type Options struct {
	// Namespace is Towline's own.
	Namespace string
	// Replica names this process in its claims.
	Replica string
	Fleet   *fleet.View
	Ledgers *ledger.Store
	Spokes  *Spokes
	// Answerers has the hub's own questions. Any other goes to the cluster's agent.
	Answerers map[v1alpha1.Question]Answerer
}

type reconciler struct {
	Options
	client   client.Client
	clock    clock.PassiveClock
	elected  <-chan struct{}
	thinking *slots

	// known belongs to the controller's one worker, and mu guards each stop.
	known map[types.NamespacedName]*progress
	mu    sync.Mutex
}

// progress is timed from when this replica first saw the inspection, so that no two clocks are compared.
type progress struct {
	uid  types.UID
	seen time.Time
	// stop is set while this replica works on the question, and stays once it has written the outcome.
	stop context.CancelFunc
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error { return setup(mgr, o, clock.RealClock{}) }

func setup(mgr manager.Manager, o Options, clk clock.PassiveClock) error {
	r := &reconciler{
		Options: o, client: mgr.GetClient(), clock: clk, elected: mgr.Elected(),
		thinking: newSlots(), known: map[types.NamespacedName]*progress{},
	}
	r.Answerers = map[v1alpha1.Question]Answerer{v1alpha1.QuestionClusters: r.clusters}
	maps.Copy(r.Answerers, o.Answerers)
	return builder.ControllerManagedBy(mgr).Named("inspection").For(&v1alpha1.FleetInspection{}).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).Complete(r)
}

// Trim keeps out of the cache what is large and is not read there.
func Trim(object any) (any, error) {
	if in, ok := object.(*v1alpha1.FleetInspection); ok {
		in.ManagedFields, in.Annotations, in.Status.Answer = nil, nil, nil
		if in.Status.Outcome != "" {
			in.Spec.Proposal = ""
		}
	}
	return object, nil
}

// Reconcile never waits for an answer, so a slow cluster holds up no other question.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	in := &v1alpha1.FleetInspection{}
	if err := r.client.Get(ctx, req.NamespacedName, in); err != nil {
		r.forget(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := r.track(in)
	age := r.clock.Since(p.seen)
	if in.Status.Outcome != "" {
		r.abandon(p)
		left := lifetime - age
		if in.Status.Outcome != v1alpha1.InspectionAnswered {
			left = refusalLifetime - age
		}
		if left > 0 || !r.leads() {
			return reconcile.Result{RequeueAfter: max(left, time.Second)}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, in, client.Preconditions{UID: &in.UID}))
	}

	work, err := r.route(ctx, in, age)
	if _, refused := errors.AsType[refusal](err); refused && r.leads() {
		err = r.write(ctx, in, nil, err)
	} else if refused {
		err = nil
	}
	if err != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	if work != nil {
		r.start(ctx, p, in, work)
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (r *reconciler) leads() bool {
	select {
	case <-r.elected:
		return true
	default:
		return false
	}
}

func (r *reconciler) track(in *v1alpha1.FleetInspection) *progress {
	key := client.ObjectKeyFromObject(in)
	if p := r.known[key]; p == nil || p.uid != in.UID {
		r.forget(key)
		r.known[key] = &progress{uid: in.UID, seen: r.clock.Now()}
	}
	return r.known[key]
}

func (r *reconciler) forget(key types.NamespacedName) {
	if p := r.known[key]; p != nil {
		r.abandon(p)
		delete(r.known, key)
	}
}

func (r *reconciler) abandon(p *progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
}

// start does the work, unless it is under way. Work that comes to no outcome is started again by a later pass.
func (r *reconciler) start(ctx context.Context, p *progress, in *v1alpha1.FleetInspection, do work) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.stop != nil {
		return
	}
	ctx, p.stop = context.WithCancel(ctx)
	go func() {
		encoded, err := do(ctx)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errLost) {
			if err = r.write(ctx, in, encoded, err); err == nil {
				return
			}
		}
		log.FromContext(ctx).V(1).Info("The question stays open", "reason", err)
		r.abandon(p)
	}()
}

// write holds to the version that was read, so the first outcome stands.
func (r *reconciler) write(ctx context.Context, in *v1alpha1.FleetInspection, encoded []byte, failure error) error {
	in.Status = v1alpha1.FleetInspectionStatus{Outcome: v1alpha1.InspectionAnswered, Answer: encoded}
	if failure != nil {
		in.Status = v1alpha1.FleetInspectionStatus{Outcome: v1alpha1.InspectionFailed, Message: wire.Clip(failure.Error(), answer.MaxMessageBytes)}
		if why, ok := errors.AsType[refusal](failure); ok {
			in.Status.Outcome = why.outcome
		}
	}
	if err := r.client.Status().Update(ctx, in); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the outcome: %w", err)
	}
	return nil
}
