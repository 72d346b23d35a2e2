package stream

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
)

const (
	// A run of writes is free for runGrace. Then each is followed by a rest of a twentieth of the excess, up to maxRest,
	// so the end of a long burst is late by less than a twentieth of its length.
	runGrace    = 10 * time.Second
	restDivisor = 20
	maxRest     = time.Second
)

// pace slows the writes of a cluster that never stops reporting, since each wakes its apps ahead of other clusters' waves.
type pace struct {
	// reports counts those since the last write.
	reports             int
	runBegan, lastWrite time.Time
	restUntil           time.Time
}

// wrote ends the run unless reports came faster than they could be written. A rest thus never keeps itself going.
func (p *pace) wrote(now time.Time) {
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
