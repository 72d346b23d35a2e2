package v1alpha1

// LabelEnrollment, on a FleetCluster, names the FleetEnrollment that gives the cluster its agent.
const LabelEnrollment = "towline.io/enrollment"

// LabelBackup has RHACM's backup take an object. The hub sets it on all that a restore needs.
const LabelBackup = "cluster.open-cluster-management.io/backup"

// LabelReplica, set to "true", marks the Lease of a hub process.
const LabelReplica = "towline.io/replica"

// LabelCluster, on one of Argo CD's cluster Secrets, names the cluster for which the hub keeps it.
const LabelCluster = "towline.io/cluster"

// LabelMirror marks an Application on the hub as the read-only copy of one on the autonomous cluster that it names.
const LabelMirror = "towline.io/mirror"

// LabelTravel, on a repository Secret of the hub, is "true" if the Secret may be sent to the clusters that need it,
// and "false" if it must be taken back from them at once.
const LabelTravel = "towline.io/travel"

// LabelSupplied is "true" on the AppProjects and repository Secrets that an agent keeps on its cluster.
const LabelSupplied = "towline.io/supplied"
