package stream

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
)

const (
	// A run of writes is free for runGrace. Then each is followed by a rest of a twentieth of the excess, up to maxRest,
	// so the end of a long burst is late by less than a twentieth of its length.
	runGrace    = 10 * time.Second
	restDivisor = 20
	maxRest     = time.Second

	// Acknowledgements alone get a fiftieth of the time, so that a burst of orders is not slowed by its own echo.
	ackFactor  = 50
	maxAckWait = 5 * time.Second
)

// pace slows the writes of a cluster that never stops reporting, since each wakes its apps ahead of other clusters' waves.
type pace struct {
	// reports counts those since the last write.
	reports             int
	runBegan, lastWrite time.Time
	restUntil           time.Time
	// acksAt is when a write that only acknowledges orders is next due.
	acksAt time.Time
}

// wrote ends the run unless reports came faster than they could be written. A rest thus never keeps itself going.
func (p *pace) wrote(now time.Time, took time.Duration) {
	p.acksAt = now.Add(min(ackFactor*took, maxAckWait))
	if now.Sub(p.lastWrite) > time.Duration(p.reports)*minWriteGap {
		p.runBegan = now
	}
	p.reports, p.lastWrite = 0, now
	p.restUntil = now.Add(min((now.Sub(p.runBegan)-runGrace)/restDivisor, maxRest))
}

// rest is how long the next write must wait. One that makes the cluster stale never does.
func (s *session) rest(current v1alpha1.FleetClusterStatus, seen observation) time.Duration {
	if seen.ended != nil || !seen.argocd.GetReconciling() && meta.IsStatusConditionTrue(current.Conditions, v1alpha1.ConditionFresh) {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pace.restUntil.Sub(s.server.clock.Now())
}

// ackWait is how long a write may wait for a verdict to share it.
func (s *session) ackWait(current, next v1alpha1.FleetClusterStatus) time.Duration {
	s.mu.Lock()
	wait := s.pace.acksAt.Sub(s.server.clock.Now())
	s.mu.Unlock()
	if wait <= 0 || !onlyAcknowledges(current, next) {
		return 0
	}
	return wait
}

// onlyAcknowledges reports whether all the news is that the cluster is working on new orders, which the hub
// assumes anyway. Both lists of apps are sorted by name.
func onlyAcknowledges(current, next v1alpha1.FleetClusterStatus) bool {
	before := current.Apps
	for _, app := range next.Apps {
		var was v1alpha1.AppStatus
		if len(before) > 0 && before[0].Name == app.Name {
			was, before = before[0], before[1:]
		}
		if was != app && !acknowledges(was, app) {
			return false
		}
	}
	current.Apps, next.Apps = nil, nil
	return len(before) == 0 && equality.Semantic.DeepEqual(current, next)
}

func acknowledges(was, is v1alpha1.AppStatus) bool {
	if was.State == v1alpha1.AppSkipped || was.State == v1alpha1.AppAhead {
		return false // unlike a verdict, these outlast the order that they were about
	}
	newOrder := was.Epoch != is.Epoch || was.Sequence != is.Sequence
	return newOrder && is.State == v1alpha1.AppProgressing && !is.Unclaimed && is.Command == was.Command
}
