package bundle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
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
	selector metav1.ListOptions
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

var all metav1.ListOptions

// contents is all that a bundle may hold. No Secret and no ConfigMap is ever read.
var contents = []content{
	{towline("fleetapplications"), []scope{teams}, all, slices.Concat(
		[]string{"status"}, under("spec.template", application...), under("spec.overrides.patch", application...),
		under("spec", "placementRef", "rollout", "removal", "adopt", "overrides.selector"),
		under("spec.checks", "name", "http.service", "http.port", "http.status", "prometheus.min", "prometheus.max"))},
	{ocm("v1beta1", "placements"), []scope{teams, own}, all, []string{"spec", "status"}},
	{ocm("v1beta1", "placementdecisions"), []scope{teams, own}, all, []string{"status"}},
	{ocm("v1beta2", "managedclustersetbindings"), []scope{teams, own}, all, []string{"spec", "status"}},
	{towline("fleetenrollments"), []scope{own}, all, []string{"spec", "status"}},
	{towline("fleetrollouts"), []scope{own}, all, under("spec", "application", "sequence", "clusters", "heldRemoval", "format")},
	{towline("fleetclusters"), []scope{clusterWide}, all, []string{"spec", "status"}},
	{ocm("v1", "managedclusters"), []scope{clusterWide}, all, []string{"spec.taints", "spec.hubAcceptsClient", "status.conditions", "status.version"}},
	{ocm("v1beta2", "managedclustersets"), []scope{clusterWide}, all, []string{"spec", "status"}},
	{schema.GroupVersionResource{Group: "addon.open-cluster-management.io", Version: "v1beta1", Resource: "managedclusteraddons"}, []scope{clusterWide},
		metav1.ListOptions{FieldSelector: "metadata.name=" + hub.AddonName}, []string{"status.conditions", "status.namespace"}},
	{schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "appprojects"}, []scope{clusterWide}, all,
		under("spec", "sourceNamespaces", "sourceRepos", "destinations", "syncWindows",
			"clusterResourceWhitelist", "clusterResourceBlacklist", "namespaceResourceWhitelist", "namespaceResourceBlacklist")},
	{schema.GroupVersionResource{Version: "v1", Resource: "events"}, []scope{teams, own},
		metav1.ListOptions{FieldSelector: "involvedObject.apiVersion=" + v1alpha1.GroupVersion.String()},
		[]string{"involvedObject", "type", "reason", "message", "eventTime", "series", "count", "lastTimestamp"}},
	{schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}, []scope{own}, all, []string{"spec"}},
	{schema.GroupVersionResource{Version: "v1", Resource: "pods"}, []scope{own}, metav1.ListOptions{LabelSelector: hubSelector},
		append(under("spec.containers", "name", "image", "args", "resources"), "status.phase", "status.conditions", "status.containerStatuses")},
}

func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}
