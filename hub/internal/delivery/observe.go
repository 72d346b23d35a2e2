package delivery

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/sweep"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	// byApplication indexes the ManifestWorks that deliver an Application: under its name, and under anyApplication.
	byApplication  = "towline.io/application"
	anyApplication = "*"
)

var works = schema.GroupVersion(workv1.GroupVersion)

// deliveredBy returns the Application that a ManifestWork of RHACM's delivers, if it does.
func deliveredBy(work client.Object) (app types.NamespacedName, ok bool) {
	marks := work.GetAnnotations()
	_, handedOver := marks[v1alpha1.AnnotationHandedOver]
	app = types.NamespacedName{Namespace: marks[v1alpha1.AnnotationWorkNamespace], Name: marks[v1alpha1.AnnotationWorkName]}
	return app, app.Name != "" && !handedOver
}

func withoutCredential(object any) (any, error) {
	if secret, ok := object.(*unstructured.Unstructured); ok {
		delete(secret.Object, "data")
		unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
	return object, nil
}

// agentModeOn returns the cluster that a Secret has RHACM's agent mode serve, or "".
func agentModeOn(secret *corev1.Secret) string {
	if _, handedOver := secret.Annotations[v1alpha1.AnnotationHandedOver]; handedOver {
		return ""
	}
	return secret.Labels[v1alpha1.LabelAgentName]
}

func (r *reconciler) observe(ctx context.Context, key types.NamespacedName, app *application, stored ledger.Stored) (in observation, err error) {
	_, name := ledger.Subject(key)
	in = observation{
		key: key, app: app, ledger: stored.Ledger, storedAs: stored.UID(), takeOver: stored.Annotation(v1alpha1.AnnotationTakeOver),
		namespace: r.Namespace, cluster: r.Fleet.Cluster,
		permit: func(cluster string, apply *towlinev1.Apply) string {
			refusal := r.Tenancy.Permit(key.Namespace, cluster, apply)
			if refusal.State == "" && (stored.Ledger == nil || stored.Members[cluster] == nil) {
				refusal = r.Ledgers.Room.Reserve(key, cluster)
			}
			return refusal.Message
		},
	}
	if stored.Ledger != nil {
		if keeper, _ := r.Ledgers.Get(keeperOf(stored.Ledger)); keeper.Ledger != nil {
			in.granted = keeper.Granted
		}
	}
	if in.rival, err = r.rival(ctx, name, app); err != nil || in.rival != "" {
		return in, err
	}
	// Once more before a removal, since an uninstall may delete the Applications first.
	if app.optedIn() && app.DeletionTimestamp != nil || app == nil && stored.Ledger != nil && stored.Origin.Cascade && len(in.granted) > 0 {
		in.swept, err = r.swept(ctx, name.Namespace, stored.Ledger != nil && stored.Origin.Set != "")
		return in, err
	}
	if !app.optedIn() {
		return in, nil
	}
	if stored.Ledger == nil && isTrue(app.Labels[v1alpha1.LabelPull]) {
		work, err := r.work(ctx, anyApplication)
		if err != nil {
			return in, err
		}
		in.wait = r.race.wait(name, work != "", r.clock.Now())
	}
	in.bar, err = r.bar(ctx, app, r.Fleet.Cluster(app.target()))
	return in, err
}

// rival says who else delivers an Application, which may be nil.
func (r *reconciler) rival(ctx context.Context, name types.NamespacedName, app *application) (string, error) {
	switch work, err := r.work(ctx, name.String()); {
	case err != nil:
		return "", err
	case work != "":
		return fmt.Sprintf("RHACM delivers it in ManifestWork %s; take it over with: towline migrate", work), nil
	case !app.optedIn():
		return "", nil
	}
	served, _ := r.agentMode.Read() // bar reports the error
	if secret := app.agentModeSecret(served); secret != "" {
		return fmt.Sprintf("RHACM's agent mode serves its cluster, as Secret %s says; take it over with: towline migrate", secret), nil
	}
	if !isTrue(app.Annotations[v1alpha1.AnnotationSkipReconcile]) {
		return fmt.Sprintf("the hub's own Argo CD reconciles it; to have Towline deliver it, annotate it with %s=true", v1alpha1.AnnotationSkipReconcile), nil
	}
	return "", nil
}

// agentModeSecret names a Secret by which agent mode has a claim on the Application, or is empty. served has each one's cluster.
func (a *application) agentModeSecret(served map[string]string) (last string) {
	if _, handedOver := a.Annotations[v1alpha1.AnnotationHandedOver]; handedOver || isTrue(a.Labels[v1alpha1.LabelAgentIgnore]) {
		return ""
	}
	target := a.target()
	for secret, cluster := range served {
		// Agent mode goes by the destination, whatever the annotation says.
		if cluster != "" && (cluster == target || cluster == a.destination) {
			last = max(last, secret) // the same one each time, since it goes in a condition
		}
	}
	return last
}

// work names a ManifestWork under a value of byApplication, or is empty.
func (r *reconciler) work(ctx context.Context, value string) (string, error) {
	var found metav1.PartialObjectMetadataList
	found.SetGroupVersionKind(works.WithKind("ManifestWorkList"))
	if err := r.client.List(ctx, &found, client.MatchingFields{byApplication: value}, client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("list ManifestWorks: %w", err)
	}
	last := "" // the same one each time, since it goes in a condition
	for i := range found.Items {
		last = max(last, client.ObjectKeyFromObject(&found.Items[i]).String())
	}
	return last, nil
}

// bar says why a cluster may not have an Application, whatever its spec.
func (r *reconciler) bar(ctx context.Context, app *application, c fleet.Cluster) (string, error) {
	if c.Name == "" {
		return fmt.Sprintf("it names no cluster; set the annotation %s, or spec.destination.name and the label %s=true",
			v1alpha1.AnnotationPullCluster, v1alpha1.LabelDeliver), nil
	}
	if app.Namespace != r.ArgoCDNamespace { // which is the administrator's
		if bound, err := membership.Bound(ctx, r.client, app.Namespace, c); err != nil || !bound {
			return fmt.Sprintf("no cluster %.63q is in a ManagedClusterSet that is bound to this namespace; ask an administrator for a ManagedClusterSetBinding", c.Name), err
		}
	}
	switch _, unreadable := r.agentMode.Read(); {
	case unreadable != nil:
		return unreadable.Error(), nil //nolint:nilerr // it is the reason that the condition gives
	case c.Autonomous():
		return fmt.Sprintf("cluster %s is autonomous, and takes no Application from the hub", c.Name), nil
	case c.Fleet == nil || c.Retired() || !c.Attached():
		return fmt.Sprintf("cluster %.63q is not enrolled; add it to the Placement of a FleetEnrollment", c.Name), nil
	}
	var enrollment v1alpha1.FleetEnrollment
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: c.Enrollment()}, &enrollment); apierrors.IsNotFound(err) {
		return "the cluster's FleetEnrollment is missing", nil
	} else if err != nil {
		return "", fmt.Errorf("read FleetEnrollment %s: %w", c.Enrollment(), err)
	}
	switch home, asked := enrollment.Spec.ArgoCD.Namespace, app.Annotations[v1alpha1.AnnotationPullNamespace]; {
	case asked != "" && asked != home:
		return fmt.Sprintf("annotation %s names %.63q, but the cluster's Argo CD is in namespace %s; name that, or remove the annotation",
			v1alpha1.AnnotationPullNamespace, asked, home), nil
	case home == app.Namespace && fleet.IsHub(c.Managed):
		return "its cluster is the hub, where it would replace itself; leave this cluster out, or let the hub's Argo CD reconcile it", nil
	}
	return "", nil
}

// swept reports whether an Application goes with its namespace, its CRD or its owner's, which is no decision about its workloads.
func (r *reconciler) swept(ctx context.Context, namespace string, inSet bool) (bool, error) {
	holders := []sweep.Holder{sweep.Namespace(namespace), sweep.CRD(argocd.Applications.Group, argocd.Applications.Resource)}
	if inSet {
		holders = append(holders, sweep.CRD(argocd.Applications.Group, "applicationsets"))
	}
	cause, err := sweep.Cause(ctx, r.live, holders...)
	return cause != "", err
}
