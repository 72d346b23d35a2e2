package addon

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/canary"
	"towline.io/towline/hub/internal/fleet"
)

// upgradePace is how long to gather clusters' changes before a look at the canaries.
const upgradePace = 500 * time.Millisecond

// upgrader records each enrollment's upgrade. Manifests are rendered from that record alone.
type upgrader struct {
	client client.Client
	live   client.Reader
	opts   Options
	clock  clock.PassiveClock
}

func setupUpgrader(mgr ctrl.Manager, opts Options) error {
	wake := func(cluster client.Object, q queue) {
		if name := opts.Fleet.Cluster(cluster.GetName()).Enrollment(); name != "" {
			q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: opts.Namespace, Name: name}}, upgradePace)
		}
	}
	// A cluster that leaves changes the enrollment's status, which wakes the controller too.
	clusters := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { wake(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { wake(e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { wake(e.Object, q) },
	}
	return ctrl.NewControllerManagedBy(mgr).Named("agent-upgrade").
		For(&v1alpha1.FleetEnrollment{}).
		Watches(&v1alpha1.FleetCluster{}, clusters).
		Watches(&clusterv1.ManagedCluster{}, clusters).
		Complete(&upgrader{client: mgr.GetClient(), live: mgr.GetAPIReader(), opts: opts, clock: clock.RealClock{}})
}

func (r *upgrader) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if req.Namespace != r.opts.Namespace {
		return ctrl.Result{}, nil
	}
	var enrollment v1alpha1.FleetEnrollment
	if err := r.client.Get(ctx, req.NamespacedName, &enrollment); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	current, ok := upgradeOf(&enrollment, r.opts.Image)
	var members []fleet.Cluster
	if !ok || current.Stable != r.opts.Image {
		members = r.opts.Fleet.Members(enrollment.Name)
	}
	if !ok {
		var err error
		if current, err = r.startOver(ctx, &enrollment, members); err != nil {
			return ctrl.Result{}, err
		}
	}
	next := current.next(r.opts.Image, enrollment.Spec.AgentUpgrade, members, r.clock.Now().UTC())
	next.UID = enrollment.UID
	err := canary.Record{
		Annotation: annotationUpgrade, State: next.upgrade,
		Condition: v1alpha1.ConditionAgentUpToDate, Done: next.Target == "", Cause: next.cause,
	}.Write(ctx, r.client, &enrollment)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{}, nil // the change that was missed is on its way
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("record the agent's upgrade: %w", err)
	}
	return ctrl.Result{RequeueAfter: next.recheckIn}, nil
}

// startOver is for an enrollment whose record is missing or from a backup.
func (r *upgrader) startOver(ctx context.Context, enrollment *v1alpha1.FleetEnrollment, members []fleet.Cluster) (upgrade, error) {
	if u, ok := salvage(enrollment, r.opts.Image); ok {
		return u, nil
	}
	given, err := givenImages(ctx, r.live, members)
	if err != nil {
		return upgrade{}, err
	}
	elsewhere, err := r.stableImages(ctx)
	return firstUpgrade(r.opts.Image, given, elsewhere), err
}

func (r *upgrader) stableImages(ctx context.Context) (images []string, err error) {
	var list v1alpha1.FleetEnrollmentList
	if err := r.client.List(ctx, &list, client.InNamespace(r.opts.Namespace)); err != nil {
		return nil, fmt.Errorf("list FleetEnrollments: %w", err)
	}
	for i := range list.Items {
		if u, ok := salvage(&list.Items[i], r.opts.Image); ok {
			images = append(images, u.Stable)
		}
	}
	return images, nil
}
