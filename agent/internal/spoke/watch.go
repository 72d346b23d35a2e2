package spoke

import (
	"bytes"
	"cmp"
	"maps"
	"time"

	"towline.io/towline/agent/internal/argo"
)

func (s *Spoke) added(live *argo.Application) {
	s.tell(nil, live)
	s.witness(live.Name, live)
	s.changedHands(live)
}

func (s *Spoke) deleted(old *argo.Application) {
	s.tell(old, nil)
	s.witness(old.Name, nil)
	s.changedHands(old)
}

func (s *Spoke) updated(old, live *argo.Application) {
	s.tell(old, live)
	s.witness(live.Name, live)
	if old.Refreshing() && !live.Refreshing() || live.Status.ReconciledAt > old.Status.ReconciledAt {
		s.mu.Lock()
		s.argocd.Alive(time.Now())
		s.argocd.Compared(old.LastCompared(), live.LastCompared())
		s.mu.Unlock()
	}
	if Owner(old) != Owner(live) {
		s.changedHands(old)
	}
	if key := Owner(live); key != "" {
		s.queue.Add(key)
	} else if !sameForClaimants(old, live) {
		s.changedHands(live)
	}
}

// sameForClaimants reports whether only what has no bearing on taking the Application over has changed.
func sameForClaimants(old, live *argo.Application) bool {
	return maps.Equal(old.Annotations, live.Annotations) && len(old.OwnerReferences) == len(live.OwnerReferences) && bytes.Equal(old.Spec, live.Spec)
}

// changedHands wakes an Application's owner, and every app that wants its name.
func (s *Spoke) changedHands(live *argo.Application) {
	if key := cmp.Or(Owner(live), noteOn(live).App); key != "" {
		s.queue.Add(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeClaimants(live.Name)
}

func (s *Spoke) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.apps {
		s.queue.Add(key)
	}
	s.queue.Add(localCommand)
}

func (s *Spoke) wakeClaimants(name string) {
	for key, a := range s.apps {
		if a.order.desired != nil && a.order.desired.Name == name {
			s.queue.Add(key)
		}
	}
}

// owned returns the cached Applications that carry an app's mark.
func (s *Spoke) owned(key string) []*argo.Application { return s.indexed(byOwner, key) }

func (s *Spoke) indexed(index, key string) []*argo.Application {
	objects, _ := s.cached.ByIndex(index, key) // fails only for an unknown index
	found := make([]*argo.Application, len(objects))
	for i, object := range objects {
		found[i] = object.(*argo.Application)
	}
	return found
}
