package v1alpha1

// ArgoCD describes a spoke's Argo CD instance.
type ArgoCD struct {
	// Namespace is the instance's namespace, where the agent puts Applications.
	// +kubebuilder:default=openshift-gitops
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// ReportOperator also reports the Subscription, InstallPlan and ClusterServiceVersion of an operator that is
	// already there. It lets the agent read those kinds in every namespace. Install implies it.
	// +optional
	ReportOperator bool `json:"reportOperator,omitempty"`

	// Install installs OpenShift GitOps through OLM, and an instance, where they are missing. What exists is never
	// changed, and nothing is ever uninstalled. Without it, the agent uses the instance that is there.
	// +optional
	Install *ArgoCDInstall `json:"install,omitempty"`

	// Settings are written to the instance on every cluster, canaries first. An empty value removes all that Towline
	// wrote. Without the field, Towline leaves the instance's settings as they are.
	// +optional
	Settings *ArgoCDSettings `json:"settings,omitempty"`

	// SettingsRollout says how changed settings are tried before every cluster gets them.
	// +optional
	SettingsRollout SettingsRollout `json:"settingsRollout,omitzero"`
}

// ArgoCDInstall describes a new Subscription to OpenShift GitOps, and a new instance.
//
// +kubebuilder:validation:XValidation:rule="!has(self.approvedCSV) || self.approval == 'Manual'",message="approvedCSV needs approval: Manual, since OLM otherwise installs every version"
type ArgoCDInstall struct {
	// Channel is the operator's update channel. A minor version's channel brings only its patches.
	// +kubebuilder:default=gitops-1.21
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$`
	// +optional
	Channel string `json:"channel,omitempty"`

	// Approval is Manual if each InstallPlan, the first included, waits to be approved.
	// +kubebuilder:default=Manual
	// +optional
	Approval Approval `json:"approval,omitempty"`

	// ApprovedCSV names the one version, such as openshift-gitops-operator.v1.21.1, whose InstallPlan the agent
	// approves for a Subscription that it made. A new Subscription starts at that version.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule=`self.matches('^openshift-gitops-operator[.]v[0-9][-.a-z0-9]*$')`,message="must name a ClusterServiceVersion, such as openshift-gitops-operator.v1.21.1"
	// +optional
	ApprovedCSV string `json:"approvedCSV,omitempty"`

	// Source is the CatalogSource that has the operator.
	// +kubebuilder:default=redhat-operators
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	Source string `json:"source,omitempty"`

	// SourceNamespace is that CatalogSource's namespace.
	// +kubebuilder:default=openshift-marketplace
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	SourceNamespace string `json:"sourceNamespace,omitempty"`

	// DeployTo says where a new instance may deploy.
	DeployTo DeployTo `json:"deployTo"`
}

// DeployTo is what a new instance is granted. A grant stays on a cluster when it is taken out of here, since
// workloads may depend on it.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.clusterRole)",message="set either namespaces, or clusterRole for the whole cluster"
type DeployTo struct {
	// Namespaces are created if need be, and given to the instance unless another one manages them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// ClusterRole makes the instance cluster-scoped, and is bound to its application controller in every namespace.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-_.:a-zA-Z0-9]*$`
	// +optional
	ClusterRole string `json:"clusterRole,omitempty"`
}
