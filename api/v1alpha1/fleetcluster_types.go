package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetCluster is the hub's view of one enrolled cluster. It is named as the ManagedCluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=fcluster,categories=towline
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Fresh",type=string,JSONPath=`.status.conditions[?(@.type=="Fresh")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Fresh")].reason`
// +kubebuilder:printcolumn:name="Last contact",type=date,JSONPath=`.status.link.lastContact`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,JSONPath=`.spec.suspended`,priority=1
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.agent.version`
// +kubebuilder:printcolumn:name="Replica",type=string,JSONPath=`.status.link.replica`,priority=1
// +kubebuilder:printcolumn:name="Certificate expiry",type=string,JSONPath=`.status.agent.certificateExpiry`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name must be a ManagedCluster's, at most 63 characters"
type FleetCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec FleetClusterSpec `json:"spec,omitzero"`
	// +optional
	Status FleetClusterStatus `json:"status,omitzero"`
}

// FleetClusterSpec is an administrator's.
type FleetClusterSpec struct {
	// Mode overrides the enrollment's. A lock on the cluster itself overrules both.
	// +kubebuilder:validation:Enum=Managed;Autonomous
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// Suspended stops Towline from writing anything to the cluster's Argo CD. The agent still reports.
	// +optional
	Suspended bool `json:"suspended,omitempty"`

	// Revoked ends the cluster's stream, refuses new ones and stops the renewal of its certificate.
	// Its workloads keep running.
	// +optional
	Revoked bool `json:"revoked,omitempty"`
}

// FleetClusterStatus is written by the hub replica that holds the cluster's stream.
// +structType=atomic
type FleetClusterStatus struct {
	// Link says which replica holds the stream.
	// +optional
	Link Link `json:"link,omitzero"`

	// Agent describes the agent that last connected.
	// +optional
	Agent Agent `json:"agent,omitzero"`

	// Mode is the one that the agent last said it is in.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// ModeLocked is true if the cluster's owner has chosen the mode, so that the hub cannot change it.
	// +optional
	ModeLocked bool `json:"modeLocked,omitempty"`

	// CommandsAllowed is true if the cluster's owner lets the hub command the Applications that Towline does not own.
	// +optional
	CommandsAllowed bool `json:"commandsAllowed,omitempty"`

	// Command is the answer to the newest command in the annotation towline.io/command.
	// +optional
	Command CommandOutcome `json:"command,omitzero"`

	// Local is what the cluster's Argo CD holds that Towline does not own.
	// +optional
	Local Local `json:"local,omitzero"`

	// ArgoCD is the cluster's Argo CD, layer by layer, as the agent last reported it.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	ArgoCD []Component `json:"argoCD,omitempty"`

	// Settings is how the enrollment's Argo CD settings stand, as the agent last reported it.
	// +optional
	Settings SettingsStatus `json:"settings,omitzero"`

	// Apps are the apps that the agent holds, sorted by name.
	// +kubebuilder:validation:MaxItems=2000
	// +listType=atomic
	// +optional
	Apps []AppStatus `json:"apps,omitempty"`

	// Conditions are Connected and Fresh, and Released on a cluster that is leaving or has left.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Link is a replica's claim on a cluster.
type Link struct {
	// Replica names the hub process that holds the claim, and its Lease. If that Lease has lapsed, the status is stale.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Replica string `json:"replica,omitempty"`

	// Claim rises with each new stream, so that the newer of two wins.
	// +optional
	Claim int64 `json:"claim,omitempty"`

	// LastContact is when the agent was last heard. Heartbeats cause no write, so it is set only once the link is lost.
	// +optional
	LastContact metav1.Time `json:"lastContact,omitzero"`
}

// Agent describes a cluster's agent.
type Agent struct {
	// Version of the agent.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Version string `json:"version,omitempty"`

	// Image is the one that the hub gave the agent, before any registry mirror.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Image string `json:"image,omitempty"`

	// Protocol is the version of the wire protocol in use.
	// +optional
	Protocol int32 `json:"protocol,omitempty"`

	// CertificateExpiry is when the certificate that opened the stream expires.
	// +optional
	CertificateExpiry metav1.Time `json:"certificateExpiry,omitzero"`

	// TrustedCAs are the CAs by which the agent knows the hub: the first 16 hex digits of each certificate's SHA-256.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=16
	// +listType=atomic
	// +optional
	TrustedCAs []string `json:"trustedCAs,omitempty"`
}

// Component is one layer of a cluster's Argo CD. Each can be ready while the next is not.
type Component struct {
	// Name is Subscription, InstallPlan, ClusterServiceVersion, Instance, Controller or Access. A client must tolerate others.
	// +kubebuilder:validation:MaxLength=64
	Name string `json:"name"`
	// Ready is true if this layer has done its part.
	Ready bool `json:"ready"`
	// Reason says why, in one word.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Reason string `json:"reason,omitempty"`
	// Version of what it installs or runs.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Version string `json:"version,omitempty"`
	// Message says what to do.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}

// AppStatus is the agent's answer to the newest order for one app.
type AppStatus struct {
	// Name is the FleetApplication's namespace/name.
	// +kubebuilder:validation:MaxLength=320
	Name string `json:"name"`

	// Epoch identifies, with the sequence, the order that this is about.
	// +kubebuilder:validation:MaxLength=16
	// +optional
	Epoch string `json:"epoch,omitempty"`
	// Sequence is the order's number within its epoch.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`

	// Unclaimed is true when no ledger on this hub gives the cluster that app. It is left running.
	// +optional
	Unclaimed bool `json:"unclaimed,omitempty"`

	// Soaked is true once the app has been healthy for as long as its wave asks.
	// +optional
	Soaked bool `json:"soaked,omitempty"`

	// Adopted is true if the Application was there before the app, which took it over.
	// +optional
	Adopted bool `json:"adopted,omitempty"`

	// Command is the answer to the newest command for the app that reached the cluster.
	// +optional
	Command CommandOutcome `json:"command,omitzero"`

	Outcome `json:",inline"`
}

// FleetClusterList is a list of FleetClusters.
// +kubebuilder:object:root=true
type FleetClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetCluster `json:"items"`
}
