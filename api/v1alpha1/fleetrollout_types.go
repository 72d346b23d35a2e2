package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetRollout is the ledger of one FleetApplication: which cluster is given which revision, and which is leaving.
// It lives in Towline's namespace, is named <namespace>.<name> after its app, and is written by the hub's leader alone.
// It has no status, since backups drop that. An Application that the hub delivers has one too, and so has its ApplicationSet,
// or its namespace if it is in no set, once any of their Applications has left.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=towline
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.application.kind`
// +kubebuilder:printcolumn:name="Namespace of app",type=string,JSONPath=`.spec.application.namespace`
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=`.spec.application.name`
// +kubebuilder:printcolumn:name="Sequence",type=integer,JSONPath=`.spec.sequence`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.spec.clusters`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.spec.heldRemoval.count`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="has(self.spec.application.kind) ? !self.metadata.name.contains('.') : self.metadata.name == self.spec.application.__namespace__ + '.' + self.spec.application.name",message="the name must be <namespace>.<name> of a FleetApplication, and have no dot for any other kind"
type FleetRollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetRolloutSpec `json:"spec"`
}

// FleetRolloutSpec is the stored ledger.
type FleetRolloutSpec struct {
	// Application is what the ledger is for, by name, so that it still matches after a restore.
	Application ApplicationRef `json:"application"`

	// Sequence is the number of the newest order, for display.
	// +optional
	Sequence int64 `json:"sequence"`

	// Clusters is how many clusters the ledger names, for display.
	// +optional
	Clusters int32 `json:"clusters"`

	// HeldRemoval is set while the removal of an ApplicationSet's or a namespace's Applications waits for approval.
	// +optional
	HeldRemoval *HeldApplications `json:"heldRemoval,omitempty"`

	// Format is the version of the payload.
	// +kubebuilder:validation:Minimum=1
	Format int32 `json:"format"`

	// Payload is private to the hub.
	// +kubebuilder:validation:MaxLength=1048576
	Payload []byte `json:"payload"`
}

// HeldApplications are Applications that would be removed from their clusters.
type HeldApplications struct {
	HeldRemoval `json:",inline"`
	// Message says why they are held.
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message"`
}

// The kinds besides FleetApplication that have a ledger. A namespace's is for its Applications that are in no set.
const (
	KindApplication    = "Application"
	KindApplicationSet = "ApplicationSet"
	KindNamespace      = "Namespace"
)

// ApplicationRef names a FleetApplication, an object of Argo CD's on the hub, or a namespace of those.
type ApplicationRef struct {
	// Kind is absent for a FleetApplication.
	// +kubebuilder:validation:Enum=Application;ApplicationSet;Namespace
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace of the app.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Name of the app.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// FleetRolloutList is a list of FleetRollouts.
// +kubebuilder:object:root=true
type FleetRolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetRollout `json:"items"`
}
