package ocm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	workAgentAccount = "klusterlet-work-sa"
	// WorkAgentUser is who applies manifests on a spoke.
	WorkAgentUser = "system:serviceaccount:" + agentNamespace + ":" + workAgentAccount
)

// workAgentRights are OCM's: admin in every namespace, a few cluster-wide kinds, and whatever is aggregated to it.
// They add only patch on CRDs, which the stand-in needs to apply one.
func workAgentRights() []client.Object {
	const role, manage = "open-cluster-management:klusterlet-work:", "get list watch create update patch delete"
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: agentNamespace, Name: workAgentAccount}
	return append(
		grant(role+"execution", account,
			allow(workv1.GroupName, "appliedmanifestworks appliedmanifestworks/status appliedmanifestworks/finalizers", manage),
			allow("apiextensions.k8s.io", "customresourcedefinitions", manage),
			allow("", "namespaces", manage),
			allow("monitoring.coreos.com", "servicemonitors", manage),
			allow("oauth.openshift.io", "oauthclients", manage),
			allow("scheduling.k8s.io", "priorityclasses", manage),
			allow("admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations", "get list watch create update patch"),
			allow("authorization.k8s.io", "subjectaccessreviews", "create"),
			allow(rbacv1.GroupName, "clusterrolebindings rolebindings", manage),
			allow(rbacv1.GroupName, "clusterroles roles", manage+" escalate bind")),
		bind(role+"execution-admin", "admin", account),
		&rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: role + "aggregate"},
			AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{
				{MatchLabels: map[string]string{"open-cluster-management.io/aggregate-to-work": "true"}},
			}},
		},
		bind(role+"aggregate", role+"aggregate", account))
}

// workAgent applies ManifestWorks. What it has applied is recorded on the spoke, in an AppliedManifestWork
// that owns all but the orphans. It always applies server-side, and reports no status feedback.
type workAgent struct {
	hub, spoke client.Client
	pace       pace
}

func (a workAgent) setUp(mgr manager.Manager) error {
	// Marking an object for deletion raises its generation too.
	return control(builder.ControllerManagedBy(mgr).Named("work").
		For(&workv1.ManifestWork{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})), 1, a.reconcile)
}

func (a workAgent) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var work workv1.ManifestWork
	if err := a.hub.Get(ctx, req.NamespacedName, &work); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	record := &workv1.AppliedManifestWork{
		ObjectMeta: metav1.ObjectMeta{Name: "hub-" + work.Name},
		Spec:       workv1.AppliedManifestWorkSpec{HubHash: "hub", AgentID: agentID, ManifestWorkName: work.Name},
	}
	if err := a.spoke.Get(ctx, client.ObjectKeyFromObject(record), record); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if work.DeletionTimestamp != nil {
		return a.finalize(ctx, &work, record)
	}
	if controllerutil.AddFinalizer(&work, workv1.ManifestWorkFinalizer) {
		if err := a.hub.Update(ctx, &work); err != nil {
			return reconcile.Result{}, err
		}
	}
	if record.UID == "" {
		if err := a.spoke.Create(ctx, record); err != nil {
			return reconcile.Result{}, err
		}
	}
	applied, applyErr := a.applyAll(ctx, &work, record)
	leaving, pruneErr := a.prune(ctx, &work, record, applied, applyErr == nil)
	switch err := errors.Join(applyErr, pruneErr, a.report(ctx, &work, applied)); {
	case err != nil:
		return reconcile.Result{}, err
	case leaving:
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	return reconcile.Result{RequeueAfter: a.pace.driftRepair}, nil
}

// An outcome is what came of applying one manifest.
type outcome struct {
	workv1.ManifestResourceMeta
	uid string
	err error
}

func (o outcome) id() workv1.ResourceIdentifier {
	return workv1.ResourceIdentifier{Group: o.Group, Resource: o.Resource, Namespace: o.Namespace, Name: o.Name}
}

func (a workAgent) applyAll(ctx context.Context, work *workv1.ManifestWork, record *workv1.AppliedManifestWork) (all []outcome, err error) {
	for i, manifest := range work.Spec.Workload.Manifests {
		o := outcome{ManifestResourceMeta: workv1.ManifestResourceMeta{Ordinal: int32(i)}}
		if o.err = a.apply(ctx, work, record, manifest, &o); o.err != nil {
			err = errors.Join(err, fmt.Errorf("apply %s %s: %w", o.Kind, o.Name, o.err))
		}
		all = append(all, o)
	}
	return all, err
}

func (a workAgent) apply(ctx context.Context, work *workv1.ManifestWork, record *workv1.AppliedManifestWork, manifest workv1.Manifest, o *outcome) error {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(manifest.Raw); err != nil {
		return err
	}
	kind := object.GroupVersionKind()
	o.Group, o.Version, o.Kind, o.Namespace, o.Name = kind.Group, kind.Version, kind.Kind, object.GetNamespace(), object.GetName()
	mapping, err := a.spoke.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	o.Resource = mapping.Resource.Resource

	if strategy := strategyFor(work, o.id()); strategy == workv1.UpdateStrategyTypeCreateOnly || strategy == workv1.UpdateStrategyTypeReadOnly {
		err := a.spoke.Get(ctx, client.ObjectKeyFromObject(object), object)
		// Like OCM's, CreateOnly still disowns an orphan, and ReadOnly does not.
		if err == nil && strategy == workv1.UpdateStrategyTypeCreateOnly && orphaned(work.Spec.DeleteOption, o.id()) {
			if others := otherOwners(object, record); len(others) < len(object.GetOwnerReferences()) {
				object.SetOwnerReferences(others)
				err = a.spoke.Update(ctx, object)
			}
		}
		if !apierrors.IsNotFound(err) || strategy == workv1.UpdateStrategyTypeReadOnly {
			o.uid = string(object.GetUID())
			return err
		}
	}
	if !orphaned(work.Spec.DeleteOption, o.id()) {
		object.SetOwnerReferences(append(object.GetOwnerReferences(), metav1.OwnerReference{
			APIVersion: workv1.GroupVersion.String(), Kind: "AppliedManifestWork", Name: record.Name, UID: record.UID,
		}))
	}
	// A field manager for each work lets two of them own one object.
	err = a.spoke.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("work-agent-"+work.Name), client.ForceOwnership)
	o.uid = string(object.GetUID())
	return err
}

func strategyFor(work *workv1.ManifestWork, id workv1.ResourceIdentifier) workv1.UpdateStrategyType {
	for _, config := range work.Spec.ManifestConfigs {
		if config.ResourceIdentifier == id && config.UpdateStrategy != nil {
			return config.UpdateStrategy.Type
		}
	}
	return workv1.UpdateStrategyTypeUpdate
}

func orphaned(option *workv1.DeleteOption, id workv1.ResourceIdentifier) bool {
	if option == nil {
		return false
	}
	return option.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan ||
		option.PropagationPolicy == workv1.DeletePropagationPolicyTypeSelectivelyOrphan &&
			option.SelectivelyOrphan != nil && slices.Contains(option.SelectivelyOrphan.OrphaningRules, workv1.OrphaningRule(id))
}

// prune records what is applied and, if that is the whole work, releases the rest. It says whether any is still leaving.
func (a workAgent) prune(ctx context.Context, work *workv1.ManifestWork, record *workv1.AppliedManifestWork, applied []outcome, whole bool) (leaving bool, err error) {
	var resources []workv1.AppliedManifestResourceMeta
	for _, o := range applied {
		if o.err == nil {
			resources = append(resources, workv1.AppliedManifestResourceMeta{ResourceIdentifier: o.id(), Version: o.Version, UID: o.uid})
		}
	}
	for _, old := range record.Status.AppliedResources {
		if slices.ContainsFunc(resources, func(r workv1.AppliedManifestResourceMeta) bool { return r.ResourceIdentifier == old.ResourceIdentifier }) {
			continue
		}
		if whole {
			released, releaseErr := a.release(ctx, work, record, old)
			if released {
				continue
			}
			leaving, err = true, errors.Join(err, releaseErr)
		}
		resources = append(resources, old)
	}
	if !slices.Equal(resources, record.Status.AppliedResources) {
		record.Status.AppliedResources = resources
		err = errors.Join(err, a.spoke.Status().Update(ctx, record))
	}
	return leaving, err
}

// release deletes an object that only this work owns, and disowns an orphan or a shared one.
func (a workAgent) release(ctx context.Context, work *workv1.ManifestWork, record *workv1.AppliedManifestWork, r workv1.AppliedManifestResourceMeta) (done bool, err error) {
	kind, err := a.spoke.RESTMapper().KindFor(schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Resource})
	if err != nil {
		return meta.IsNoMatchError(err), err
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := a.spoke.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, object); err != nil {
		return apierrors.IsNotFound(err), err
	}
	owners, others := object.GetOwnerReferences(), otherOwners(object, record)
	switch {
	case len(others) == len(owners):
		return true, nil
	case len(others) > 0 || orphaned(work.Spec.DeleteOption, r.ResourceIdentifier):
		object.SetOwnerReferences(others)
		err := a.spoke.Update(ctx, object)
		return err == nil, err
	}
	return false, client.IgnoreNotFound(a.spoke.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func otherOwners(object *unstructured.Unstructured, record *workv1.AppliedManifestWork) []metav1.OwnerReference {
	return slices.DeleteFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == record.UID })
}

func (a workAgent) finalize(ctx context.Context, work *workv1.ManifestWork, record *workv1.AppliedManifestWork) (reconcile.Result, error) {
	switch leaving, err := a.prune(ctx, work, record, nil, true); {
	case err != nil:
		return reconcile.Result{}, err
	case leaving:
		return reconcile.Result{RequeueAfter: 250 * time.Millisecond}, nil
	}
	if err := a.spoke.Delete(ctx, record); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if !controllerutil.RemoveFinalizer(work, workv1.ManifestWorkFinalizer) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(a.hub.Update(ctx, work))
}

func (a workAgent) report(ctx context.Context, work *workv1.ManifestWork, applied []outcome) error {
	status := work.Status.DeepCopy()
	before := status.ResourceStatus.Manifests
	status.ResourceStatus.Manifests = nil
	var failures error
	for i, o := range applied {
		manifest := workv1.ManifestCondition{ResourceMeta: o.ManifestResourceMeta}
		if i < len(before) && before[i].ResourceMeta == manifest.ResourceMeta {
			manifest.Conditions = before[i].Conditions
		}
		setApplied(&manifest.Conditions, "AppliedManifest", work.Generation, o.err)
		status.ResourceStatus.Manifests = append(status.ResourceStatus.Manifests, manifest)
		failures = errors.Join(failures, o.err)
	}
	setApplied(&status.Conditions, "AppliedManifestWork", work.Generation, failures)
	if equality.Semantic.DeepEqual(*status, work.Status) {
		return nil
	}
	work.Status = *status
	return a.hub.Status().Update(ctx, work)
}

func setApplied(conditions *[]metav1.Condition, reasonPrefix string, generation int64, err error) {
	applied := condition(workv1.WorkApplied, metav1.ConditionTrue, reasonPrefix+"Complete", "Applied")
	available := condition(workv1.WorkAvailable, metav1.ConditionTrue, "ResourcesAvailable", "Present on the cluster")
	if err != nil {
		applied = condition(workv1.WorkApplied, metav1.ConditionFalse, reasonPrefix+"Failed", err.Error())
		available = condition(workv1.WorkAvailable, metav1.ConditionFalse, "ResourcesNotAvailable", "Not applied")
	}
	for _, c := range []metav1.Condition{applied, available} {
		c.ObservedGeneration = generation
		meta.SetStatusCondition(conditions, c)
	}
}
