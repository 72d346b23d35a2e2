package v1alpha1

// Types of the conditions that say how far to believe the status of a delivered Application on the hub. It has one of them.
const (
	// ConditionReported names the cluster whose status it is, for the present spec.
	ConditionReported = "TowlineReported"
	// ConditionPending says that the cluster has yet to report on the present spec.
	ConditionPending = "TowlinePending"
	// ConditionStale says since when the cluster has been stale.
	ConditionStale = "TowlineStaleWarning"
)
