package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

// annotationTrial holds a trial as JSON.
const annotationTrial = v1alpha1.AnnotationSettingsTrial

// trialOf is empty if the record is damaged or another enrollment's. Every cluster then keeps what it has until canaries
// have passed the spec. One from a backup counts, so that its old sequences tell the agents not to go back.
func trialOf(enrollment *v1alpha1.FleetEnrollment) (t trial) {
	if json.Unmarshal([]byte(enrollment.Annotations[annotationTrial]), &t) != nil || t.Enrollment != enrollment.Name {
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
	err := r.record(ctx, &enrollment, next)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{}, nil // the change that was missed is on its way
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("record the trial of Argo CD's settings: %w", err)
	}
	return ctrl.Result{RequeueAfter: next.recheckIn}, nil
}

// record fails with a conflict if the step was taken from an outdated enrollment.
func (r *controller) record(ctx context.Context, enrollment *v1alpha1.FleetEnrollment, s step) error {
	managed := s.cause.Reason != ""
	s.Enrollment = enrollment.Name
	text, err := json.Marshal(s.trial)
	if err != nil {
		return err
	}
	locked := func() client.Patch {
		return client.MergeFromWithOptions(enrollment.DeepCopy(), client.MergeFromWithOptimisticLock{})
	}
	patch, was := locked(), enrollment.Annotations[annotationTrial]
	if delete(enrollment.Annotations, annotationTrial); managed {
		metav1.SetMetaDataAnnotation(&enrollment.ObjectMeta, annotationTrial, string(text))
	}
	if enrollment.Annotations[annotationTrial] != was {
		if err := r.client.Patch(ctx, enrollment, patch); err != nil {
			return err
		}
	}
	patch, before := locked(), slices.Clone(enrollment.Status.Conditions)
	switch conditions := &enrollment.Status.Conditions; {
	case !managed:
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionSettingsUpToDate)
	case s.cause.Reason == reasonRolledOut:
		condition.Set(conditions, enrollment.Generation, v1alpha1.ConditionSettingsUpToDate, metav1.ConditionTrue, s.cause)
	default:
		condition.Set(conditions, enrollment.Generation, v1alpha1.ConditionSettingsUpToDate, metav1.ConditionFalse, s.cause)
	}
	if equality.Semantic.DeepEqual(before, enrollment.Status.Conditions) {
		return nil
	}
	return r.client.Status().Patch(ctx, enrollment, patch)
}
