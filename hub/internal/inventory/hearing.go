package inventory

import (
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// hearing is what one stream has said of its delivered Applications.
type hearing struct {
	statuses *Statuses
	cluster  string
	wake     func()

	mu               sync.Mutex
	welcomed, closed bool
	vouched          map[string]vouched
	// requests are for the status that is vouched for, and end with it.
	requests map[string]*request
}

// vouched is a report's word that the status with this digest is about this order.
type vouched struct{ order, digest string }

// maxKeyBytes is more than a namespace, a name and what joins them.
const maxKeyBytes = 2 * wire.MaxNameBytes

// Absorb implements stream.Exchange.
func (h *hearing) Absorb(update *towlinev1.Status) error {
	changed, err := h.absorb(update)
	for _, app := range changed {
		if h.statuses.deliveredTo(app) == h.cluster {
			h.statuses.relaying.now(app)
		}
	}
	if len(changed) > 0 {
		h.proceed()
	}
	return err
}

func (h *hearing) absorb(update *towlinev1.Status) (changed []string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, nil
	}
	for _, app := range update.GetDropped() {
		if h.vouch(app, vouched{}) {
			changed = append(changed, app)
		}
	}
	for _, r := range update.GetReports() {
		var word vouched
		if r.StatusDigest != "" {
			word = vouched{r.Digest, r.StatusDigest}
		}
		if len(r.StatusDigest) > wire.MaxWordBytes {
			return changed, status.Errorf(codes.InvalidArgument, "the digest of a status may have %d bytes", wire.MaxWordBytes)
		}
		if h.vouch(r.App, word) {
			changed = append(changed, r.App)
		}
	}
	for _, whole := range update.GetStatuses() {
		size, r := proto.Size(whole), h.requests[whole.App]
		if size > wire.MaxApplicationBytes {
			return changed, status.Errorf(codes.ResourceExhausted, "an Application's status may have %d bytes", wire.MaxApplicationBytes)
		}
		if r == nil || r.answer != nil || whole.Digest != h.vouched[whole.App].digest || h.statuses.held.Load()+int64(size) > maxHeldBytes {
			continue
		}
		if r.answer, err = proto.Marshal(whole); err != nil {
			return changed, err
		}
		h.statuses.held.Add(int64(len(r.answer)))
		changed = append(changed, whole.App)
	}
	return changed, nil
}

// vouch reports whether the word is new. The zero value takes back the last.
func (h *hearing) vouch(app string, word vouched) bool {
	last, known := h.vouched[app]
	if last == word || !known && (len(h.vouched) >= wire.MaxApps || len(app) > maxKeyBytes) {
		return false
	}
	if h.vouched == nil {
		h.vouched, h.requests = map[string]vouched{}, map[string]*request{}
	}
	h.forget(app)
	if h.vouched[app] = word; word == (vouched{}) {
		delete(h.vouched, app)
	}
	return true
}

func (h *hearing) forget(app string) {
	if r := h.requests[app]; r != nil {
		h.statuses.held.Add(-int64(len(r.answer)))
		delete(h.requests, app)
	}
}

// heard returns what the cluster vouches for, and the status itself if that has come.
func (h *hearing) heard(app string) (word vouched, answer []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.requests[app]; r != nil {
		answer = r.answer
	}
	return h.vouched[app], answer
}

// ask has a status fetched in its turn, and reports whether an earlier request went unanswered.
func (h *hearing) ask(app string, now time.Time) (overdue bool) {
	defer h.proceed()
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests[app]
	overdue = r != nil && r.sent && r.answer == nil && !now.Before(r.expires)
	if _, known := h.vouched[app]; known && !h.closed && (r == nil || overdue) {
		h.requests[app] = &request{}
	}
	return overdue
}

// done ends the request for the status with a digest, unless another has replaced it.
func (h *hearing) done(app, digest string) {
	defer h.proceed()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.vouched[app].digest == digest {
		h.forget(app)
	}
}

// proceed wakes the stream if a request's turn has come.
func (h *hearing) proceed() {
	h.mu.Lock()
	due := h.due(time.Now())
	h.mu.Unlock()
	if len(due) > 0 {
		h.wake()
	}
}

// due keeps wire.MaxWanted requests open, each until its answer is written or it expires.
func (h *hearing) due(now time.Time) (apps []string) {
	room := wire.MaxWanted
	for app, r := range h.requests {
		if r.sent && now.Before(r.expires) {
			room--
		} else if !r.sent && len(apps) < wire.MaxWanted {
			apps = append(apps, app)
		}
	}
	return first(apps, max(room, 0))
}

// Fill implements stream.Exchange.
func (h *hearing) Fill(batch *towlinev1.Orders) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Only a stream that was welcomed is filled, so one that is refused never displaces another.
	if !h.welcomed && !h.closed {
		h.welcomed = true
		h.statuses.register(h)
	}
	now := time.Now()
	apps := h.due(now)
	for _, app := range apps {
		h.requests[app].sent, h.requests[app].expires = true, now.Add(patience)
	}
	if len(apps) > 0 {
		batch.Wanted = &towlinev1.Wanted{Applications: batch.Wanted.GetApplications(), Statuses: apps}
	}
}

// Describe implements stream.Exchange. A FleetCluster has no part of this.
func (*hearing) Describe(*v1alpha1.FleetClusterStatus) {}

// Close implements stream.Exchange.
func (h *hearing) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for app := range h.requests {
		h.forget(app)
	}
	h.statuses.unregister(h)
}
