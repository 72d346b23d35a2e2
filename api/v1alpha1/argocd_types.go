package v1alpha1

// ArgoCD describes a spoke's Argo CD instance.
type ArgoCD struct {
	// Namespace is the instance's namespace, where the agent puts Applications.
	// +kubebuilder:default=openshift-gitops
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}
