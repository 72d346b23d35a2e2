package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// PlacementRef names a Placement in the referrer's own namespace.
type PlacementRef struct {
	// Name of the Placement.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
}

// RemovalLimits slow down and cap how clusters leave.
type RemovalLimits struct {
	// Grace is how long a reachable cluster must stay out of the Placement before it leaves. The default is 1m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s or 5m"
	// +optional
	Grace *metav1.Duration `json:"grace,omitempty"`

	// Budget is how many clusters may leave in any hour without approval: a number, or a percent of the fleet,
	// rounded down. The default is 10%, but at least 10 clusters.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of clusters, or a percent from 0% to 100%"
	// +optional
	Budget *intstr.IntOrString `json:"budget,omitempty"`
}

// HeldRemoval is a set of clusters that would leave, and waits for approval.
type HeldRemoval struct {
	// ID names exactly this set. The annotation towline.io/approve-removal approves it.
	// +kubebuilder:validation:MaxLength=32
	ID string `json:"id"`
	// Count is the size of the set.
	Count int32 `json:"count"`
	// Clusters are the first of the set, by name.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// Mode says whose Applications are the authority on a cluster.
// +kubebuilder:validation:MaxLength=32
type Mode string

// The modes.
const (
	// ModeManaged clusters run what FleetApplications give them.
	ModeManaged Mode = "Managed"
	// ModeAutonomous clusters run their own Applications, which the hub only mirrors.
	ModeAutonomous Mode = "Autonomous"
)

// AppState is how one app stands on one cluster.
// +kubebuilder:validation:MaxLength=32
type AppState string

// The states of an app on a cluster. A client must tolerate others.
const (
	// AppStale has no fresh report. It is neither healthy nor failed.
	AppStale AppState = "Stale"
	// AppProgressing is on its way to what the ledger gave the cluster.
	AppProgressing AppState = "Progressing"
	// AppWaiting is held by one of Argo CD's sync windows. It counts as progressing, and does not time out.
	AppWaiting AppState = "Waiting"
	// AppHealthy is synced and healthy at what the ledger gave the cluster.
	AppHealthy AppState = "Healthy"
	// AppFailed has failed at the layer that is named beside it.
	AppFailed AppState = "Failed"
	// AppSkipped is selected, but Towline does not deliver to that cluster.
	AppSkipped AppState = "Skipped"
	// AppRemoving was ordered removed and is still there.
	AppRemoving AppState = "Removing"
	// AppRemoved was ordered removed and is gone.
	AppRemoved AppState = "Removed"
	// AppAhead holds something that this hub did not give it, and has refused the hub's order.
	AppAhead AppState = "Ahead"
)

// Layer is where in the chain from template to workload something failed.
// +kubebuilder:validation:MaxLength=32
type Layer string

// The layers, in the order that a change meets them. A client must tolerate others.
const (
	// LayerTemplate is the hub's rendering of the template for the cluster.
	LayerTemplate Layer = "Template"
	// LayerConflict is an Application of the same name that someone else owns.
	LayerConflict Layer = "Conflict"
	// LayerSpec is an Application that the spoke's API server or Argo CD does not accept.
	LayerSpec Layer = "Spec"
	// LayerProject is the AppProject: it is missing, or forbids something.
	LayerProject Layer = "Project"
	// LayerRepository is reaching the repository and finding the revision.
	LayerRepository Layer = "Repository"
	// LayerRender is Argo CD turning the source into manifests.
	LayerRender Layer = "Render"
	// LayerPermission is Kubernetes RBAC on the spoke.
	LayerPermission Layer = "Permission"
	// LayerApply is the sync itself, hooks included.
	LayerApply Layer = "Apply"
	// LayerWorkload is the health of what was applied.
	LayerWorkload Layer = "Workload"
	// LayerCheck is one of the app's checks.
	LayerCheck Layer = "Check"
)
