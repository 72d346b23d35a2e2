package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetEnrollment gives the agent to every cluster that a Placement selects. It counts only in Towline's namespace.
// Of two that select the same cluster, the older keeps it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=fenroll,categories=towline
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementRef.name`
// +kubebuilder:printcolumn:name="Enrolled",type=integer,JSONPath=`.status.enrolled`
// +kubebuilder:printcolumn:name="Fresh",type=integer,JSONPath=`.status.fresh`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.heldRemoval.count`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must be at most 63 characters, since it becomes a label value"
type FleetEnrollment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetEnrollmentSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration: 0}
	// +optional
	Status FleetEnrollmentStatus `json:"status,omitzero"`
}

// FleetEnrollmentSpec says which clusters get the agent, and where their Argo CD is.
type FleetEnrollmentSpec struct {
	// PlacementRef names the Placement, in this namespace, that selects the clusters.
	PlacementRef PlacementRef `json:"placementRef"`

	// ArgoCD describes Argo CD on those clusters.
	// +kubebuilder:default={}
	// +optional
	ArgoCD ArgoCD `json:"argoCD,omitzero"`

	// Removal limits how clusters lose the agent. Their workloads keep running.
	// +optional
	Removal RemovalLimits `json:"removal,omitzero"`
}

// FleetEnrollmentStatus counts the enrolment's clusters.
type FleetEnrollmentStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Enrolled clusters belong to this enrolment.
	// +optional
	Enrolled int32 `json:"enrolled"`
	// Fresh clusters are enrolled and heard from.
	// +optional
	Fresh int32 `json:"fresh"`
	// Overlapping clusters are selected, but an older enrolment keeps them.
	// +optional
	Overlapping int32 `json:"overlapping,omitempty"`

	// HeldRemoval is set while the condition RemovalHeld is True.
	// +optional
	HeldRemoval *HeldRemoval `json:"heldRemoval,omitempty"`

	// Conditions are Ready, Reconciling, Stalled and RemovalHeld.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// FleetEnrollmentList is a list of FleetEnrollments.
// +kubebuilder:object:root=true
type FleetEnrollmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetEnrollment `json:"items"`
}
