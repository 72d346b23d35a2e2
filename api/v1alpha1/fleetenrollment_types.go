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
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.conditions[?(@.type=="AgentUpToDate")].reason`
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

	// Mode is Managed, the default, or Autonomous. A FleetCluster can override it.
	// +kubebuilder:validation:Enum=Managed;Autonomous
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// ArgoCD describes Argo CD on those clusters.
	// +kubebuilder:default={}
	// +optional
	ArgoCD ArgoCD `json:"argoCD,omitzero"`

	// Checks says how the agents run the apps' checks.
	// +optional
	Checks CheckSettings `json:"checks,omitzero"`

	// AgentConfigs name AddOnDeploymentConfigs in this namespace, for each cluster whose ManagedClusterAddOn names none.
	// A later one overrides what it sets. While one is missing, those clusters keep the manifests that they have.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	AgentConfigs []AgentConfigRef `json:"agentConfigs,omitempty"`

	// AgentUpgrade says how a new agent image is tried before every cluster gets it.
	// +optional
	AgentUpgrade AgentUpgrade `json:"agentUpgrade,omitzero"`

	// Removal limits how clusters lose the agent. Their workloads keep running.
	// +optional
	Removal RemovalLimits `json:"removal,omitzero"`
}

// CheckSettings are the addresses that checks use, which a team cannot choose.
type CheckSettings struct {
	// Prometheus answers Prometheus checks, which fail without it. Every team that deploys to the cluster can query all its metrics.
	// +optional
	Prometheus *Prometheus `json:"prometheus,omitempty"`

	// Tunnel is the host:port of an HTTP CONNECT proxy in the cluster, through which HTTP checks reach Services.
	// It is for namespaces that admit a gateway but not the agent. The default is a direct connection.
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*)?:[1-9][0-9]{0,4}$') && int(self.split(':')[1]) <= 65535",message="must be host:port, such as gateway.mesh.svc:3128"
	// +optional
	Tunnel string `json:"tunnel,omitempty"`
}

// Prometheus is a server with Prometheus's query API, as each cluster's agent reaches it.
// +kubebuilder:validation:XValidation:rule="!has(self.openShiftMonitoring) || !self.openShiftMonitoring || self.url.startsWith('https://')",message="openShiftMonitoring sends a token, so the url must be https"
type Prometheus struct {
	// URL is the part before /api/v1/query, such as https://thanos-querier.openshift-monitoring.svc:9091.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#$ ]+(/[^?#$ ]*)?$') && isURL(self)",message="must be an http or https URL with no credentials, query or $"
	URL string `json:"url"`

	// OpenShiftMonitoring makes the agent send its service account's token and trust only OpenShift's service CA,
	// and gives it the right to query the cluster's monitoring.
	// +optional
	OpenShiftMonitoring bool `json:"openShiftMonitoring,omitempty"`
}

// AgentConfigRef names an AddOnDeploymentConfig in the enrollment's namespace.
type AgentConfigRef struct {
	// Name is the AddOnDeploymentConfig's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// AgentUpgrade gives a new agent image to a few canaries, and to the other clusters once those have come back.
type AgentUpgrade struct {
	// CanarySelector picks the canaries by their ManagedClusters' labels; at most 100 are used.
	// The default is 5% of the enrollment's clusters, rounded up, and at most 10.
	// +optional
	CanarySelector *metav1.LabelSelector `json:"canarySelector,omitempty"`

	// Soak is how long all canaries must stay connected and fresh on the new image. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration, such as 90s or 5m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Timeout is how long a canary may take to come back before the upgrade is reported as halted. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s or 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// FleetEnrollmentStatus counts the enrollment's clusters.
type FleetEnrollmentStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Enrolled clusters belong to this enrollment.
	// +optional
	Enrolled int32 `json:"enrolled"`
	// Fresh clusters are enrolled and heard from.
	// +optional
	Fresh int32 `json:"fresh"`
	// Overlapping clusters are selected, but an older enrollment keeps them.
	// +optional
	Overlapping int32 `json:"overlapping,omitempty"`

	// HeldRemoval is set while the condition RemovalHeld is True.
	// +optional
	HeldRemoval *HeldRemoval `json:"heldRemoval,omitempty"`

	// Conditions are Ready, Reconciling, Stalled, RemovalHeld, AgentUpToDate and SettingsUpToDate.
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
