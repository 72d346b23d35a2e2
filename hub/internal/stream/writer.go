package stream

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
)

const (
	statusWriters = 16
	writeTimeout  = 20 * time.Second
	maxRetryDelay = 5 * time.Second
	// maxRush is longer than it takes to claim the largest fleet.
	maxRush = 2 * time.Minute
	// Between two writes for one cluster lies twice the time that the first took, within these bounds, so more reports
	// share a write when it is large or the API server is busy. The first after a quiet spell does not wait.
	minWriteGap = 50 * time.Millisecond
	maxWriteGap = 2 * time.Second
)

// claim is a session's hold on its FleetCluster.
type claim struct {
	// number is zero until the first write.
	number int64
	// written is the last write, until the cache has caught up with it.
	written   *v1alpha1.FleetCluster
	nextWrite time.Time
}

// AwaitCalm returns once no more than a few statuses wait to be written, or maxRush has passed.
func (s *Server) AwaitCalm(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, maxRush, true, func(context.Context) (bool, error) {
		return s.unwritten.Len() <= statusWriters, nil
	})
}

func (s *Server) writeStatuses(ctx context.Context) {
	for {
		cluster, shutdown := s.unwritten.Get()
		if shutdown {
			return
		}
		if err := s.writeStatus(ctx, cluster); err != nil && ctx.Err() == nil {
			if !apierrors.IsConflict(err) {
				s.log.Error(err, "Cannot write a FleetCluster's status", "cluster", cluster)
			}
			s.unwritten.AddRateLimited(cluster)
		} else {
			s.unwritten.Forget(cluster)
		}
		s.unwritten.Done(cluster)
	}
}

func (s *Server) writeStatus(ctx context.Context, cluster string) error {
	session := s.session(cluster)
	if session == nil {
		return nil
	}
	c := s.Fleet.Cluster(cluster)
	current, seen, ok := session.observe(c.Fleet)
	if !ok {
		session.end(cmp.Or(authorize(c), errSuperseded)) // the cache loses a cluster before heed is told
		session.silence.Stop()
		s.unregister(session)
		return nil
	}
	if rest := session.rest(current.Status, seen); rest > 0 {
		s.unwritten.AddAfter(cluster, rest)
		return nil
	}
	status := describe(current.Status, seen, s.clock.Now())
	for _, exchange := range session.exchanges {
		exchange.Describe(&status)
	}
	if !equality.Semantic.DeepEqual(current.Status, status) {
		if wait := session.ackWait(current.Status, status); wait > 0 {
			s.unwritten.AddAfter(cluster, wait)
			return nil
		}
		if err := s.put(ctx, session, current, status); err != nil {
			return err
		}
	}
	if seen.silent {
		s.unregister(session)
	}
	return nil
}

// put is a compare-and-swap, so a replica can never write over a claim that it has not seen.
func (s *Server) put(ctx context.Context, session *session, current *v1alpha1.FleetCluster, status v1alpha1.FleetClusterStatus) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	next := &v1alpha1.FleetCluster{ObjectMeta: *current.ObjectMeta.DeepCopy(), Status: status}
	began := s.clock.Now()
	err := s.client.Status().Update(ctx, next)

	session.mu.Lock()
	defer session.mu.Unlock()
	session.written = nil
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	session.number, session.written = status.Link.Claim, next
	session.nextWrite = s.clock.Now().Add(min(max(2*s.clock.Since(began), minWriteGap), maxWriteGap))
	session.pace.wrote(s.clock.Now(), s.clock.Since(began))
	return nil
}

// wrote reports whether a version is the session's own last write, which the cache now has.
func (s *session) wrote(resourceVersion string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil || s.written.ResourceVersion != resourceVersion {
		return false
	}
	s.written = nil
	return true
}

// observe returns the newest known FleetCluster and what the session has to say in it, or false if it has no say:
// the object is gone, a newer stream has claimed it, or this one ended before it could.
func (s *session) observe(current *v1alpha1.FleetCluster) (*v1alpha1.FleetCluster, observation, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current == nil {
		return nil, observation{}, false
	}
	if s.written != nil && fleet.Newer(s.written.ResourceVersion, current.ResourceVersion) {
		current = s.written
	} else {
		s.written = nil
	}

	link, ended, self := current.Status.Link, context.Cause(s.ctx), s.server.Replica
	number := s.number
	switch {
	case number == 0 && (ended == nil || link.Replica == self):
		// One that has ended still takes over from this replica's earlier session, which nobody else would mark stale.
		number = link.Claim + 1
	case number == 0, link.Replica != self && link.Claim >= number:
		return nil, observation{}, false
	}
	return current, observation{
		link:       v1alpha1.Link{Replica: self, Claim: max(number, link.Claim)},
		agent:      s.agent,
		argocd:     s.argocd,
		components: s.components,
		standing:   s.standing,
		settings:   s.settings,
		released:   s.released && !errors.Is(ended, errRejoined),
		reports:    slices.Collect(maps.Values(s.reports)),
		lastHeard:  s.lastHeard,
		ended:      ended,
		silent:     errors.Is(ended, errSilent) || barred(ended) || ended != nil && s.server.clock.Since(s.lastHeard) >= wire.StaleAfter,
		order:      s.standingOrder,
	}, true
}

// barred reports whether a stream ended in a way that no other will follow.
func barred(ended error) bool { return errors.Is(ended, errRevoked) || errors.Is(ended, errUnenrolled) }

func (s *session) standingOrder(app string) (epoch string, sequence int64, ok bool) {
	if l := s.ledger(app); l != nil {
		return l.EpochOf(l.Members[s.cluster]), l.Members[s.cluster].Sequence, true
	}
	return "", 0, false
}
