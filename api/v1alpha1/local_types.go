package v1alpha1

// Local is what a cluster's Argo CD holds that Towline does not own. It is as old as the condition Fresh says.
type Local struct {
	// Total counts the Applications, listed or not.
	// +optional
	Total int32 `json:"total,omitempty"`

	// Healthy counts those that are both Synced and Healthy. It is zero while the cluster is stale.
	// +optional
	Healthy int32 `json:"healthy,omitempty"`

	// Applications are sorted by name. If there are too many, healthy ones are left out first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Applications []LocalApplication `json:"applications,omitempty"`

	// Projects are the first AppProjects of an autonomous cluster, by name.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Projects []LocalProject `json:"projects,omitempty"`

	// Message says what is not reported or not mirrored, and why.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}

// LocalApplication is one of a cluster's own Applications, in Argo CD's words.
type LocalApplication struct {
	// Name of the Application.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Project is its AppProject.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Project string `json:"project,omitempty"`
	// Sync is Synced, OutOfSync or Unknown, which it always is while the cluster is stale.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Sync string `json:"sync,omitempty"`
	// Health is Healthy, Progressing, Degraded, Suspended, Missing or Unknown, which it always is while the cluster is stale.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Health string `json:"health,omitempty"`
	// Revision is the commit or chart version that its first source was last compared with.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	Revision string `json:"revision,omitempty"`
	// Operation is the phase of its last sync, unless that succeeded.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Operation string `json:"operation,omitempty"`
	// Message says what is wrong, cut short. Only the first few Applications have one.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Message string `json:"message,omitempty"`
}

// LocalProject is one of a cluster's own AppProjects. Its lists are cut short.
type LocalProject struct {
	// Name of the AppProject.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// SourceRepos are the patterns of the repositories that it allows.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	SourceRepos []string `json:"sourceRepos,omitempty"`
	// Namespaces are the patterns of the namespaces that it may deploy to.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`
}
