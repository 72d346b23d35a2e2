package ocm

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// untracked stops the API server from recording who wrote which field, which is much of the cost of each later write.
var untracked = []metav1.ManagedFieldsEntry{{}}

// addonManager is OCM's addon-manager for the install strategy Manual: it creates and deletes no addon.
// It says which configs apply; the addon's own manager fills in their hashes.
type addonManager struct{ hub client.Client }

func (m addonManager) setUp(mgr manager.Manager) error {
	itsAddons := enqueueAddons(m.hub, func(o client.Object, addon *addonv1beta1.ManagedClusterAddOn) bool { return addon.Name == o.GetName() })
	return errors.Join(
		control(builder.ControllerManagedBy(mgr).Named("addon-defaults").For(&addonv1beta1.ClusterManagementAddOn{}), 1, m.publishDefaults),
		control(builder.ControllerManagedBy(mgr).Named("addon-configuration").
			For(&addonv1beta1.ManagedClusterAddOn{}).
			Watches(&addonv1beta1.ClusterManagementAddOn{}, itsAddons), 8, m.configure))
}

func (m addonManager) publishDefaults(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var owner addonv1beta1.ClusterManagementAddOn
	if err := m.hub.Get(ctx, req.NamespacedName, &owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var defaults []addonv1beta1.DefaultConfigReference
	for _, config := range owner.Spec.DefaultConfigs {
		if config.Name == addonv1beta1.ReservedNoDefaultConfigName {
			continue
		}
		ref := addonv1beta1.DefaultConfigReference{
			ConfigGroupResource: config.ConfigGroupResource,
			DesiredConfig:       &addonv1beta1.ConfigSpecHash{ConfigReferent: config.ConfigReferent},
		}
		for _, old := range owner.Status.DefaultConfigReferences {
			if refersTo(old.ConfigGroupResource, old.DesiredConfig, config) {
				ref = old
			}
		}
		defaults = append(defaults, ref)
	}
	if equality.Semantic.DeepEqual(defaults, owner.Status.DefaultConfigReferences) {
		return reconcile.Result{}, nil
	}
	owner.Status.DefaultConfigReferences = defaults
	return reconcile.Result{}, m.hub.Status().Update(ctx, &owner)
}

func (m addonManager) configure(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var addon addonv1beta1.ManagedClusterAddOn
	if err := m.hub.Get(ctx, req.NamespacedName, &addon); err != nil || addon.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var owner addonv1beta1.ClusterManagementAddOn
	if err := m.hub.Get(ctx, client.ObjectKey{Name: addon.Name}, &owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var cluster clusterv1.ManagedCluster
	if err := m.hub.Get(ctx, client.ObjectKey{Name: addon.Namespace}, &cluster); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	simulated := cluster.Spec.LeaseDurationSeconds == simulatedLeaseSeconds
	if metav1.GetControllerOf(&addon) == nil {
		kind := schema.GroupVersion(addonv1beta1.GroupVersion).WithKind("ClusterManagementAddOn")
		addon.OwnerReferences = append(addon.OwnerReferences, *metav1.NewControllerRef(&owner, kind))
		if simulated {
			addon.ManagedFields = untracked
		}
		if err := m.hub.Update(ctx, &addon); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	refs := configReferences(&addon, owner.Status.DefaultConfigReferences)
	if simulated && len(refs)+len(addon.Status.ConfigReferences) == 0 {
		return reconcile.Result{}, nil // spares a write that says nothing
	}
	configured := condition(addonv1beta1.ManagedClusterAddOnConditionConfigured, metav1.ConditionTrue,
		"ConfigurationsConfigured", "The configs that apply are listed")
	if !meta.SetStatusCondition(&addon.Status.Conditions, configured) && equality.Semantic.DeepEqual(refs, addon.Status.ConfigReferences) {
		return reconcile.Result{}, nil
	}
	addon.Status.ConfigReferences = refs
	return reconcile.Result{}, client.IgnoreNotFound(m.hub.Status().Update(ctx, &addon))
}

// configReferences lists the addon's own configs, and the defaults of each kind of which it has none.
func configReferences(addon *addonv1beta1.ManagedClusterAddOn, defaults []addonv1beta1.DefaultConfigReference) []addonv1beta1.ConfigReference {
	current := func(config addonv1beta1.AddOnConfig) addonv1beta1.ConfigReference {
		for _, ref := range addon.Status.ConfigReferences {
			if refersTo(ref.ConfigGroupResource, ref.DesiredConfig, config) {
				return ref
			}
		}
		return addonv1beta1.ConfigReference{
			ConfigGroupResource: config.ConfigGroupResource,
			DesiredConfig:       &addonv1beta1.ConfigSpecHash{ConfigReferent: config.ConfigReferent},
		}
	}
	var refs []addonv1beta1.ConfigReference
	for _, config := range addon.Spec.Configs {
		refs = append(refs, current(config))
	}
	for _, d := range defaults {
		sameKind := func(c addonv1beta1.AddOnConfig) bool { return c.ConfigGroupResource == d.ConfigGroupResource }
		if d.DesiredConfig != nil && !slices.ContainsFunc(addon.Spec.Configs, sameKind) {
			ref := current(addonv1beta1.AddOnConfig{ConfigGroupResource: d.ConfigGroupResource, ConfigReferent: d.DesiredConfig.ConfigReferent})
			ref.DesiredConfig = d.DesiredConfig
			refs = append(refs, ref)
		}
	}
	return refs
}

func refersTo(kind addonv1beta1.ConfigGroupResource, desired *addonv1beta1.ConfigSpecHash, config addonv1beta1.AddOnConfig) bool {
	return kind == config.ConfigGroupResource && desired != nil && desired.ConfigReferent == config.ConfigReferent
}
