package ledger

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
)

var noRoom = v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerSpec, Message: fmt.Sprintf(
	"the cluster already has %d apps, which is the limit; remove another, or take the cluster out of the Placement", wire.MaxApps)}

// Room counts each cluster's apps. A pass reserves its places, since others run beside it. The zero value is empty.
type Room struct {
	mu sync.Mutex
	// taken counts, by cluster, the ledgers that name it and the reservations.
	taken    map[string]int
	reserved map[types.NamespacedName]*reservation
}

type reservation struct {
	clusters sets.Set[string]
	refused  bool
}

func (r *Room) add(cluster string, n int) {
	if r.taken == nil {
		r.taken = map[string]int{}
	}
	if r.taken[cluster] += n; r.taken[cluster] == 0 {
		delete(r.taken, cluster)
	}
}

// follow keeps the count in step with the ledgers.
func (r *Room) follow(app types.NamespacedName, before, after *Ledger) {
	r.mu.Lock()
	defer r.mu.Unlock()
	was, is, own := membersOf(before), membersOf(after), r.reserved[app]
	for cluster := range is {
		switch {
		case was[cluster] != nil:
		case own != nil && own.clusters.Has(cluster):
			own.clusters.Delete(cluster)
		default:
			r.add(cluster, 1)
		}
	}
	for cluster := range was {
		if is[cluster] == nil {
			r.add(cluster, -1)
		}
	}
}

func membersOf(l *Ledger) map[string]*Assignment {
	if l == nil {
		return nil
	}
	return l.Members
}

// Reserve holds a place on a cluster that the app's ledger does not name, or returns why there is none.
func (r *Room) Reserve(app types.NamespacedName, cluster string) v1alpha1.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reserved == nil {
		r.reserved = map[types.NamespacedName]*reservation{}
	}
	if r.reserved[app] == nil {
		r.reserved[app] = &reservation{clusters: sets.New[string]()}
	}
	switch own := r.reserved[app]; {
	case own.clusters.Has(cluster):
	case r.taken[cluster] >= wire.MaxApps:
		own.refused = true
		return noRoom
	default:
		own.clusters.Insert(cluster)
		r.add(cluster, 1)
	}
	return v1alpha1.Outcome{}
}

// Check returns why a cluster has no place for another app, and reserves none.
func (r *Room) Check(cluster string) v1alpha1.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken[cluster] >= wire.MaxApps {
		return noRoom
	}
	return v1alpha1.Outcome{}
}

// Release gives back the places that a pass did not use, and reports whether it was refused any.
func (r *Room) Release(app types.NamespacedName) (refused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.reserved[app]
	if own == nil {
		return false
	}
	for cluster := range own.clusters {
		r.add(cluster, -1)
	}
	delete(r.reserved, app)
	return own.refused
}
