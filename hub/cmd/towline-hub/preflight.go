package main

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// requirement is an API that the hub cannot run without.
type requirement struct {
	groupVersion string
	resources    []string
	remedy       string
}

// requirements are in the order that puts the root cause first.
func requirements(o options) []requirement {
	const (
		noOCM  = "it is not an Open Cluster Management hub; install Towline on the hub of RHACM 2.16 or later, or of OCM 1.2 or later"
		oldOCM = "upgrade it to RHACM 2.16 or later, or to OCM 1.2 or later"
	)
	all := []requirement{
		{"cluster.open-cluster-management.io/v1", []string{"managedclusters"}, noOCM},
		{"cluster.open-cluster-management.io/v1beta1", []string{"placements", "placementdecisions"}, noOCM},
		{"work.open-cluster-management.io/v1", []string{"manifestworks"}, noOCM},
		{"cluster.open-cluster-management.io/v1beta2", []string{"managedclustersets", "managedclustersetbindings"}, oldOCM},
		{"addon.open-cluster-management.io/v1beta1", []string{"clustermanagementaddons", "managedclusteraddons", "addondeploymentconfigs"}, oldOCM},
		{"towline.io/v1alpha1", []string{"fleetapplications", "fleetclusters", "fleetenrollments", "fleetinspections", "fleetrollouts"},
			"apply the chart's CRDs with `helm show crds CHART | kubectl apply --server-side -f -`"},
	}
	if o.advertiseRoute != "" {
		all = append(all, requirement{"route.openshift.io/v1", []string{"routes"},
			"it is not OpenShift; set the chart's expose.type to LoadBalancer, or give expose.address"})
	}
	return all
}

// preflight names the first API that is missing. Without it, caches would wait for that API and never say why.
func preflight(cfg *rest.Config, required []requirement) error {
	apis, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return err
	}
	for _, r := range required {
		served, err := apis.ServerResourcesForGroupVersion(r.groupVersion)
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("this cluster does not serve %s: %s", r.groupVersion, r.remedy)
		}
		if err != nil {
			return fmt.Errorf("ask the API server for %s: %w", r.groupVersion, err)
		}
		for _, name := range r.resources {
			if !slices.ContainsFunc(served.APIResources, func(s metav1.APIResource) bool { return s.Name == name }) {
				return fmt.Errorf("this cluster does not serve %s in %s: %s", name, r.groupVersion, r.remedy)
			}
		}
	}
	return nil
}
