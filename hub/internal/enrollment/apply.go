package enrollment

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
	"towline.io/towline/hub/internal/fleet"
)

const (
	workers = 16
	// backupValue is for v1alpha1.LabelBackup, unless an administrator has chosen another.
	backupValue = "towline"
)

// apply takes each cluster's step, and returns the errors by cluster. One cluster's error stops no other.
func (r *reconciler) apply(ctx context.Context, plan map[string]assignment) map[string]error {
	var todo []assignment
	for _, a := range plan {
		if a.step != stay && a.step != awaitRelease {
			todo = append(todo, a)
		}
	}
	var mu sync.Mutex
	failures := map[string]error{}
	workqueue.ParallelizeUntil(ctx, workers, len(todo), func(i int) {
		a := todo[i]
		if err := r.applyOne(ctx, a); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failures[a.cluster.Name] = err
		}
	})
	return failures
}

// applyOne writes the FleetCluster before the addon, so that wherever it is cut short the next pass knows what is left.
func (r *reconciler) applyOne(ctx context.Context, a assignment) error {
	agent := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: a.cluster.Name, Name: addon.Name}}
	if a.step != install && a.step != uninstall {
		if err := r.mark(ctx, a); err != nil {
			return client.IgnoreNotFound(client.IgnoreAlreadyExists(err)) // the cache is behind, and catching up starts a pass
		}
	}
	switch a.step {
	case enrol, install:
		if err := r.client.Create(ctx, agent); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create its ManagedClusterAddOn: %w", err)
		}
	case revoke, uninstall:
		if err := r.client.Delete(ctx, agent); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete its ManagedClusterAddOn: %w", err)
		}
	}
	return nil
}

// mark records a step on the FleetCluster.
func (r *reconciler) mark(ctx context.Context, a assignment) error {
	fc := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: a.cluster.Name}}
	if a.cluster.Fleet == nil {
		fc.Labels = map[string]string{v1alpha1.LabelEnrollment: a.owner, v1alpha1.LabelBackup: backupValue}
		if a.mode == v1alpha1.ModeAutonomous {
			fc.Annotations = map[string]string{v1alpha1.AnnotationEnrollmentMode: string(a.mode)}
		}
		if err := r.client.Create(ctx, fc); err != nil {
			return fmt.Errorf("create its FleetCluster: %w", err)
		}
		return nil
	}
	// Key by key, with nil to remove one, so that what the cache does not show yet is kept.
	labels, annotations := map[string]*string{}, map[string]*string{}
	if !metav1.HasLabel(a.cluster.Fleet.ObjectMeta, v1alpha1.LabelBackup) {
		labels[v1alpha1.LabelBackup] = new(backupValue)
	}
	switch a.step {
	case stopWriting:
		annotations[v1alpha1.AnnotationLeaving] = new(r.clock.Now().UTC().Format(time.RFC3339))
	case revoke:
		labels[v1alpha1.LabelEnrollment] = nil
	default:
		labels[v1alpha1.LabelEnrollment], annotations[v1alpha1.AnnotationLeaving] = &a.owner, nil
		if annotations[v1alpha1.AnnotationEnrollmentMode] = nil; a.mode == v1alpha1.ModeAutonomous {
			annotations[v1alpha1.AnnotationEnrollmentMode] = new(string(a.mode))
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels, "annotations": annotations}})
	if err != nil {
		return err
	}
	if err := r.client.Patch(ctx, fc, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("mark its FleetCluster: %w", err)
	}
	r.marked.Store(fc.Name, fc.ResourceVersion)
	return nil
}

// cacheIsBehind reports whether the view has yet to show a mark that was changed. A pass over such a view
// would let the same clusters go again, and charge the budget twice.
func (r *reconciler) cacheIsBehind() bool {
	for name, written := range r.marked.Range {
		if fc := r.fleet.Cluster(name.(string)).Fleet; fc != nil && fleet.Newer(written.(string), fc.ResourceVersion) {
			return true
		}
		r.marked.Delete(name)
	}
	return false
}
