package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout takes each change through waves of clusters.
type Rollout struct {
	// Waves run in order. A cluster belongs to the first that takes it; those that none takes go last.
	// +kubebuilder:validation:MaxItems=20
	// +listType=map
	// +listMapKey=name
	// +optional
	Waves []Wave `json:"waves,omitempty"`

	// Timeout is how long a cluster may take to become healthy, counted while it is reachable. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s or 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// OnFailure is Rollback, the default, or Halt.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// Notify names the webhooks, set up by an administrator, that are told of each transition.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	// +optional
	Notify []string `json:"notify,omitempty"`
}

// FailurePolicy is what follows when a wave has more failures than it allows.
// +kubebuilder:validation:Enum=Rollback;Halt
type FailurePolicy string

// The failure policies.
const (
	// FailureRollback returns every touched cluster to the stable revision. If there is none, it halts.
	FailureRollback FailurePolicy = "Rollback"
	// FailureHalt leaves every cluster as it is.
	FailureHalt FailurePolicy = "Halt"
)

// Approval says whether a wave, or an InstallPlan, goes ahead by itself.
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

// The kinds of approval.
const (
	// ApprovalAutomatic starts a wave once the one before it has passed.
	ApprovalAutomatic Approval = "Automatic"
	// ApprovalManual also waits for a promotion.
	ApprovalManual Approval = "Manual"
)

// Wave is a group of clusters that get a change together. With no selector and no size it takes all that are left.
type Wave struct {
	// Name of the wave.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Selector takes the clusters whose ManagedCluster has these labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Size takes at most this many clusters: a number, or a percent of the rollout's, rounded up.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.endsWith('%')",message="must be a number of clusters from 1, or a percent from 1% to 100%"
	// +optional
	Size *intstr.IntOrString `json:"size,omitempty"`

	// Optional lets the wave pass although it is empty or offline. Otherwise it needs at least one fresh success.
	// +optional
	Optional bool `json:"optional,omitempty"`

	// Approval is Automatic, the default, or Manual, which holds the wave until it is promoted.
	// +optional
	Approval Approval `json:"approval,omitempty"`

	// Soak is how long each cluster must stay healthy. It starts again after a relapse.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration, such as 90s or 5m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Timeout replaces the rollout's for this wave.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s or 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// MaxConcurrent is how many clusters may be on their way at once: a number, or a percent of the wave, rounded up.
	// The default is all.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.endsWith('%')",message="must be a number of clusters from 1, or a percent from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// MaxFailures is how many clusters may fail: a number, or a percent of the wave, rounded down. The default is 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.endsWith('%')",message="must be a number of clusters, or a percent from 0% to 100%"
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// MaxOffline is how many clusters the wave may pass without: a number, or a percent of the wave, rounded down.
	// The default is 50%, and for an optional wave no limit.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.endsWith('%')",message="must be a number of clusters, or a percent from 0% to 100%"
	// +optional
	MaxOffline *intstr.IntOrString `json:"maxOffline,omitempty"`

	// Windows are the times at which the wave's clusters may be given a change. The default is always.
	// A rollback does not wait for one.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Windows []Window `json:"windows,omitempty"`
}

// Window is a recurring maintenance window.
type Window struct {
	// Schedule is when it opens, in cron's five fields.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-0-9A-Za-z*/,?]+( +[-0-9A-Za-z*/,?]+){4}$')",message="must have cron's five fields, such as '0 22 * * MON-FRI'"
	Schedule string `json:"schedule"`

	// Duration is how long it stays open.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 4h"
	Duration metav1.Duration `json:"duration"`

	// TimeZone is an IANA name, such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// Phase is how a rollout, a wave or a revision stands.
// +kubebuilder:validation:MaxLength=32
type Phase string

// The phases. A client must tolerate others.
const (
	// PhasePending is a wave whose turn has not come.
	PhasePending Phase = "Pending"
	// PhaseProgressing is under way.
	PhaseProgressing Phase = "Progressing"
	// PhaseSoaking is healthy, and waits for its soak to end.
	PhaseSoaking Phase = "Soaking"
	// PhaseAwaitingApproval waits for a promotion.
	PhaseAwaitingApproval Phase = "AwaitingApproval"
	// PhaseAwaitingWindow waits for a maintenance window.
	PhaseAwaitingWindow Phase = "AwaitingWindow"
	// PhasePaused waits to be resumed.
	PhasePaused Phase = "Paused"
	// PhaseStalled has too little fresh evidence to go on.
	PhaseStalled Phase = "Stalled"
	// PhaseCompleted has passed.
	PhaseCompleted Phase = "Completed"
	// PhaseRolledBack failed or was aborted, and its clusters were returned to the stable revision.
	PhaseRolledBack Phase = "RolledBack"
	// PhaseHalted failed or was aborted, and its clusters were left as they were.
	PhaseHalted Phase = "Halted"
	// PhaseSuperseded is a revision that another replaced before it had passed.
	PhaseSuperseded Phase = "Superseded"
)

// RolloutStatus describes the rollout that is in flight, or the last one.
type RolloutStatus struct {
	// ID names this rollout in the annotations that abort, retry or fully promote it.
	// +kubebuilder:validation:MaxLength=16
	ID string `json:"id"`
	// Revision is the one that it rolls out.
	Revision int64 `json:"revision"`
	// Phase is how it stands.
	Phase Phase `json:"phase"`
	// Message says why.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
	// Gate names the approval or soak that it waits at. The annotation towline.io/promote passes it.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Gate string `json:"gate,omitempty"`
	// Waves are the spec's, and one named "remaining" if they leave clusters out.
	// +kubebuilder:validation:MaxItems=21
	// +listType=atomic
	// +optional
	Waves []WaveStatus `json:"waves,omitempty"`
}

// WaveStatus counts a wave's clusters.
type WaveStatus struct {
	// Name of the wave.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Phase is Pending, Completed, or the rollout's own if it is at this wave.
	Phase Phase `json:"phase"`
	// Clusters is the size of the wave.
	Clusters int32 `json:"clusters"`
	// Progressing clusters were given the revision and are not healthy yet.
	Progressing int32 `json:"progressing"`
	// Soaking clusters are healthy at the revision, but not yet for long enough.
	Soaking int32 `json:"soaking"`
	// Healthy clusters have proved the revision.
	Healthy int32 `json:"healthy"`
	// Failed clusters have failed at the revision.
	Failed int32 `json:"failed"`
	// Stale clusters have no fresh report.
	Stale int32 `json:"stale"`
}

// RevisionStatus is one version of the template, with its sources pinned.
type RevisionStatus struct {
	// Number of the revision.
	Number int64 `json:"number"`
	// Generation is that of the spec that it was made from.
	Generation int64 `json:"generation"`
	// Created is when it was pinned.
	Created metav1.Time `json:"created"`
	// Phase is Progressing, Completed, RolledBack, Halted or Superseded.
	Phase Phase `json:"phase"`
	// Message says why it did not complete.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
	// CopyOf is the revision that an undo made this one from.
	// +optional
	CopyOf int64 `json:"copyOf,omitempty"`
	// Restorable is true while an undo can return to it.
	// +optional
	Restorable bool `json:"restorable,omitempty"`
	// Sources are the first few that were pinned.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Sources []PinnedSource `json:"sources,omitempty"`
}

// PinnedSource is a source with what its target revision stood for.
type PinnedSource struct {
	// RepoURL is the repository, without any credentials.
	// +kubebuilder:validation:MaxLength=256
	RepoURL string `json:"repoURL"`
	// Chart is set for a Helm repository.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Chart string `json:"chart,omitempty"`
	// TargetRevision is the branch, tag or range that the template names.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	TargetRevision string `json:"targetRevision,omitempty"`
	// Pin is the commit, chart version or digest that clusters are given.
	// +kubebuilder:validation:MaxLength=256
	Pin string `json:"pin"`
}
