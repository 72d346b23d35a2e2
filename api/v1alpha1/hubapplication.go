package v1alpha1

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
	// LabelAgentIgnore, set to "true" on an Application, keeps agent mode off it. On one that agent mode already
	// delivers, its principal takes the label for a deletion.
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

// Types of the conditions that say how far to believe the status of a delivered Application on the hub. It has one of them.
const (
	// ApplicationConditionReported names the cluster whose status it is, for the present spec.
	ApplicationConditionReported = "TowlineReported"
	// ApplicationConditionPending says that the cluster has yet to report on the present spec.
	ApplicationConditionPending = "TowlinePending"
	// ApplicationConditionStale says since when the cluster has been stale.
	ApplicationConditionStale = "TowlineStaleWarning"
)

// ApplicationPrefix sets an Application on the hub apart from a FleetApplication of the same name:
// FleetCluster's status.apps lists it as <namespace>/application:<name>.
const ApplicationPrefix = "application:"
