package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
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

// trialOf is empty if the record is damaged or another enrollment's. Every cluster then keeps what it has until canaries
// have passed the spec. One from a backup counts, so that its old sequences tell the agents not to go back.
func trialOf(enrollment *v1alpha1.FleetEnrollment) (t trial) {
	if json.Unmarshal([]byte(enrollment.Annotations[v1alpha1.AnnotationSettingsTrial]), &t) != nil || t.Enrollment != enrollment.Name {
		return trial{}
	}
	return t
}

// controller records each enrollment's trial while the replica leads. Settings are sent from that record alone.
type controller struct {
	client client.Client
	fleet  *fleet.View
	clock  clock.PassiveClock
	// size is the number of clusters in the last pass.
	size atomic.Int64
}

func setupController(mgr ctrl.Manager, o Options) error {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	r := &controller{client: mgr.GetClient(), fleet: o.Fleet, clock: clock.RealClock{}}
	wake := func(cluster client.Object, q queue) {
		if name := o.Fleet.Cluster(cluster.GetName()).Enrollment(); name != "" {
			q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: o.Namespace, Name: name}}, fleet.Pace(int(r.size.Load())))
		}
	}
	// A cluster that joins or leaves changes the enrollment's status, which wakes the controller too.
	clusters := handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { wake(e.ObjectNew, q) }}
	return ctrl.NewControllerManagedBy(mgr).Named("argocd-settings").
		For(&v1alpha1.FleetEnrollment{}).
		Watches(&v1alpha1.FleetCluster{}, clusters).
		Watches(&clusterv1.ManagedCluster{}, clusters).
		Complete(r)
}

func (r *controller) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var enrollment v1alpha1.FleetEnrollment
	if err := r.client.Get(ctx, req.NamespacedName, &enrollment); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var next step
	if enrollment.KeepsSettings() {
		members := r.fleet.Members(enrollment.Name)
		r.size.Store(int64(len(members)))
		next = trialOf(&enrollment).next(enrollment.Spec.ArgoCD, members, r.clock.Now().UTC())
	}
	next.Enrollment = enrollment.Name
	err := canary.Record{
		Annotation: v1alpha1.AnnotationSettingsTrial, State: next.trial,
		Condition: v1alpha1.ConditionSettingsUpToDate, Done: next.cause.Reason == reasonRolledOut, Cause: next.cause,
	}.Write(ctx, r.client, &enrollment)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{}, nil // the change that was missed is on its way
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("record the trial of Argo CD's settings: %w", err)
	}
	return ctrl.Result{RequeueAfter: next.recheckIn}, nil
}
