package delivery

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// headStart is how long RHACM's controller, where it is at work, has to claim an Application.
	headStart = 10 * time.Second
	// workMemory is how long it counts as at work after deleting a ManifestWork, since a gap in the decisions takes them all.
	workMemory = time.Hour
)

// race lets RHACM's controller come first for an Application that has its label. The zero value is ready.
type race struct {
	mu sync.Mutex
	// asking has since when each Application has been seen to ask for delivery.
	asking      map[types.NamespacedName]time.Time
	workDeleted time.Time
}

func (r *race) sawApp(name types.NamespacedName, asks bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asking == nil {
		r.asking = map[types.NamespacedName]time.Time{}
	}
	if !asks {
		delete(r.asking, name)
	} else if r.asking[name].IsZero() {
		r.asking[name] = now
	}
}

func (r *race) sawWorkDeleted(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workDeleted = now
}

// wait returns what is left of the head start.
func (r *race) wait(name types.NamespacedName, anyWork bool, now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !anyWork && now.Sub(r.workDeleted) >= workMemory {
		return 0
	}
	since, seen := r.asking[name]
	if !seen { // the cache is ahead of its handler
		return headStart
	}
	return max(since.Add(headStart).Sub(now), 0)
}
