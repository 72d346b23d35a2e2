package ocm

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
)

func TestPlacementFollowsLabelsAndBindings(t *testing.T) {
	f := newFixture(t, day)
	f.must(JoinSimulated(t.Context(), server.Config, f.cluster, nil))
	here := metav1.ObjectMeta{Namespace: f.cluster, Name: "default"}
	binding := &clusterv1beta2.ManagedClusterSetBinding{ObjectMeta: here, Spec: clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: "default"}}
	placement := &clusterv1beta1.Placement{ObjectMeta: here}
	placement.Spec.Predicates = []clusterv1beta1.ClusterPredicate{{RequiredClusterSelector: clusterv1beta1.ClusterSelector{
		LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{"test": f.cluster}},
	}}}
	f.must(create(t.Context(), f, binding, placement))
	decision := &clusterv1beta1.PlacementDecision{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: "default-decision-1"}}
	awaitDecided := func(reason string, clusters int) {
		t.Helper()
		f.await(placement, reason, func() bool {
			c := meta.FindStatusCondition(placement.Status.Conditions, clusterv1beta1.PlacementConditionSatisfied)
			return c != nil && c.Reason == reason
		})
		f.await(decision, "it to agree", func() bool { return len(decision.Status.Decisions) == clusters })
	}

	awaitDecided("NoManagedClusterMatched", 0)
	cluster := f.awaitCluster(metav1.ConditionTrue, "")
	f.edit(cluster, false, func() { cluster.Labels["test"] = f.cluster })
	awaitDecided("AllDecisionsScheduled", 1)
	f.must(f.Delete(t.Context(), binding))
	awaitDecided("NoManagedClusterSetBindings", 0)
}

func TestAddonIsOwnedAndConfigured(t *testing.T) {
	f := newFixture(t, day)
	f.must(JoinSimulated(t.Context(), server.Config, f.cluster, nil))
	configs := func(name string) []addonv1beta1.AddOnConfig {
		return []addonv1beta1.AddOnConfig{{
			ConfigGroupResource: addonv1beta1.ConfigGroupResource{Group: addonv1beta1.GroupName, Resource: "addondeploymentconfigs"},
			ConfigReferent:      addonv1beta1.ConfigReferent{Namespace: "default", Name: name},
		}}
	}
	owner := &addonv1beta1.ClusterManagementAddOn{ObjectMeta: metav1.ObjectMeta{Name: f.cluster}}
	owner.Spec.DefaultConfigs, owner.Spec.InstallStrategy.Type = configs("shared"), addonv1beta1.AddonInstallStrategyManual
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: f.cluster}}
	f.must(create(t.Context(), f, addon, owner))
	awaitConfig := func(name, hash string) {
		t.Helper()
		f.await(addon, "config "+name, func() bool {
			refs := addon.Status.ConfigReferences
			return metav1.IsControlledBy(addon, owner) && meta.IsStatusConditionTrue(addon.Status.Conditions, "Configured") &&
				len(refs) == 1 && refs[0].DesiredConfig.Name == name && refs[0].DesiredConfig.SpecHash == hash
		})
	}

	awaitConfig("shared", "")
	f.edit(owner, true, func() { owner.Status.DefaultConfigReferences[0].DesiredConfig.SpecHash = "abc" })
	awaitConfig("shared", "abc")
	f.edit(addon, false, func() { addon.Spec.Configs = configs("own") })
	awaitConfig("own", "")
}

func TestPaceLeavesTimeToRenew(t *testing.T) {
	for _, lifetime := range []time.Duration{30 * time.Second, time.Minute, time.Hour, day, 365 * day} {
		p := paceFor(lifetime)
		if p.renewalCheck > lifetime/10 {
			t.Errorf("%s: a check every %s uses up more than half of the time to renew", lifetime, p.renewalCheck)
		}
		if kept := p.csrIssued / (lifetime * 3 / 4); kept >= requestLimit-1 {
			t.Errorf("%s: %d issued requests would pile up", lifetime, kept)
		}
	}
	if p := paceFor(day); p.leaseGrace != 5*time.Minute || p.renewalCheck != 5*time.Minute {
		t.Errorf("the usual pace is not OCM's: %+v", p)
	}
}
