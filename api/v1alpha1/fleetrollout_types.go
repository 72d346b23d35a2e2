package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetRollout is the ledger of one FleetApplication: which cluster is given which revision, and which is leaving.
// It lives in Towline's namespace, is named <namespace>.<name> after its app, and is written by the hub's leader alone.
// It has no status, since backups drop that.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=towline
// +kubebuilder:printcolumn:name="Namespace of app",type=string,JSONPath=`.spec.application.namespace`
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=`.spec.application.name`
// +kubebuilder:printcolumn:name="Sequence",type=integer,JSONPath=`.spec.sequence`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.spec.clusters`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == self.spec.application.__namespace__ + '.' + self.spec.application.name",message="the name must be <namespace>.<name> of the application"
type FleetRollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetRolloutSpec `json:"spec"`
}

// FleetRolloutSpec is the stored ledger.
type FleetRolloutSpec struct {
	// Application is the FleetApplication, by name, so that it still matches after a restore.
	Application ApplicationRef `json:"application"`

	// Sequence is the number of the newest order, for display.
	// +optional
	Sequence int64 `json:"sequence"`

	// Clusters is how many clusters the ledger names, for display.
	// +optional
	Clusters int32 `json:"clusters"`

	// Format is the version of the payload.
	// +kubebuilder:validation:Minimum=1
	Format int32 `json:"format"`

	// Payload is private to the hub.
	// +kubebuilder:validation:MaxLength=1048576
	Payload []byte `json:"payload"`
}

// ApplicationRef names a FleetApplication.
type ApplicationRef struct {
	// Namespace of the app.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Name of the app.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
}

// FleetRolloutList is a list of FleetRollouts.
// +kubebuilder:object:root=true
type FleetRolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetRollout `json:"items"`
}
