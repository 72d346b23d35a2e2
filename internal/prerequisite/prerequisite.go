// Package prerequisite lists what a hub's API server must serve.
package prerequisite

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
)

// ErrNotServed is wrapped by the error about an API that is missing.
var ErrNotServed = errors.New("this cluster does not serve")

// API is one that the hub cannot run without.
type API struct {
	groupVersion string
	resources    []string
	remedy       string
}

// APIs are in the order that puts the root cause first. A hub that is exposed by a Route needs one more.
func APIs(route bool) []API {
	const (
		noOCM  = "it is not an Open Cluster Management hub; install Towline on the hub of RHACM 2.16 or later, or of OCM 1.2 or later"
		oldOCM = "upgrade it to RHACM 2.16 or later, or to OCM 1.2 or later"
	)
	all := []API{
		{"cluster.open-cluster-management.io/v1", []string{"managedclusters"}, noOCM},
		{"cluster.open-cluster-management.io/v1beta1", []string{"placements", "placementdecisions"}, noOCM},
		{"work.open-cluster-management.io/v1", []string{"manifestworks"}, noOCM},
		{"cluster.open-cluster-management.io/v1beta2", []string{"managedclustersets", "managedclustersetbindings"}, oldOCM},
		{"addon.open-cluster-management.io/v1beta1", []string{"clustermanagementaddons", "managedclusteraddons", "addondeploymentconfigs"}, oldOCM},
		{"towline.io/v1alpha1", []string{"fleetapplications", "fleetclusters", "fleetenrollments", "fleetinspections", "fleetrollouts"},
			"apply the chart's CRDs with `helm show crds CHART | kubectl apply --server-side -f -`"},
	}
	if route {
		all = append(all, API{"route.openshift.io/v1", []string{"routes"},
			"it is not OpenShift; set the chart's expose.type to LoadBalancer, or give expose.address"})
	}
	return all
}

// Check says what is missing, and what to do about it.
func (a API) Check(apis discovery.ServerResourcesInterface) error {
	served, err := apis.ServerResourcesForGroupVersion(a.groupVersion)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w %s: %s", ErrNotServed, a.groupVersion, a.remedy)
	}
	if err != nil {
		return fmt.Errorf("ask the API server for %s: %w", a.groupVersion, err)
	}
	for _, name := range a.resources {
		if !slices.ContainsFunc(served.APIResources, func(s metav1.APIResource) bool { return s.Name == name }) {
			return fmt.Errorf("%w %s in %s: %s", ErrNotServed, name, a.groupVersion, a.remedy)
		}
	}
	return nil
}
