// Package scheme lists the kinds that the hub works with.
package scheme

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"

	"towline.io/towline/api/v1alpha1"
)

// New returns a scheme of Kubernetes', OCM's and Towline's kinds.
func New() *runtime.Scheme {
	s := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme,
		clusterv1.Install, clusterv1beta1.Install, clusterv1beta2.Install, addonv1beta1.Install, workv1.Install)
	utilruntime.Must(kinds.AddToScheme(s))
	return s
}
