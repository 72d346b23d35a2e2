package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/replica"
)

// sweepInterval is affordable because a sweep that finds nothing reads only memory.
const sweepInterval = 2 * time.Second

// Sweeper runs on the leader and tidies the FleetClusters that no replica speaks for: it marks the claims of a dead
// replica stale, and deletes what has been forgotten.
type Sweeper struct {
	Client  client.Client
	Fleet   *fleet.View
	Ledgers *ledger.Store
	Roster  *replica.Roster
	// Server, if set, is this replica's.
	Server *Server
}

// Start sweeps until ctx ends.
func (s *Sweeper) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !s.Roster.Reliable() || s.Ledgers.WaitForSync(ctx) != nil {
			return
		}
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot sweep FleetClusters")
		}
	}, sweepInterval)
	return nil
}

func (s *Sweeper) sweep(ctx context.Context) error {
	var last error
	for _, name := range s.Fleet.Names() {
		if err := s.sweepOne(ctx, s.Fleet.Cluster(name)); err != nil {
			last = fmt.Errorf("%s: %w", name, err)
		}
	}
	if last != nil {
		return last // the Leases stay, for the time of last contact
	}
	for _, name := range s.Roster.Lapsed() {
		last = errors.Join(last, s.Roster.Bury(ctx, name))
	}
	return last
}

func (s *Sweeper) sweepOne(ctx context.Context, c fleet.Cluster) error {
	switch {
	case c.Fleet == nil || c.Fresh:
		return nil
	case c.Forgotten() && c.Managed == nil && len(s.Ledgers.Naming(c.Name)) == 0:
		return ignoreRace(s.Client.Delete(ctx, c.Fleet.DeepCopy(), client.Preconditions{ResourceVersion: &c.Fleet.ResourceVersion}))
	case s.Server != nil && s.Server.session(c.Name) != nil:
		return nil // its claim is queued, and marking it stale first would only delay that
	case claimed(c.Fleet.Status) && !s.Roster.Alive(c.Fleet.Status.Link.Replica):
		next := c.Fleet.DeepCopy()
		abandon(&next.Status, s.Roster.LastRenewal(next.Status.Link.Replica))
		return ignoreRace(s.Client.Status().Update(ctx, next))
	}
	return nil
}

func claimed(s v1alpha1.FleetClusterStatus) bool {
	return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionConnected) || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionFresh)
}

// abandon marks a status stale as of the last time that its replica vouched for it.
func abandon(s *v1alpha1.FleetClusterStatus, vouched time.Time) {
	if s.Link.LastContact.IsZero() {
		s.Link.LastContact = metav1.NewTime(vouched)
	}
	cause := condition.Cause{Reason: "ReplicaLost", Message: "the hub replica that held the link has stopped, and the agent has not reached another"}
	condition.Set(&s.Conditions, 0, v1alpha1.ConditionConnected, metav1.ConditionFalse, cause)
	markStale(s, cause)
	date(s.Apps, nil, s.Link.LastContact)
}

// ignoreRace drops the error of a write that lost to another, since the next sweep sees the result.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
