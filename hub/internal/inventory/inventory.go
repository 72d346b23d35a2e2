// Package inventory shows what each cluster's Argo CD holds that Towline does not own: in short in its FleetCluster,
// and for an autonomous cluster also as mirrors, which are inert Applications in the cluster's hub namespace.
//
// The hub keeps an entry for each Application and a few words about each mirror. When the two differ, it asks the
// agent for the whole Application, and holds that only until it is written.
//
// The status of a hub Application that Towline delivers comes back in the same way: see Statuses.
//
// The files mirrors*.go are about mirrors, and statuses*.go about those statuses.
package inventory

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/stream"
)

// Options are what the inventory shares with the rest of the hub.
type Options struct {
	// Replica names this process in its claims.
	Replica string
	Fleet   *fleet.View
}

// Topic is a stream.Topic.
type Topic struct {
	Options
	log     logr.Logger
	mirrors *mirrors
	// copying runs on every replica, for the clusters whose stream it holds. tending runs on the leader, for the
	// mirrors that no stream speaks for.
	copying, tending *loop
	// held counts the bytes of the whole Applications that wait to be written.
	held atomic.Int64

	mu sync.Mutex
	// exchanges has the newest open one of each cluster.
	exchanges map[string]*exchange
}

// Setup adds the inventory to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (*Topic, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("make a client for mirrors: %w", err)
	}
	t := &Topic{Options: o, log: mgr.GetLogger().WithName("inventory"), exchanges: map[string]*exchange{}}
	if t.mirrors, err = newMirrors(client, t.changed); err != nil {
		return nil, err
	}
	t.copying = newLoop(t.log.WithName("mirrors"), t.mirrors.listed, t.copy, false)
	t.tending = newLoop(t.log.WithName("mirrors"), t.mirrors.listed, t.tend, true)
	if _, err := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetCluster{}, t.clusterChanged); err != nil {
		return nil, err
	}
	for _, part := range []manager.Runnable{t.mirrors, t.copying, t.tending} {
		if err := mgr.Add(part); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Open implements stream.Topic.
func (t *Topic) Open(cluster string, wake func()) stream.Exchange {
	return &exchange{topic: t, cluster: cluster, wake: wake}
}

func (t *Topic) exchange(cluster string) *exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.exchanges[cluster]
}

func (t *Topic) register(e *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exchanges[e.cluster] = e
}

func (t *Topic) unregister(e *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.exchanges[e.cluster] == e {
		delete(t.exchanges, e.cluster)
	}
}

func (t *Topic) clusterChanged(before, after *v1alpha1.FleetCluster) {
	if after == nil {
		after = before
	}
	if t.mirrors.exist(after.Name) {
		t.tending.soon(after.Name)
	}
	t.copySoon(after.Name)
}

// changed is told of each change to a cluster's mirrors.
func (t *Topic) changed(cluster string) {
	t.tending.soon(cluster)
	t.copySoon(cluster)
}

func (t *Topic) copySoon(cluster string) {
	if t.speaksFor(t.Fleet.Cluster(cluster)) {
		t.copying.soon(cluster)
	}
}

// speaksFor reports whether this replica is the one to write a cluster's mirrors.
func (t *Topic) speaksFor(c fleet.Cluster) bool {
	return mirrored(c) && holder(c.Fleet) == t.Replica
}

// holder names the replica that has a fresh cluster's stream. It is empty for any other cluster.
func holder(c *v1alpha1.FleetCluster) string {
	if c == nil || !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh) {
		return ""
	}
	return c.Status.Link.Replica
}

// mirrored reports whether a cluster is to have mirrors.
func mirrored(c fleet.Cluster) bool { return c.Enrollment() != "" && !c.Leaving() && c.Autonomous() }

// staleSince returns the last time at which a cluster's word was good, or zero if it still is. It goes by the status
// and not by the replica's Lease, which looks lapsed to a hub that has just started.
func staleSince(s v1alpha1.FleetClusterStatus) time.Time {
	fresh := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionFresh)
	if fresh == nil || fresh.Status == metav1.ConditionTrue {
		return time.Time{}
	}
	if contact := s.Link.LastContact; !contact.IsZero() && contact.Before(&fresh.LastTransitionTime) {
		return contact.Time
	}
	return fresh.LastTransitionTime.Time
}
