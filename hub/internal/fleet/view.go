// Package fleet is the hub's cached view of its clusters.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// View reads the informers' stores directly, since a pass over 10,000 clusters cannot afford to copy each one.
// A controller that uses it must watch both kinds, so that they are synced before it runs.
type View struct {
	managed, fleet toolscache.Store
	alive          func(replica string) bool
}

// NewView returns a view of the cache. alive tells whether a hub replica's Lease is being renewed.
func NewView(ctx context.Context, informers cache.Informers, alive func(replica string) bool) (*View, error) {
	managed, err := store(ctx, informers, &clusterv1.ManagedCluster{})
	if err != nil {
		return nil, err
	}
	fleet, err := store(ctx, informers, &v1alpha1.FleetCluster{})
	if err != nil {
		return nil, err
	}
	return &View{managed: managed, fleet: fleet, alive: alive}, nil
}

func store(ctx context.Context, informers cache.Informers, kind client.Object) (toolscache.Store, error) {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("watch %T: %w", kind, err)
	}
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return nil, fmt.Errorf("watch %T: the informer has no store", kind)
	}
	return shared.GetStore(), nil
}

// Cluster returns what is known of a cluster, which may be nothing but its name.
func (v *View) Cluster(name string) Cluster {
	c := Cluster{Name: name, Managed: get[clusterv1.ManagedCluster](v.managed, name), Fleet: get[v1alpha1.FleetCluster](v.fleet, name)}
	if c.Fleet != nil {
		c.Fresh = meta.IsStatusConditionTrue(c.Fleet.Status.Conditions, v1alpha1.ConditionFresh) && v.alive(c.Fleet.Status.Link.Replica)
	}
	return c
}

// Names lists the FleetClusters, in no order.
func (v *View) Names() []string { return v.fleet.ListKeys() }

// Members returns an enrollment's clusters, sorted by name.
func (v *View) Members(enrollment string) (members []Cluster) {
	for _, name := range slices.Sorted(slices.Values(v.Names())) {
		if c := v.Cluster(name); c.Enrollment() == enrollment {
			members = append(members, c)
		}
	}
	return members
}

func get[T any](s toolscache.Store, name string) *T {
	item, _, _ := s.GetByKey(name) // an informer's store never fails
	object, _ := item.(*T)
	return object
}

// Pace is how long to gather changes before a pass over that many clusters. It grows as the cost of a pass does, so
// passes take a fixed share of a core however large the fleet is and however fast it reports.
func Pace(clusters int) time.Duration {
	return 20*time.Millisecond + time.Duration(clusters)*250*time.Microsecond
}
