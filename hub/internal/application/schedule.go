package application

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Past this rate, edits queue with everything else, so that a flood of them cannot keep reports from being read.
	urgentPerSecond = 50
	urgentBurst     = 2000

	// A rush is more than rushSize edits, each within rushGap of the one before.
	rushSize = 2 * workers
	rushGap  = 500 * time.Millisecond
	// rushPatience is the longest that a rush holds back an app's status.
	rushPatience = 10 * time.Second
	// lookupPatience is how long a new app may wait for its first pins with nothing written.
	lookupPatience = 2 * time.Second
)

// schedule decides what goes first. The API server's time for each write is most of what an app costs, so orders go
// ahead of statuses, and a status that is about to change again is left out.
type schedule struct {
	mu     sync.Mutex
	urgent *rate.Limiter
	apps   map[types.NamespacedName]*turns
	// edits counts those that came close together, up to lastEdit.
	edits    int
	lastEdit time.Time
}

type turns struct {
	lastPass time.Time
	// unanswered is when the oldest edit came that the status does not yet speak of.
	unanswered time.Time
}

func (s *schedule) of(app types.NamespacedName) *turns {
	if s.apps == nil {
		s.apps = map[types.NamespacedName]*turns{}
	}
	if s.apps[app] == nil {
		s.apps[app] = &turns{}
	}
	return s.apps[app]
}

// edited notes a new app or a new spec.
func (s *schedule) edited(app types.NamespacedName, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.lastEdit) >= rushGap {
		s.edits = 0
	}
	s.edits, s.lastEdit = s.edits+1, now
	if t := s.of(app); t.unanswered.IsZero() {
		t.unanswered = now
	}
}

// priority is that of a pass which is likely to give orders. Any other has 0.
func (s *schedule) priority(now time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.urgent == nil {
		s.urgent = rate.NewLimiter(urgentPerSecond, urgentBurst)
	}
	if s.urgent.AllowN(now, 1) {
		return 1
	}
	return 0
}

// holdStatus returns how long to put off the first status of a new spec, or zero to write it now.
func (s *schedule) holdStatus(app types.NamespacedName, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.of(app)
	if s.edits > rushSize && now.Sub(s.lastEdit) < rushGap && now.Sub(t.unanswered) < rushPatience {
		return min(2*rushGap, rushPatience-now.Sub(t.unanswered))
	}
	t.unanswered = time.Time{}
	return 0
}

// holdNew returns how much longer a new app may wait for its first pins.
func (s *schedule) holdNew(app types.NamespacedName, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return lookupPatience - min(now.Sub(s.of(app).unanswered), lookupPatience)
}

// passing is called as a pass begins, and again as it ends.
func (s *schedule) passing(app types.NamespacedName, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of(app).lastPass = now
}

// rest returns what is left of the gap that an app keeps between passes.
func (s *schedule) rest(app types.NamespacedName, gap time.Duration, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.apps[app]; t != nil {
		return gap - min(now.Sub(t.lastPass), gap)
	}
	return 0
}

func (s *schedule) forget(app types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.apps, app)
}
