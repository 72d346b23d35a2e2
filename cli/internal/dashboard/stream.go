package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

const (
	// frameInterval coalesces changes, however busy the fleet.
	frameInterval = 250 * time.Millisecond
	// heartbeatInterval lets a page tell a quiet fleet from a server that has gone.
	heartbeatInterval = 2 * time.Second
)

// stream sends a page the difference between the fleet and what that page holds. Nothing is queued, so a slow page
// skips states and holds up no other.
func (f *fleet) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	var (
		held     page
		lastSent time.Time
		seen     uint64
		loading  bool
	)
	for {
		due := time.Since(lastSent) >= heartbeatInterval
		if changes := f.changes.Load(); due || changes != seen {
			seen = changes
			u := held.catchUp(f.look())
			u.Reset = lastSent.IsZero()
			if due || len(u.Clusters)+len(u.Apps)+len(u.Removals) > 0 || u.Hub.Loading != loading {
				if send(w, u) != nil {
					return
				}
				lastSent, loading = time.Now(), u.Hub.Loading
			}
		}
		select {
		case <-r.Context().Done():
			return
		case <-frames.C:
		}
	}
}

func send(w http.ResponseWriter, u update) error {
	data, err := json.Marshal(u) // which is one line, whatever text it holds
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// page is what one page has been sent.
type page struct {
	clusters delta[cluster]
	apps     delta[app]
	removals delta[removal]
}

func (p *page) catchUp(s sight) update {
	for _, item := range s.clusters.List() {
		stored := item.(*v1alpha1.FleetCluster)
		managed := s.managed(stored.Name)
		at := version{object: stored.ResourceVersion, labels: managed.ResourceVersion, lapsed: s.replicas.Lapsed(stored.Status.Link.Replica)}
		p.clusters.see(stored.Name, at, func() *cluster { return new(cellOf(view.OfCluster(stored, s.replicas), managed.Labels)) })
	}
	apps := s.apps.List()
	for _, item := range apps {
		stored := item.(*v1alpha1.FleetApplication)
		at := version{object: stored.ResourceVersion, lapsed: s.replicas.Down()}
		p.apps.see(view.ID(stored), at, func() *app { return appOf(view.OfApp(stored, s.replicas)) })
	}
	for _, item := range slices.Concat(apps, s.enrollments.List(), s.ledgers.List()) {
		holder := item.(client.Object)
		if r := removalOf(holder); r != nil {
			p.removals.see(path.Join(r.Kind, r.Namespace, r.Name), version{object: holder.GetResourceVersion()}, func() *removal { return r })
		}
	}
	return update{Hub: s.state, Clusters: p.clusters.end(), Apps: p.apps.end(), Removals: p.removals.end()}
}
