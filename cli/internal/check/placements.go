package check

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"

	"towline.io/towline/api/v1alpha1"
)

// referrer is a FleetApplication or a FleetEnrollment.
type referrer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PlacementRef v1alpha1.PlacementRef `json:"placementRef"`
	} `json:"spec"`
}

// routing is all that lies between an app and its clusters.
type routing struct {
	hubNamespace string
	referrers    []referrer
	placements   []clusterv1beta1.Placement
	bindings     []clusterv1beta2.ManagedClusterSetBinding
	sets         []clusterv1beta2.ManagedClusterSet
}

func (p *preflight) placements(ctx context.Context) error {
	ocm := func(version, resource string) schema.GroupVersionResource {
		return schema.GroupVersionResource{Group: clusterGroup, Version: version, Resource: resource}
	}
	enrollments, enrollmentsErr := list[referrer](ctx, p.hub, v1alpha1.GroupVersion.WithResource("fleetenrollments"), "", "")
	apps, appsErr := list[referrer](ctx, p.hub, v1alpha1.GroupVersion.WithResource("fleetapplications"), "", "")
	placements, placementsErr := list[clusterv1beta1.Placement](ctx, p.hub, ocm("v1beta1", "placements"), "", "")
	bindings, bindingsErr := list[clusterv1beta2.ManagedClusterSetBinding](ctx, p.hub, ocm("v1beta2", "managedclustersetbindings"), "", "")
	sets, setsErr := list[clusterv1beta2.ManagedClusterSet](ctx, p.hub, ocm("v1beta2", "managedclustersets"), "", "")
	if err := errors.Join(enrollmentsErr, appsErr, placementsErr, bindingsErr, setsErr); err != nil {
		return err
	}
	routing{p.hub.Namespace, append(enrollments, apps...), placements, bindings, sets}.check(p.Report)
	return nil
}

// check leaves alone the Placements that Towline does not use, of which an RHACM hub has many.
func (r routing) check(report *Report) {
	used, enrolled := map[[2]string]bool{}, false
	for _, o := range r.referrers {
		say, name := report.about(o.Kind, o.Namespace, o.Name), o.Spec.PlacementRef.Name
		if o.Kind == "FleetEnrollment" && o.Namespace != r.hubNamespace {
			say(fault, "enrollment", "metadata.namespace", "the hub reads enrollments only in namespace %s; make it and its Placement there", r.hubNamespace)
			continue
		}
		enrolled = enrolled || o.Kind == "FleetEnrollment"
		switch others, here := elsewhere(r.placements, o.Namespace, name); {
		case here:
			used[[2]string{o.Namespace, name}] = true
		case len(others) > 0:
			sayMisplaced(say, fault, o.Namespace, name, others)
		default:
			say(fault, "placement", "spec.placementRef.name", "no namespace has a Placement %s; make it in %s", name, o.Namespace)
		}
	}
	if !enrolled {
		report.about("", "", "")(warning, "enrollment", "", "no cluster gets the agent until namespace %s has a FleetEnrollment", r.hubNamespace)
	}
	for _, placement := range r.placements {
		if used[[2]string{placement.Namespace, placement.Name}] {
			r.checkPlacement(report.about("Placement", placement.Namespace, placement.Name), placement)
		}
	}
}

func (r routing) checkPlacement(say note, placement clusterv1beta1.Placement) {
	var bound []string
	for _, binding := range r.bindings {
		if binding.Namespace == placement.Namespace && r.hasSet(binding.Name) { // OCM goes by the binding's name
			bound = append(bound, binding.Name)
		}
	}
	for i, set := range placement.Spec.ClusterSets {
		if !r.hasSet(set) {
			say(fault, "binding", index("spec.clusterSets", i), "there is no ManagedClusterSet %s", set)
		} else if !slices.Contains(bound, set) {
			say(fault, "binding", index("spec.clusterSets", i), "set %s is not bound to this namespace; make a ManagedClusterSetBinding of that name in it", set)
		}
	}
	if len(bound)+len(placement.Spec.ClusterSets) == 0 {
		say(fault, "binding", "", "no cluster set that exists is bound to this namespace; make a ManagedClusterSetBinding in it, named as the set")
	}
	if c := meta.FindStatusCondition(placement.Status.Conditions, clusterv1beta1.PlacementConditionMisconfigured); c != nil && c.Status == metav1.ConditionTrue {
		say(fault, "placement", "spec", "OCM calls it misconfigured: %s", c.Message)
	}
	checkTolerations(say, placement.Spec)
}

func (r routing) hasSet(name string) bool {
	return slices.ContainsFunc(r.sets, func(set clusterv1beta2.ManagedClusterSet) bool { return set.Name == name })
}
