package enrollment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
)

const finalizer = "towline.io/enrollment"

// reconciler settles all enrollments in one pass, since whether one gets a cluster depends on the others.
type reconciler struct {
	namespace  string
	client     client.Client
	live       client.Reader
	fleet      *fleet.View
	membership *membership.Reader
	clock      clock.PassiveClock

	// size is the number of clusters in the last pass.
	size atomic.Int64
	// marked maps a cluster to the resourceVersion of a change that the cache may not show yet.
	marked     sync.Map
	departures departures
}

func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if r.cacheIsBehind() {
		return ctrl.Result{RequeueAfter: r.pace()}, nil
	}
	result, err := r.pass(ctx)
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: r.pace()}, nil
	}
	return result, err
}

func (r *reconciler) pass(ctx context.Context) (ctrl.Result, error) {
	enrollments, leavers, err := r.observe(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	installed, err := r.installed(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	plan := assign(enrollments, leavers)
	recheckIn := r.departures.schedule(plan, installed, r.clock.Now())
	r.size.Store(int64(len(plan)))

	// The budget is charged before anyone leaves, and the finalizer is set before anyone joins.
	for _, e := range enrollments {
		if err := r.storeRecord(ctx, e); err != nil {
			return ctrl.Result{}, fmt.Errorf("update FleetEnrollment %s: %w", e.Name, err)
		}
	}
	failures := r.apply(ctx, plan)

	var errs []error
	for _, e := range enrollments {
		if err := r.conclude(ctx, e, e.status(plan, failures)); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("update FleetEnrollment %s: %w", e.Name, err))
		}
		recheckIn = sooner(recheckIn, e.settled.RecheckIn)
	}
	if len(failures) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(failures)))
		errs = append(errs, fmt.Errorf("%d clusters failed, such as %s: %w", len(failures), first, failures[first]))
	}
	if len(errs) > 0 {
		return ctrl.Result{}, errors.Join(errs...)
	}
	return ctrl.Result{RequeueAfter: recheckIn}, nil
}

// observe returns the enrollments, oldest first, and the clusters that are leaving or have left.
func (r *reconciler) observe(ctx context.Context) (enrollments []*enrollment, leavers []fleet.Cluster, err error) {
	var list v1alpha1.FleetEnrollmentList
	if err := r.client.List(ctx, &list, client.InNamespace(r.namespace)); err != nil {
		return nil, nil, fmt.Errorf("list FleetEnrollments: %w", err)
	}
	members := map[string][]fleet.Cluster{}
	for _, name := range r.fleet.Names() {
		c := r.fleet.Cluster(name)
		members[c.Enrollment()] = append(members[c.Enrollment()], c)
		if c.Leaving() {
			leavers = append(leavers, c)
		}
	}
	enrollments = make([]*enrollment, len(list.Items))
	for i := range list.Items {
		e := newEnrollment(&list.Items[i])
		e.members = members[e.Name]
		if err := r.settle(ctx, e); err != nil {
			return nil, nil, fmt.Errorf("settle FleetEnrollment %s: %w", e.Name, err)
		}
		enrollments[i] = e
	}
	slices.SortFunc(enrollments, olderFirst)
	return enrollments, leavers, nil
}

func (r *reconciler) settle(ctx context.Context, e *enrollment) (err error) {
	query := membership.Query{
		Owner:     e.FleetEnrollment,
		Subject:   "this enrollment's agent",
		Placement: e.Spec.PlacementRef.Name,
		Limits:    e.Spec.Removal,
		Approved:  e.Annotations[v1alpha1.AnnotationApproveRemoval],
		Record:    e.record.Record,
	}
	for _, c := range e.members {
		if !c.Forgotten() && !c.Leaving() {
			query.Members = append(query.Members, c.Name)
		}
	}
	e.settled, err = r.membership.Settle(ctx, query, r.clock.Now())
	if e.damage.Reason != "" {
		e.settled.Removal = membership.Removal{}
	}
	return err
}

// installed returns the clusters that have the addon.
func (r *reconciler) installed(ctx context.Context) (sets.Set[string], error) {
	var list addonv1beta1.ManagedClusterAddOnList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list ManagedClusterAddOns: %w", err)
	}
	clusters := make(sets.Set[string], len(list.Items))
	for i := range list.Items {
		if list.Items[i].Name == addon.Name {
			clusters.Insert(list.Items[i].Namespace)
		}
	}
	return clusters, nil
}

// storeRecord fails with a conflict if the decision was made from an outdated record, budget or approval.
func (r *reconciler) storeRecord(ctx context.Context, e *enrollment) error {
	before := e.DeepCopy()
	if !e.deleting() {
		controllerutil.AddFinalizer(e.FleetEnrollment, finalizer)
	}
	if !metav1.HasLabel(e.ObjectMeta, v1alpha1.LabelBackup) {
		metav1.SetMetaDataLabel(&e.ObjectMeta, v1alpha1.LabelBackup, backupValue)
	}
	if e.damage.Reason == "" {
		text, err := json.Marshal(record{Created: e.record.Created, Record: e.settled.Record})
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&e.ObjectMeta, annotationMembership, string(text))
	}
	if equality.Semantic.DeepEqual(before.ObjectMeta, e.ObjectMeta) {
		return nil
	}
	return r.client.Patch(ctx, e.FleetEnrollment, lockedPatch(before))
}

// conclude writes the status, or lets a deleted enrollment go once it has no clusters.
func (r *reconciler) conclude(ctx context.Context, e *enrollment, status v1alpha1.FleetEnrollmentStatus) error {
	before := e.DeepCopy()
	if e.deleting() && len(e.members) == 0 {
		// The cache may not yet show a cluster that joined a moment ago.
		var left v1alpha1.FleetClusterList
		if err := r.live.List(ctx, &left, client.MatchingLabels{v1alpha1.LabelEnrollment: e.Name}, client.Limit(1)); err != nil {
			return err
		}
		if len(left.Items) == 0 && controllerutil.RemoveFinalizer(e.FleetEnrollment, finalizer) {
			return r.client.Patch(ctx, e.FleetEnrollment, lockedPatch(before))
		}
	}
	if equality.Semantic.DeepEqual(e.Status, status) {
		return nil
	}
	e.Status = status
	return r.client.Status().Update(ctx, e.FleetEnrollment)
}

func lockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
