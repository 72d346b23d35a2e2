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

// Annotations on a FleetApplication that steer its rollout.
const (
	// AnnotationPromote passes the gate whose status.rollout.gate it holds. The value <status.rollout.id>/full passes them all.
	AnnotationPromote = "towline.io/promote"
	// AnnotationPause, with any value, keeps every cluster at what it has. A failure is still rolled back.
	AnnotationPause = "towline.io/pause"
	// AnnotationAbort rolls back the rollout whose status.rollout.id it holds.
	AnnotationAbort = "towline.io/abort"
	// AnnotationRetry tries again what was rolled back, halted or undone. It holds status.rollout.id.
	AnnotationRetry = "towline.io/retry"
	// AnnotationUndo returns to an earlier revision. It holds <newest revision>:<earlier revision>, both from status.history.
	AnnotationUndo = "towline.io/undo"
	// AnnotationRefresh has the sources resolved at once, whenever its value changes. That is at most 64 characters.
	AnnotationRefresh = "towline.io/refresh"
)

// AnnotationLeaving, on a FleetCluster, holds the time at which the hub began to unenrol the cluster. From then on
// the cluster is given nothing, and its agent is told to release what it holds.
const AnnotationLeaving = "towline.io/leaving"

// AnnotationEnrollmentMode, on a FleetCluster, is the hub's copy of its enrollment's mode, if that is not Managed.
// So the cluster keeps its mode while the enrollment is missing.
const AnnotationEnrollmentMode = "towline.io/enrollment-mode"

// LabelEnrollment, on a FleetCluster, names the FleetEnrollment that gives the cluster its agent.
const LabelEnrollment = "towline.io/enrollment"

// LabelBackup has RHACM's backup take an object. The hub sets it on all that a restore needs.
const LabelBackup = "cluster.open-cluster-management.io/backup"

// LabelReplica, set to "true", marks the Lease of a hub process.
const LabelReplica = "towline.io/replica"

// Condition types of a FleetApplication or FleetEnrollment. The first three follow kstatus.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	ConditionRemovalHeld = "RemovalHeld"
)

// ConditionPinned, on a FleetApplication, is False while a source cannot be resolved, or pinning is off.
const ConditionPinned = "Pinned"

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

// Keys on an Argo CD Application on the hub. The first three are RHACM's.
const (
	// LabelPull, if true, has the Application delivered to the cluster that AnnotationPullCluster names.
	LabelPull = "apps.open-cluster-management.io/pull-to-ocm-managed-cluster"
	// AnnotationPullCluster names a ManagedCluster.
	AnnotationPullCluster = "apps.open-cluster-management.io/ocm-managed-cluster"
	// AnnotationPullNamespace, if set, must be the namespace of that cluster's Argo CD.
	AnnotationPullNamespace = "apps.open-cluster-management.io/ocm-managed-cluster-app-namespace"
	// LabelDeliver, if true, has the Application delivered to the cluster that its destination.name names.
	// If false, Towline leaves it alone even if it has LabelPull.
	LabelDeliver = "towline.io/deliver"
	// AnnotationSkipReconcile keeps the hub's own Argo CD off the Application. Towline delivers none without it.
	AnnotationSkipReconcile = "argocd.argoproj.io/skip-reconcile"
	// AnnotationRemovalGrace is RemovalLimits.Grace for the Application's ApplicationSet.
	AnnotationRemovalGrace = "towline.io/removal-grace"
	// AnnotationRemovalBudget is RemovalLimits.Budget for the Application's ApplicationSet.
	AnnotationRemovalBudget = "towline.io/removal-budget"
)

// Keys by which another deliverer of an Application is known.
const (
	// AnnotationWorkNamespace and AnnotationWorkName, on a ManifestWork of RHACM's, name the Application in it.
	AnnotationWorkNamespace = "apps.open-cluster-management.io/hub-application-namespace"
	AnnotationWorkName      = "apps.open-cluster-management.io/hub-application-name"
	// LabelAgentName, on a cluster Secret, says that RHACM's agent mode serves the cluster.
	LabelAgentName = "argocd-agent.argoproj-labs.io/agent-name"
	// LabelAgentIgnore, set to "true" on an Application, keeps agent mode off it.
	LabelAgentIgnore = "argocd-agent.argoproj-labs.io/ignore-sync"
	// AnnotationHandedOver, with any value on such a ManifestWork or Secret, says that it no longer delivers.
	// On an Application it says the same of agent mode.
	AnnotationHandedOver = "towline.io/handed-over"
)

// Types of the conditions that delivery writes on an Application on the hub. Argo CD ranks them by their last word.
const (
	// ApplicationConditionLeftAlone says who else delivers it.
	ApplicationConditionLeftAlone = "TowlineLeftAloneWarning"
	// ApplicationConditionDeliveryError says why its cluster does not have it as it is written.
	ApplicationConditionDeliveryError = "TowlineDeliveryError"
	// ApplicationConditionCommandError says why the last sync that was asked for did not run.
	ApplicationConditionCommandError = "TowlineCommandError"
)

// ApplicationPrefix sets an Application on the hub apart from a FleetApplication of the same name:
// FleetCluster's status.apps lists it as <namespace>/application:<name>.
const ApplicationPrefix = "application:"
