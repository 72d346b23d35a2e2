package v1alpha1

// Local is what a cluster's Argo CD holds that Towline does not own.
type Local struct{}
