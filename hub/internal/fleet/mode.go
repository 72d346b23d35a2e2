package fleet

import (
	"cmp"

	"towline.io/towline/api/v1alpha1"
)

// WantedMode is the mode that the hub asks of the cluster.
func (c Cluster) WantedMode() v1alpha1.Mode {
	if c.Fleet == nil {
		return v1alpha1.ModeManaged
	}
	return cmp.Or(c.Fleet.Spec.Mode, c.EnrollmentMode())
}

// EnrollmentMode is the mode of the cluster's enrollment, as last copied to its FleetCluster.
func (c Cluster) EnrollmentMode() v1alpha1.Mode {
	if c.Fleet != nil && c.Fleet.Annotations[v1alpha1.AnnotationEnrollmentMode] == string(v1alpha1.ModeAutonomous) {
		return v1alpha1.ModeAutonomous
	}
	return v1alpha1.ModeManaged
}

// Autonomous reports whether the cluster's own Applications are the authority. Its owner's lock overrules the hub.
func (c Cluster) Autonomous() bool {
	if c.Fleet != nil && c.Fleet.Status.ModeLocked {
		return c.Fleet.Status.Mode == v1alpha1.ModeAutonomous
	}
	return c.WantedMode() == v1alpha1.ModeAutonomous
}

// Suspended reports whether an administrator has stopped Towline from enforcing anything on the cluster.
func (c Cluster) Suspended() bool { return c.Fleet != nil && c.Fleet.Spec.Suspended }
