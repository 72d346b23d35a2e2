package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FleetApplication runs an Argo CD Application on every cluster that a Placement selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=fapp,categories=towline
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=`.status.summary.selected`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.summary.updated`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.summary.healthy`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.summary.failed`
// +kubebuilder:printcolumn:name="Stale",type=integer,JSONPath=`.status.summary.stale`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.heldRemoval.count`
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementRef.name`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must be at most 63 characters, since it names the Application"
type FleetApplication struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetApplicationSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration: 0}
	// +optional
	Status FleetApplicationStatus `json:"status,omitzero"`
}

// FleetApplicationSpec says what to run, and where.
type FleetApplicationSpec struct {
	// PlacementRef names the Placement, in this namespace, that selects the clusters.
	PlacementRef PlacementRef `json:"placementRef"`

	// Template is the Application. Each string value in it is a Go template over
	// .cluster.name, .cluster.labels, .cluster.annotations and .cluster.claims.
	Template ApplicationTemplate `json:"template"`

	// Overrides patch the template for some clusters, in order.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// Rollout takes each change through waves. Without it, every cluster gets a change at once and none is rolled back.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// Checks must pass on a cluster for the app to be healthy there.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// Adopt takes over an Application of the same name that is already on a cluster, if it has no other owner and is in
	// the same project. Its workloads stay. Without this, such a cluster fails at layer Conflict.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// Removal says what happens on a cluster that leaves.
	// +optional
	Removal Removal `json:"removal,omitzero"`
}

// ApplicationTemplate is an Argo CD Application, less what Towline fills in.
// +kubebuilder:validation:XValidation:rule="(has(self.metadata) && has(self.metadata.name) ? self.metadata.name : \"\") == (has(oldSelf.metadata) && has(oldSelf.metadata.name) ? oldSelf.metadata.name : \"\")",message="metadata.name is immutable: Argo CD tracks workloads by it"
type ApplicationTemplate struct {
	// Metadata is the Application's name, labels and annotations.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`

	// Spec is the Application's spec. Its destination is always the cluster itself, so it names only a namespace.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
}

// TemplateMetadata is the part of an Application's metadata that a team chooses.
type TemplateMetadata struct {
	// Name of the Application; by default the FleetApplication's. It is never templated.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be a lower-case DNS name, and cannot be templated"
	// +optional
	Name string `json:"name,omitempty"`

	// Labels of the Application.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations of the Application.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Override patches the template for the clusters that it selects.
type Override struct {
	// Selector matches the ManagedCluster's labels.
	Selector metav1.LabelSelector `json:"selector"`

	// Patch is a JSON merge patch on the template: null removes a field, and a list replaces a list.
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch runtime.RawExtension `json:"patch"`
}

// RemovalPolicy is what becomes of the workloads on a cluster that leaves.
// +kubebuilder:validation:Enum=Delete;Orphan
type RemovalPolicy string

// The removal policies.
const (
	// RemovalDelete deletes the Application and its workloads.
	RemovalDelete RemovalPolicy = "Delete"
	// RemovalOrphan deletes the Application and leaves its workloads running.
	RemovalOrphan RemovalPolicy = "Orphan"
)

// Removal says what happens on a cluster that leaves, and how many may.
type Removal struct {
	// Policy is Delete, the default, or Orphan.
	// +optional
	Policy RemovalPolicy `json:"policy,omitempty"`

	RemovalLimits `json:",inline"`
}

// FleetApplicationStatus is how the app stands across the fleet.
// +structType=atomic
type FleetApplicationStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Epoch names this hub's line of orders for the app. It changes on a restore and on a take-over.
	// +kubebuilder:validation:MaxLength=16
	// +optional
	Epoch string `json:"epoch,omitempty"`

	// Revision is the one that the clusters should run.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// StableRevision is the last that passed every wave.
	// +optional
	StableRevision int64 `json:"stableRevision,omitempty"`

	// Refreshed is the last value of the annotation towline.io/refresh for which the sources have been resolved.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Refreshed string `json:"refreshed,omitempty"`

	// Rollout is the one in flight, or the last.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// History has the latest revisions, newest first.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	History []RevisionStatus `json:"history,omitempty"`

	// Summary counts the clusters.
	// +optional
	Summary Summary `json:"summary"`

	// Clusters are those that most need attention, worst first. Healthy ones are not listed.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Clusters []ClusterState `json:"clusters,omitempty"`

	// Command is the newest one in the annotation towline.io/command.
	// +optional
	Command *CommandStatus `json:"command,omitempty"`

	// HeldRemoval is set while the condition RemovalHeld is True.
	// +optional
	HeldRemoval *HeldRemoval `json:"heldRemoval,omitempty"`

	// Conditions are Ready, Reconciling, Stalled, RemovalHeld and Pinned.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Summary counts an app's clusters. Healthy, progressing, failed, stale and skipped add up to selected.
type Summary struct {
	// Selected clusters are in the Placement, or have left it and not yet been let go.
	Selected int32 `json:"selected"`
	// Updated clusters have confirmed that they hold status.revision.
	Updated int32 `json:"updated"`
	// Healthy clusters are synced and healthy at the revision that they were given.
	Healthy int32 `json:"healthy"`
	// Progressing clusters are on their way to it.
	Progressing int32 `json:"progressing"`
	// Failed clusters name a layer and a message.
	Failed int32 `json:"failed"`
	// Stale clusters have no fresh report.
	Stale int32 `json:"stale"`
	// Skipped clusters are selected, but Towline does not deliver to them.
	Skipped int32 `json:"skipped"`
	// Leaving clusters were ordered to remove the app and have not confirmed. They do not count as selected.
	Leaving int32 `json:"leaving"`
	// Adopted clusters had the Application before the app took it over.
	// +optional
	Adopted int32 `json:"adopted,omitempty"`
}

// ClusterState is how the app stands on one cluster.
type ClusterState struct {
	// Name of the cluster.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	Outcome `json:",inline"`
}

// Outcome is a state with its cause and its age.
type Outcome struct {
	// State is Healthy, Progressing, Waiting, Failed, Stale, Skipped, Removing, Removed or Ahead.
	State AppState `json:"state"`
	// Layer is where it failed or waits.
	// +optional
	Layer Layer `json:"layer,omitempty"`
	// Message says why, cut short.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
	// Since is when the state began, by the hub's clock. For a stale cluster it is the last contact.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
}

// FleetApplicationList is a list of FleetApplications.
// +kubebuilder:object:root=true
type FleetApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetApplication `json:"items"`
}
