package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Verb is what a command does.
// +kubebuilder:validation:MaxLength=32
type Verb string

// The verbs, as in Argo CD.
const (
	VerbSync      Verb = "Sync"
	VerbRefresh   Verb = "Refresh"
	VerbTerminate Verb = "Terminate"
)

// Command asks Argo CD to do something once.
// +kubebuilder:object:generate=false
type Command struct {
	// Issued is the time by the hub's clock. Its Unix milliseconds are the command's sequence, and a cluster runs only
	// a higher one than it last ran, so an annotation that is restored or applied again runs nothing twice.
	Issued metav1.MicroTime `json:"issued"`
	// Timeout is how long after that a cluster may still start it: 1h by default, and at most 168h.
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Verb is Sync, Refresh or Terminate.
	Verb Verb `json:"verb"`
	// Prune lets a sync delete what is no longer in the source.
	Prune bool `json:"prune,omitempty"`
	// Hard has a refresh bypass Argo CD's cache of manifests.
	Hard bool `json:"hard,omitempty"`

	// Clusters and Selector, on a FleetApplication, narrow it to those of its clusters that match both.
	// The selector is in kubectl's form, and is matched once, against the ManagedClusters' labels.
	Clusters []string `json:"clusters,omitempty"`
	Selector string   `json:"selector,omitempty"`

	// Application, on a FleetCluster, names the Application.
	Application string `json:"application,omitempty"`
}

// CommandState is how a command stands on one cluster.
// +kubebuilder:validation:MaxLength=32
type CommandState string

// The states of a command. A client must tolerate others.
const (
	// CommandPending has not started: the cluster is offline, or a sync window or another sync holds it.
	CommandPending CommandState = "Pending"
	// CommandRunning has started, and will not be started again.
	CommandRunning CommandState = "Running"
	// CommandSucceeded has ended well.
	CommandSucceeded CommandState = "Succeeded"
	// CommandFailed has ended badly.
	CommandFailed CommandState = "Failed"
	// CommandRefused will not run on that cluster.
	CommandRefused CommandState = "Refused"
	// CommandExpired was not known to have started before its timeout.
	CommandExpired CommandState = "Expired"
)

// CommandOutcome is a cluster's answer to a command.
type CommandOutcome struct {
	// Sequence identifies the command.
	Sequence int64 `json:"sequence"`
	// State is Pending, Running, Succeeded, Failed, Refused or Expired.
	State CommandState `json:"state"`
	// Message says why, cut short.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}

// CommandStatus is how an app's newest command stands across its clusters. The counts add up to the clusters that it chose.
type CommandStatus struct {
	// Sequence identifies the command: the Unix milliseconds of its time of issue.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// Verb is Sync, Refresh or Terminate.
	// +optional
	Verb Verb `json:"verb,omitempty"`
	// Expires is when clusters may no longer start it.
	// +optional
	Expires metav1.Time `json:"expires,omitzero"`
	// Rejected says why the annotation is not obeyed. The rest then describes the last command that was.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Rejected string `json:"rejected,omitempty"`

	// Pending clusters have not started it.
	Pending int32 `json:"pending"`
	// Running clusters have started it.
	Running int32 `json:"running"`
	// Succeeded clusters have ended it well.
	Succeeded int32 `json:"succeeded"`
	// Failed clusters have ended it badly, refused it, or let it expire.
	Failed int32 `json:"failed"`

	// Clusters are the first outcomes, worst first.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Clusters []ClusterCommand `json:"clusters,omitempty"`
}

// ClusterCommand is how a command stands on one cluster.
type ClusterCommand struct {
	// Name of the cluster.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// State is Pending, Running, Succeeded, Failed, Refused or Expired.
	State CommandState `json:"state"`
	// Message says why, cut short.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}
