package application

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

const (
	// Past this rate, edits queue with everything else, so that a flood of them cannot keep reports from being read.
	// The unit is a pass over an app with few clusters.
	urgentPerSecond = 50
	urgentBurst     = 2000

	// A rush is edits of more than rushSize different apps within rushWindow.
	rushSize   = 2 * workers
	rushWindow = time.Second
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
	// recent has the last edit of each of the apps that were edited last, oldest first.
	recent []edit
}

type edit struct {
	app types.NamespacedName
	at  time.Time
}

type turns struct {
	lastPass time.Time
	// unanswered is when the oldest edit came that the status does not yet speak of.
	unanswered time.Time
	// written is the resource version that the last status write made.
	written string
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
	s.recent = append(slices.DeleteFunc(s.recent, func(e edit) bool { return e.app == app }), edit{app, now})
	if len(s.recent) > rushSize+1 {
		s.recent = s.recent[1:]
	}
	if t := s.of(app); t.unanswered.IsZero() {
		t.unanswered = now
	}
}

// priority is that of a pass which is likely to give orders. Any other has 0. The app's pace stands for its cost.
func (s *schedule) priority(pace time.Duration, now time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.urgent == nil {
		s.urgent = rate.NewLimiter(urgentPerSecond, urgentBurst)
	}
	if s.urgent.AllowN(now, int(pace/fleet.Pace(0))) {
		return 1
	}
	return 0
}

// holdStatus returns how long to put off the first status of a new spec, or zero to write it now.
func (s *schedule) holdStatus(app types.NamespacedName, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recent) <= rushSize || now.Sub(s.recent[0].at) >= rushWindow {
		return 0
	}
	return min(rushWindow, rushPatience-min(now.Sub(s.of(app).unanswered), rushPatience))
}

// pressing reports whether a status has news that someone is waiting for, or must act on.
func pressing(was, is v1alpha1.FleetApplicationStatus) bool {
	return is.Summary.Stale > was.Summary.Stale || is.Summary.Failed > was.Summary.Failed ||
		meta.IsStatusConditionTrue(is.Conditions, v1alpha1.ConditionStalled) ||
		meta.IsStatusConditionTrue(is.Conditions, v1alpha1.ConditionRemovalHeld) ||
		!equality.Semantic.DeepEqual(was.Command, is.Command)
}

// answered notes that the stored status is up to date.
func (s *schedule) answered(app types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of(app).unanswered = time.Time{}
}

// wrote notes the version that a status write made.
func (s *schedule) wrote(app types.NamespacedName, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of(app).written = version
}

// echoes reports whether a version is only the hub's own write coming back.
func (s *schedule) echoes(app types.NamespacedName, version string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.apps[app] != nil && s.apps[app].written == version
}

// outdated reports whether a version is from before the hub's last write. That write is then no longer taken for an
// echo, so that it wakes the app however late it comes.
func (s *schedule) outdated(app types.NamespacedName, version string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.of(app)
	if !fleet.Newer(t.written, version) {
		return false
	}
	t.written = ""
	return true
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
