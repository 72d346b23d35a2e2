package replica

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

// Roster renews this replica's Lease and watches the others. It times them on its own clock.
type Roster struct {
	client          client.Client
	clock           clock.WithDelayedExecution
	namespace, self string
	subscribers     []func()

	mu     sync.RWMutex
	leases map[string]*lease
}

type lease struct {
	// since and until bound the unbroken time for which it is known to be alive.
	since, until time.Time
	lapse        clock.Timer
}

// NewRoster adds a roster to a manager, for the replica named self.
func NewRoster(ctx context.Context, mgr manager.Manager, namespace, self string) (*Roster, error) {
	r := &Roster{client: mgr.GetClient(), clock: clock.RealClock{}, namespace: namespace, self: self, leases: map[string]*lease{}}
	if _, err := fleet.Follow(ctx, mgr.GetCache(), &coordinationv1.Lease{}, r.observe); err != nil {
		return nil, err
	}
	return r, mgr.Add(r)
}

// Subscribe adds a function to call when a replica appears or lapses. Call it before the manager starts.
func (r *Roster) Subscribe(f func()) { r.subscribers = append(r.subscribers, f) }

// Alive reports whether a replica's Lease is being renewed.
func (r *Roster) Alive(name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	l := r.leases[name]
	return l != nil && r.clock.Now().Before(l.until)
}

// Reliable reports whether this process has seen its own renewals for long enough to have seen any other replica's.
// Just after a start or an outage of the API server, every Lease looks lapsed.
func (r *Roster) Reliable() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	l, now := r.leases[r.self], r.clock.Now()
	return l != nil && now.Sub(l.since) > 2*renewInterval && l.until.Sub(now) > leaseDuration-2*renewInterval
}

// LastRenewal returns when a replica was last known to be alive. If its Lease is gone, that is at best one duration ago.
func (r *Roster) LastRenewal(name string) time.Time {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if l := r.leases[name]; l != nil {
		return l.until.Add(-leaseDuration)
	}
	return r.clock.Now().Add(-leaseDuration)
}

// Lapsed lists the replicas whose Lease is there but no longer renewed.
func (r *Roster) Lapsed() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var names []string
	for name, l := range r.leases {
		if !r.clock.Now().Before(l.until) {
			names = append(names, name)
		}
	}
	return names
}

func (r *Roster) observe(before, after *coordinationv1.Lease) {
	var changed bool
	switch now := r.clock.Now(); {
	case after == nil:
		changed = r.remove(before.Name)
	case after.Labels[v1alpha1.LabelReplica] != "true" || after.Spec.RenewTime == nil:
	case before == nil && after.Spec.RenewTime.Time.Before(now):
		// Not yet seen to be renewed, so it may be from a hub that died long ago. Only here is the other's clock believed.
		changed = r.extend(after.Name, after.Spec.RenewTime.Add(leaseDuration))
	case before == nil || !before.Spec.RenewTime.Equal(after.Spec.RenewTime):
		changed = r.extend(after.Name, now.Add(leaseDuration))
	}
	if changed {
		r.notify()
	}
}

// extend reports whether the replica has come alive.
func (r *Roster) extend(name string, until time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, old := r.clock.Now(), r.leases[name]
	l := &lease{since: now, until: until, lapse: r.clock.AfterFunc(until.Sub(now), r.notify)}
	r.leases[name] = l
	if old == nil {
		return true
	}
	old.lapse.Stop()
	if !now.Before(old.until) {
		return true
	}
	l.since = old.since
	return false
}

func (r *Roster) remove(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.leases[name]
	if l != nil {
		l.lapse.Stop()
		delete(r.leases, name)
	}
	return l != nil
}

func (r *Roster) notify() {
	for _, f := range r.subscribers {
		f()
	}
}
