package v1alpha1

// Annotations through which an operator acts. Each names what it is meant for, so a late or forgotten one passes nothing newer.
const (
	// AnnotationApproveRemoval, on a FleetApplication or FleetEnrollment, approves the removal whose status.heldRemoval.id it holds.
	AnnotationApproveRemoval = "towline.io/approve-removal"
	// AnnotationTakeOver, on a FleetApplication, lets a hub that is behind its agents overwrite them. It holds status.epoch.
	AnnotationTakeOver = "towline.io/take-over"
	// AnnotationForget, on a FleetCluster, retires a cluster that is gone for good. It holds status.link.claim,
	// so it lapses if the cluster connects again.
	AnnotationForget = "towline.io/forget"
)

// AnnotationLeaving, on a FleetCluster, holds the time at which the hub began to unenrol the cluster. From then on
// the cluster is given nothing, and its agent is told to release what it holds.
const AnnotationLeaving = "towline.io/leaving"

// LabelEnrollment, on a FleetCluster, names the FleetEnrollment that gives the cluster its agent.
const LabelEnrollment = "towline.io/enrollment"

// LabelReplica, set to "true", marks the Lease of a hub process.
const LabelReplica = "towline.io/replica"

// Condition types of a FleetApplication or FleetEnrollment. The first three follow kstatus.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	ConditionRemovalHeld = "RemovalHeld"
)

// Condition types of a FleetCluster.
const (
	// ConditionConnected is True while a hub replica holds the cluster's stream.
	ConditionConnected = "Connected"
	// ConditionFresh is True while the agent is heard from and its Argo CD is reconciling.
	ConditionFresh = "Fresh"
	// ConditionReleased is True once the agent of a cluster that is leaving has let go of its Applications.
	ConditionReleased = "Released"
)

// ReasonHubBehind marks a FleetApplication as Stalled because clusters hold something that this hub did not give them.
const ReasonHubBehind = "HubBehind"
