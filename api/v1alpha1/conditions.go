package v1alpha1

// Condition types of a FleetApplication or FleetEnrollment. The first three follow kstatus.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	ConditionRemovalHeld = "RemovalHeld"
)

// ConditionPinned, on a FleetApplication, is False while a source cannot be resolved, or pinning is off.
const ConditionPinned = "Pinned"

// ConditionAgentUpToDate, on a FleetEnrollment, is True when all its clusters are given the hub's agent image.
const ConditionAgentUpToDate = "AgentUpToDate"

// ConditionSettingsUpToDate, on a FleetEnrollment with Argo CD settings, is True when they have passed the canaries
// and every fresh cluster that takes settings has them.
const ConditionSettingsUpToDate = "SettingsUpToDate"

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

// ReasonPinningOff says that Pinned is False because the hub pins nothing.
const ReasonPinningOff = "PinningOff"
