package ocm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned/typed/cluster/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	agentID       = "klusterlet"
	subjectPrefix = "system:open-cluster-management:"
	everyCluster  = subjectPrefix + "managed-clusters"
	// simulatedLeaseSeconds is long because OCM's own hub gives every cluster a Lease, which must not lapse while the lab runs.
	simulatedLeaseSeconds = 30 * 24 * 60 * 60
)

// KlusterletIdentity is who a cluster's klusterlet is to the hub.
func KlusterletIdentity(name string) (user string, groups []string) {
	return subjectPrefix + name + ":" + agentID, []string{subjectPrefix + name, everyCluster}
}

// Join adds an accepted cluster to the hub, and gives its klusterlet the rights that OCM gives.
// The cluster is in the set "default" unless labels names another.
func Join(ctx context.Context, hub *rest.Config, name string, labels map[string]string) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: clusterLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(clusterLease), RenewTime: new(metav1.NowMicro())},
	}
	objects := append([]client.Object{clusterNamespace(name), lease}, klusterletRights(name)...)
	return createOn(ctx, hub, append(objects, acceptedCluster(name, labels))...)
}

// JoinSimulated is Join for a cluster that RunSimulated speaks for, in three writes. Such a cluster is
// available from the start, has no Lease, and needs only the right to request certificates, which RunHub grants to all.
func JoinSimulated(ctx context.Context, hub *rest.Config, name string, labels map[string]string) error {
	// Typed clients need no discovery, and client-go shares their connections.
	core, err := corev1client.NewForConfig(hub)
	if err != nil {
		return fmt.Errorf("join %s: %w", name, err)
	}
	ocm, err := clusterclient.NewForConfig(hub)
	if err != nil {
		return fmt.Errorf("join %s: %w", name, err)
	}
	_, err = core.Namespaces().Create(ctx, clusterNamespace(name), metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the namespace of %s: %w", name, err)
	}
	cluster := acceptedCluster(name, labels)
	cluster.Spec.LeaseDurationSeconds = simulatedLeaseSeconds
	if _, err = ocm.ManagedClusters().Create(ctx, cluster, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create ManagedCluster %s: %w", name, err)
	}
	setJoined(&cluster.Status, clusterAvailable)
	patch, err := json.Marshal(map[string]any{"status": cluster.Status})
	if err != nil {
		return err
	}
	if _, err = ocm.ManagedClusters().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return fmt.Errorf("make ManagedCluster %s available: %w", name, err)
	}
	return nil
}

func acceptedCluster(name string, labels map[string]string) *clusterv1.ManagedCluster {
	cluster := &clusterv1.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{
			Name:       name,
			Labels:     map[string]string{clusterv1beta2.ClusterSetLabel: "default"},
			Finalizers: []string{cleanupFinalizer},
		},
		Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true},
	}
	maps.Copy(cluster.Labels, labels)
	return cluster
}

func clusterNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.ClusterNameLabelKey: name}}}
}

// create leaves alone what is already there.
func create(ctx context.Context, c client.Client, objects ...client.Object) error {
	for _, o := range objects {
		if err := c.Create(ctx, o); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create %T %s: %w", o, o.GetName(), err)
		}
	}
	return nil
}

func klusterletRights(name string) []client.Object {
	const role = "open-cluster-management:managedcluster:"
	klusterlet := group(subjectPrefix + name)
	local := metav1.ObjectMeta{Namespace: name, Name: role + name}
	return append(
		grant(role+name, klusterlet,
			only(name, allow("cluster.open-cluster-management.io", "managedclusters", "get list watch update")),
			only(name, allow("cluster.open-cluster-management.io", "managedclusters/status", "patch update"))),
		&rbacv1.Role{ObjectMeta: local, Rules: []rbacv1.PolicyRule{
			allow("coordination.k8s.io", "leases", "get list watch update"),
			allow("addon.open-cluster-management.io", "managedclusteraddons", "get list watch"),
			allow("addon.open-cluster-management.io", "managedclusteraddons/status", "patch update"),
			allow("work.open-cluster-management.io", "manifestworks", "get list watch update patch"),
			allow("work.open-cluster-management.io", "manifestworks/status", "patch update"),
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: local,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: local.Name},
			Subjects:   []rbacv1.Subject{klusterlet},
		})
}
