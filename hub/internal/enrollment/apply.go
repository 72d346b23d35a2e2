package enrollment

import (
	"context"
	"fmt"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
)

const (
	workers     = 16
	labelBackup = "cluster.open-cluster-management.io/backup"
)

// apply carries out what the plan changes, and returns the errors by cluster. One cluster's error stops no other.
func (r *reconciler) apply(ctx context.Context, plan map[string]assignment, installed sets.Set[string]) map[string]error {
	var todo []assignment
	for name, a := range plan {
		if a.owner != a.cluster.Enrollment() || a.cluster.Attached() && !installed.Has(name) {
			todo = append(todo, a)
		}
	}
	var mu sync.Mutex
	failures := map[string]error{}
	workqueue.ParallelizeUntil(ctx, workers, len(todo), func(i int) {
		a := todo[i]
		if err := r.applyOne(ctx, a, installed.Has(a.cluster.Name)); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failures[a.cluster.Name] = err
		}
	})
	return failures
}

// applyOne orders its writes so that, wherever it is cut short, no addon is left without an enrolment to answer for it.
func (r *reconciler) applyOne(ctx context.Context, a assignment, installed bool) error {
	agent := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: a.cluster.Name, Name: addon.Name}}
	if a.owner == "" {
		if err := r.client.Delete(ctx, agent); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete its ManagedClusterAddOn: %w", err)
		}
		return client.IgnoreNotFound(r.label(ctx, a))
	}
	if a.owner != a.cluster.Enrollment() {
		if err := r.label(ctx, a); err != nil {
			return client.IgnoreAlreadyExists(err) // the cache is behind, and catching up starts a pass
		}
	}
	if installed {
		return nil
	}
	if err := r.client.Create(ctx, agent); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create its ManagedClusterAddOn: %w", err)
	}
	return nil
}

// label makes the FleetCluster name its owner.
func (r *reconciler) label(ctx context.Context, a assignment) error {
	fc := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: a.cluster.Name}}
	if a.cluster.Fleet != nil {
		fc.Labels = maps.Clone(a.cluster.Fleet.Labels)
	}
	patch := client.MergeFrom(fc.DeepCopy())
	metav1.SetMetaDataLabel(&fc.ObjectMeta, labelBackup, "towline")
	if a.owner == "" {
		delete(fc.Labels, v1alpha1.LabelEnrollment)
	} else {
		fc.Labels[v1alpha1.LabelEnrollment] = a.owner
	}
	if a.cluster.Fleet == nil {
		if err := r.client.Create(ctx, fc); err != nil {
			return fmt.Errorf("create its FleetCluster: %w", err)
		}
		return nil
	}
	if err := r.client.Patch(ctx, fc, patch); err != nil {
		return fmt.Errorf("label its FleetCluster: %w", err)
	}
	r.relabelled.Store(fc.Name, fc.ResourceVersion)
	return nil
}

// cacheIsBehind reports whether the view has yet to show a label that was changed. A pass over such a view
// would let the same clusters go again, and charge the budget twice.
func (r *reconciler) cacheIsBehind() bool {
	for name, written := range r.relabelled.Range {
		if fc := r.fleet.Cluster(name.(string)).Fleet; fc != nil {
			if order, err := resourceversion.CompareResourceVersion(fc.ResourceVersion, written.(string)); err == nil && order < 0 {
				return true
			}
		}
		r.relabelled.Delete(name)
	}
	return false
}
