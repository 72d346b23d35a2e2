package v1alpha1

// LabelCluster, on one of Argo CD's cluster Secrets, names the cluster for which the hub keeps it.
const LabelCluster = "towline.io/cluster"
