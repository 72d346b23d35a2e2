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
	lags     map[string]lag
}

// vouched is a report's word that the status with this digest is about this order, and follows the end of this command.
type vouched struct {
	order, digest string
	ended         int64
}

// lag outlasts the requests for a status, which a status that keeps changing keeps ending.
type lag struct {
	// since is when the hub's status was first found to differ from the cluster's. It is zero while they agree.
	since   time.Time
	written time.Time
}

const (
	// maxKeyBytes is more than a namespace, a name and what joins them.
	maxKeyBytes = 2 * wire.MaxNameBytes
	// statusPace is the least time from one write of a status to the request for the next, so that one that flaps costs little.
	statusPace = 500 * time.Millisecond
)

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
			word = vouched{r.Digest, r.StatusDigest, endedIn(r.Command)}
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

func endedIn(c *towlinev1.CommandResult) int64 {
	if state := c.GetState(); state == towlinev1.CommandState_COMMAND_STATE_SUCCEEDED || state == towlinev1.CommandState_COMMAND_STATE_FAILED {
		return c.Sequence
	}
	return 0
}

// vouch reports whether the word is new. The zero value takes back the last.
func (h *hearing) vouch(app string, word vouched) bool {
	last, known := h.vouched[app]
	if last == word || !known && (len(h.vouched) >= wire.MaxApps || len(app) > maxKeyBytes) {
		return false
	}
	if h.vouched == nil {
		h.vouched, h.requests, h.lags = map[string]vouched{}, map[string]*request{}, map[string]lag{}
	}
	h.forget(app)
	if h.vouched[app] = word; word == (vouched{}) {
		delete(h.vouched, app)
		delete(h.lags, app)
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

// ask has a status fetched in its turn. It returns when to ask again, and whether the hub's has differed for too long.
func (h *hearing) ask(app string, now time.Time) (again time.Duration, overdue bool) {
	defer h.proceed()
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, known := h.vouched[app]; !known || h.closed {
		return 0, false
	}
	l := h.lags[app]
	if l.since.IsZero() {
		l.since = now
		h.lags[app] = l
	}
	if rest := l.written.Add(statusPace).Sub(now); rest > 0 {
		return rest, false
	}
	if r := h.requests[app]; r == nil || r.sent && r.answer == nil && !now.Before(r.expires) {
		h.requests[app] = &request{}
	}
	if left := l.since.Add(patience).Sub(now); left > 0 {
		return left + gather, false
	}
	return patience + gather, true
}

// done notes that a status was written, and ends the request for it unless another has replaced it.
func (h *hearing) done(app string, word vouched, now time.Time) {
	defer h.proceed()
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, known := h.vouched[app]; known {
		h.lags[app] = lag{written: now}
	}
	if h.vouched[app] == word {
		h.forget(app)
	}
}

// agree notes that the hub has the status which the cluster vouches for.
func (h *hearing) agree(app string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l, known := h.lags[app]; known {
		h.lags[app] = lag{written: l.written}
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
