package v1alpha1

// Types of the conditions that say how far to believe the status of a delivered Application on the hub. It has one of them.
const (
	// ApplicationConditionReported names the cluster whose status it is, for the present spec.
	ApplicationConditionReported = "TowlineReported"
	// ApplicationConditionPending says that the cluster has yet to report on the present spec.
	ApplicationConditionPending = "TowlinePending"
	// ApplicationConditionStale says since when the cluster has been stale.
	ApplicationConditionStale = "TowlineStaleWarning"
)
