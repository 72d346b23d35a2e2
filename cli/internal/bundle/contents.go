package bundle

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/api/v1alpha1"
)

// hubSelector matches the hub's Pods.
const hubSelector = "app.kubernetes.io/name=towline,app.kubernetes.io/component=hub"

// scope is where a kind is looked for.
type scope int

const (
	teams scope = iota
	own
	clusterWide
)

// content is a kind that a bundle holds, with the fields that it keeps beyond the common ones.
type content struct {
	resource schema.GroupVersionResource
	scopes   []scope
	selector string
	fields   []string
}

var common = slices.Concat([]string{"apiVersion", "kind"}, under("metadata",
	"name", "namespace", "uid", "generation", "resourceVersion", "creationTimestamp", "deletionTimestamp", "finalizers",
	"ownerReferences", "labels", "annotations.towline.io/"))

var (
	source      = []string{"repoURL", "path", "chart", "targetRevision", "ref"}
	application = slices.Concat([]string{"metadata.name"}, under("spec.source", source...), under("spec.sources", source...),
		under("spec", "project", "destination", "syncPolicy.automated", "syncPolicy.syncOptions", "syncPolicy.retry", "ignoreDifferences"))
)

func towline(resource string) schema.GroupVersionResource {
	return v1alpha1.GroupVersion.WithResource(resource)
}

func ocm(version, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "cluster.open-cluster-management.io", Version: version, Resource: resource}
}

// contents is all that a bundle may hold. No Secret and no ConfigMap is ever read.
var contents = []content{
	{towline("fleetapplications"), []scope{teams}, "", slices.Concat(
		[]string{"status"}, under("spec.template", application...), under("spec.overrides.patch", application...),
		under("spec", "placementRef", "rollout", "removal", "adopt", "overrides.selector"),
		under("spec.checks", "name", "http.service", "http.port", "http.status", "prometheus.min", "prometheus.max"))},
	{ocm("v1beta1", "placements"), []scope{teams, own}, "", []string{"spec", "status"}},
	{ocm("v1beta1", "placementdecisions"), []scope{teams, own}, "", []string{"status"}},
	{ocm("v1beta2", "managedclustersetbindings"), []scope{teams, own}, "", []string{"spec", "status"}},
	{towline("fleetenrollments"), []scope{own}, "", []string{"spec", "status"}},
	{towline("fleetrollouts"), []scope{own}, "", under("spec", "application", "sequence", "clusters", "heldRemoval", "format")},
	{towline("fleetclusters"), []scope{clusterWide}, "", []string{"spec", "status"}},
	{ocm("v1", "managedclusters"), []scope{clusterWide}, "", []string{"spec.taints", "spec.hubAcceptsClient", "status.conditions", "status.version"}},
	{schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}, []scope{own}, "", []string{"spec"}},
	{schema.GroupVersionResource{Version: "v1", Resource: "pods"}, []scope{own}, hubSelector,
		append(under("spec.containers", "name", "image", "args", "resources"), "status.phase", "status.conditions", "status.containerStatuses")},
}

func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}
