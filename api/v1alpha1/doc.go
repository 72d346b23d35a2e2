// Package v1alpha1 holds the kinds of the towline.io API group.
//
// +kubebuilder:object:generate=true
// +groupName=towline.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "towline.io", Version: "v1alpha1"}

// AddToScheme registers the kinds with a scheme.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&FleetApplication{}, &FleetApplicationList{},
		&FleetCluster{}, &FleetClusterList{},
		&FleetEnrollment{}, &FleetEnrollmentList{},
		&FleetInspection{}, &FleetInspectionList{},
		&FleetRollout{}, &FleetRolloutList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
