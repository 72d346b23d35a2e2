package hub

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// AddonName names the ClusterManagementAddOn and every ManagedClusterAddOn.
const AddonName = "towline"

// Object is an object's kind and metadata.
type Object = metav1.PartialObjectMetadata

// Inventory is all that Towline keeps on a hub, in any namespace.
type Inventory struct {
	Enrollments, Addons, Apps, Ledgers []Object
	Clusters                           []v1alpha1.FleetCluster
	Replicas                           Replicas
}

// Empty reports whether there is nothing.
func (inv Inventory) Empty() bool {
	return len(inv.Enrollments)+len(inv.Addons)+len(inv.Apps)+len(inv.Ledgers)+len(inv.Clusters) == 0
}

// Inventory reads it all. A kind of Towline's whose CRD is gone has no objects.
func (c *Client) Inventory(ctx context.Context) (inv Inventory, err error) {
	if inv.Addons, err = c.objects(ctx, &addonv1beta1.ManagedClusterAddOnList{}, client.MatchingFields{metav1.ObjectNameField: AddonName}); err != nil {
		return inv, err
	}
	// Enrollments come before clusters: one that is gone by now can have enrolled no cluster that the next list misses.
	for _, kind := range []struct {
		list client.ObjectList
		into *[]Object
	}{
		{&v1alpha1.FleetEnrollmentList{}, &inv.Enrollments},
		{&v1alpha1.FleetApplicationList{}, &inv.Apps},
		{&v1alpha1.FleetRolloutList{}, &inv.Ledgers},
	} {
		if *kind.into, err = c.objects(ctx, kind.list); err != nil && !errors.Is(err, errNotServed) {
			return inv, err
		}
	}
	var clusters v1alpha1.FleetClusterList
	if err := c.List(ctx, &clusters); err != nil && !errors.Is(err, errNotServed) {
		return inv, err
	}
	inv.Clusters = clusters.Items
	inv.Replicas, err = c.Replicas(ctx)
	return inv, err
}

// Finalized reports whether an object has a finalizer of Towline's.
func Finalized(object Object) bool { return slices.ContainsFunc(object.Finalizers, ours) }

func ours(finalizer string) bool {
	return strings.HasPrefix(finalizer, v1alpha1.GroupVersion.Group+"/")
}

// Discard deletes an object, if it is still there.
func (c *Client) Discard(ctx context.Context, object client.Object) error {
	return c.explain(client.IgnoreNotFound(c.api.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})), object)
}

// Purge deletes an object and takes Towline's finalizers off it. It fails with a conflict if that meets another write.
func (c *Client) Purge(ctx context.Context, object *Object) error {
	// In this order, since a running hub puts its finalizer back on all that is not being deleted.
	if err := c.Discard(ctx, object); err != nil {
		return err
	}
	now := &Object{TypeMeta: object.TypeMeta}
	err := c.api.Get(ctx, client.ObjectKeyFromObject(object), now)
	if err == nil && now.UID == object.UID && Finalized(*now) {
		patch := client.MergeFromWithOptions(now.DeepCopy(), client.MergeFromWithOptimisticLock{})
		now.Finalizers = slices.DeleteFunc(now.Finalizers, ours)
		err = c.api.Patch(ctx, now, patch, client.FieldOwner("towline"))
	}
	return c.explain(client.IgnoreNotFound(err), object)
}

// Dismiss starts a cluster's leaving, as the hub would. With revoke it also does the hub's last step, and waits for no release.
func (c *Client) Dismiss(ctx context.Context, cluster *v1alpha1.FleetCluster, revoke bool) error {
	next := cluster.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.AnnotationLeaving, c.Now().UTC().Format(time.RFC3339))
	if revoke {
		delete(next.Labels, v1alpha1.LabelEnrollment)
	}
	return c.explain(client.IgnoreNotFound(c.api.Patch(ctx, next, client.MergeFrom(cluster), client.FieldOwner("towline"))), cluster)
}
