package application

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/sweep"
)

// finalizer keeps a deleted app until its clusters have confirmed the removal.
const finalizer = "towline.io/removal"

// admit reports whether the app should be planned. It sets the finalizer first, and lets go of an app that is
// being deleted by something other than a decision about that app.
func (r *reconciler) admit(ctx context.Context, app *v1alpha1.FleetApplication) (bool, error) {
	if app.DeletionTimestamp == nil {
		return true, r.setFinalizer(ctx, app, protect)
	}
	if !controllerutil.ContainsFinalizer(app, finalizer) {
		return false, nil
	}
	cause, err := sweep.Cause(ctx, r.live,
		sweep.Namespace(app.Namespace), sweep.Namespace(r.Namespace), sweep.CRD(v1alpha1.GroupVersion.Group, "fleetapplications"))
	if cause == "" || err != nil {
		return err == nil, err
	}
	log.FromContext(ctx).Info("Leaving the app's workloads running", "deletedWith", cause)
	stored, _ := r.Ledgers.Get(client.ObjectKeyFromObject(app)) // an unreadable ledger is left for an administrator
	return false, r.release(ctx, app, stored)
}

// protect adds the finalizer, and the label without which RHACM's backup would leave the app out.
func protect(app client.Object, finalizer string) bool {
	_, labelled := app.GetLabels()[v1alpha1.LabelBackup]
	app.SetLabels(labels.Merge(labels.Set{v1alpha1.LabelBackup: "towline"}, app.GetLabels()))
	return controllerutil.AddFinalizer(app, finalizer) || !labelled
}

// release deletes the ledger, and then lets the app go.
func (r *reconciler) release(ctx context.Context, app *v1alpha1.FleetApplication, stored ledger.Stored) error {
	if stored.Ledger != nil {
		if err := r.Ledgers.Delete(ctx, stored); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(r.setFinalizer(ctx, app, controllerutil.RemoveFinalizer))
}

// setFinalizer patches, since an update would rewrite the spec in Go's spelling and so raise the generation.
func (r *reconciler) setFinalizer(ctx context.Context, app *v1alpha1.FleetApplication, edit func(client.Object, string) bool) error {
	before := app.DeepCopy()
	if !edit(app, finalizer) {
		return nil
	}
	if err := r.client.Patch(ctx, app, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("write finalizers: %w", err)
	}
	return nil
}
