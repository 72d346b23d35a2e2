package fleet

import (
	"slices"
	"strconv"
	"strings"

	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
)

// Cluster is what the hub knows of one cluster. The objects are the cache's own: do not change them.
type Cluster struct {
	Name string
	// Managed is nil if OCM does not know the cluster.
	Managed *clusterv1.ManagedCluster
	// Fleet is nil if it was never enrolled.
	Fleet *v1alpha1.FleetCluster
	// Fresh is true if the status says so, and the replica that said it is alive.
	Fresh bool
}

// Attached reports whether the ManagedCluster exists and is not being deleted.
func (c Cluster) Attached() bool {
	return c.Managed != nil && c.Managed.DeletionTimestamp == nil
}

// Reachable reports whether OCM can see the cluster. If not, its absence from a Placement proves nothing.
func (c Cluster) Reachable() bool {
	return c.Attached() && !slices.ContainsFunc(c.Managed.Spec.Taints, func(t clusterv1.Taint) bool {
		return t.Key == clusterv1.ManagedClusterTaintUnreachable || t.Key == clusterv1.ManagedClusterTaintUnavailable
	})
}

// Enrollment names the FleetEnrollment that gives the cluster its agent, if any.
func (c Cluster) Enrollment() string {
	if c.Fleet == nil {
		return ""
	}
	return c.Fleet.Labels[v1alpha1.LabelEnrollment]
}

// Leaving reports whether the cluster is being unenrolled.
func (c Cluster) Leaving() bool {
	return c.Fleet != nil && c.Fleet.Annotations[v1alpha1.AnnotationLeaving] != ""
}

// Forgotten reports whether an operator has retired the cluster, and it has not connected since.
func (c Cluster) Forgotten() bool {
	if c.Fleet == nil || c.Fresh {
		return false
	}
	claim, ok := c.Fleet.Annotations[v1alpha1.AnnotationForget]
	return ok && claim == strconv.FormatInt(c.Fleet.Status.Link.Claim, 10)
}

// Retired reports whether the cluster takes no orders, by someone's decision. A FleetCluster that is merely missing,
// as during a restore, decides nothing.
func (c Cluster) Retired() bool {
	return c.Fleet != nil && (c.Enrollment() == "" || c.Leaving() || c.Forgotten() || c.Autonomous())
}

// App returns the agent's last report on an app, or nil. It may be stale.
func (c Cluster) App(name string) *v1alpha1.AppStatus {
	if c.Fleet == nil {
		return nil
	}
	apps := c.Fleet.Status.Apps
	i, ok := slices.BinarySearchFunc(apps, name, func(a v1alpha1.AppStatus, name string) int { return strings.Compare(a.Name, name) })
	if !ok {
		return nil
	}
	return &apps[i]
}

// IsHub goes by the label, since RHACM lets an administrator name that cluster.
func IsHub(cluster *clusterv1.ManagedCluster) bool { return cluster.Labels["local-cluster"] == "true" }

// Names returns the clusters' names.
func Names(clusters []Cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return names
}
