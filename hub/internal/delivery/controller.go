// Package delivery is the leader's controller for the Argo CD Applications on the hub that ask to be delivered.
//
// Each has a ledger, whose one member is its cluster, so orders, supplies and commands travel as a FleetApplication's do.
// All that the hub must remember is in that ledger: the ApplicationSet controller strips what others add to an Application.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/ledger"
)

// cacheRetry is how soon to look again when the cache is behind.
const cacheRetry = 200 * time.Millisecond

var errBehind = errors.New("the cache is behind")

type reconciler struct {
	Options
	client    client.Client
	live      client.Reader
	resource  dynamic.NamespaceableResourceInterface
	apps      toolscache.SharedIndexInformer
	agentMode *argocd.Cache[string]
	race      race
	clock     clock.PassiveClock
	events    events.EventRecorder
	// leading is closed once this process leads and has read all that a pass needs, which was at since.
	leading chan struct{}
	since   time.Time
}

// Reconcile makes one pass over an Application, or over the removals of those that share a keeper. A request holds the key of its ledger.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	select {
	case <-r.leading:
	case <-ctx.Done():
		return reconcile.Result{}, nil
	}
	pass := r.passApplication
	if kind, _ := ledger.Subject(req.NamespacedName); kind != v1alpha1.KindApplication {
		pass = r.passKeeper
	}
	stored, err := r.Ledgers.Get(req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err) // a change to the FleetRollout wakes it
	}
	wait, err := pass(ctx, req.NamespacedName, stored)
	if errors.Is(err, errBehind) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{RequeueAfter: cacheRetry}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

func (r *reconciler) passApplication(ctx context.Context, key types.NamespacedName, stored ledger.Stored) (time.Duration, error) {
	defer r.Ledgers.Room.Release(key)
	_, name := ledger.Subject(key)
	cached, _, _ := r.apps.GetStore().GetByKey(name.String()) // an informer's store never fails
	app, _ := cached.(*application)
	in, err := r.observe(ctx, key, app, stored)
	if err != nil {
		return 0, fmt.Errorf("observe: %w", err) // never plan from a partial read
	}
	p := next(in, r.clock.Now())
	if p.final {
		if err := r.confirm(ctx, name, app); err != nil {
			return 0, err
		}
	}

	// The ledger comes before a finalizer goes, but a request goes before the ledger forgets it, or it would run again.
	if p.settled != "" {
		if err := r.mark(ctx, app, p); err != nil {
			return 0, err
		}
		p.ledger.Origin.Asked, p.ledger.Origin.Ended = "", 0
		return p.recheckIn, r.record(ctx, stored, p.ledger, len(p.ledger.Members) > 0)
	}
	if err := r.record(ctx, stored, p.ledger, len(p.ledger.Members) > 0); err != nil {
		return 0, err
	}
	return p.recheckIn, r.mark(ctx, app, p)
}

func (r *reconciler) passKeeper(ctx context.Context, key types.NamespacedName, stored ledger.Stored) (time.Duration, error) {
	apps := r.Ledgers.Select(func(l *ledger.Ledger) bool { return l.App.Namespace == key.Namespace && keeperOf(l) == key })
	blank := &ledger.Ledger{App: key, Epoch: fingerprint(key, r.clock.Now().UnixNano())}
	l := cmp.Or(stored.Ledger, blank).Clone()
	wait := grant(l, apps, stored.Annotation(v1alpha1.AnnotationApproveRemoval), r.since, r.clock.Now())
	return wait, r.record(ctx, stored, l, len(apps) > 0 && !l.Equal(blank))
}

// confirm asks the API server itself, because a cache whose watch has broken looks just like a quiet one.
func (r *reconciler) confirm(ctx context.Context, name types.NamespacedName, cached *application) error {
	live, err := r.resource.Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch gone := apierrors.IsNotFound(err); {
	case err != nil && !gone:
		return fmt.Errorf("read the Application: %w", err)
	case cached == nil && (gone || live.GetLabels()[v1alpha1.LabelMirror] != ""),
		cached != nil && !gone && live.GetResourceVersion() == cached.ResourceVersion:
		return nil
	}
	return errBehind
}

// record stores a ledger if it has changed, or deletes it if it is not needed.
func (r *reconciler) record(ctx context.Context, stored ledger.Stored, l *ledger.Ledger, needed bool) error {
	switch {
	case !needed && stored.Ledger != nil:
		return r.Ledgers.Delete(ctx, stored)
	case !needed || stored.Ledger != nil && stored.Equal(l):
		return nil
	}
	if err := r.Ledgers.Save(ctx, stored, l); err != nil {
		return err
	}
	before := cmp.Or(stored.Ledger, &ledger.Ledger{})
	for cluster, a := range l.Members {
		if a.Leaving() && a.Sequence > before.Sequence {
			log.FromContext(ctx).Info("Ordered a removal", "cluster", cluster, "policy", a.Remove)
		}
	}
	if l.Held != nil && (before.Held == nil || before.Held.ID != l.Held.ID) {
		saved, _ := r.Ledgers.Get(l.App)
		object := &v1alpha1.FleetRollout{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: ledger.ObjectName(l.App), UID: saved.UID()}}
		note := fmt.Sprintf("%s; approve with: towline approve-removal %s --id %s", l.Held.Message, l.App, l.Held.ID)
		log.FromContext(ctx).Info(note, "reason", v1alpha1.ConditionRemovalHeld)
		r.events.Eventf(object, nil, corev1.EventTypeWarning, v1alpha1.ConditionRemovalHeld, "Removal/"+l.Held.ID, "%s", note)
	}
	return nil
}
