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

// AnnotationCommand holds a Command as JSON. On a FleetApplication it is for that app; on a FleetCluster it is for
// an Application that Towline does not own there. A newer one replaces it, whether it has run or not.
const AnnotationCommand = "towline.io/command"

// AnnotationAllowLocalProject, on an AppProject of the hub, is "true" if its apps may run in a cluster's own
// AppProject of that name, whatever that one allows.
const AnnotationAllowLocalProject = "towline.io/allow-local-project"

// AnnotationLeaving, on a FleetCluster, holds the time at which the hub began to unenrol the cluster. From then on
// the cluster is given nothing, and its agent is told to release what it holds.
const AnnotationLeaving = "towline.io/leaving"

// AnnotationEnrollmentMode, on a FleetCluster, is the hub's copy of its enrollment's mode, if that is not Managed.
// So the cluster keeps its mode while the enrollment is missing.
const AnnotationEnrollmentMode = "towline.io/enrollment-mode"

// AnnotationSettingsTrial, on a FleetEnrollment, is the hub's private record of which settings each cluster is given.
// Removing it starts a new trial of the spec.
const AnnotationSettingsTrial = "towline.io/settings-trial"
