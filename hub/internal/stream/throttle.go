package stream

import (
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	reportsPerSecond = 2000
	reportBurst      = 10_000
	reportTime       = time.Second / reportsPerSecond
	// maxPause is far enough within wire.StaleAfter that the hub's own pause never passes for the cluster's silence.
	maxPause = 5 * time.Second
)

// throttle paces the reading of a stream. Nothing is dropped: flow control holds the agent back, and its outbox
// keeps the newest report of each app meanwhile.
type throttle struct {
	mu sync.Mutex
	// paid is when what has been read so far is within the rate.
	paid time.Time
	// assured is when a pause last sent a heartbeat.
	assured time.Time
}

// cost counts a message in reports. Each KiB is one more, so that few and large ones are no way round.
func cost(message *towlinev1.AgentMessage) int {
	s := message.GetStatus()
	if s == nil {
		s = message.GetHello().GetStatus()
	}
	items := len(s.GetReports()) + len(s.GetDropped()) + len(s.GetStock().GetHeld()) + len(s.GetInventory().GetEntries()) + len(s.GetInventory().GetGone())
	return max(items, 1) + proto.Size(message)>>10
}

func (t *throttle) charge(reports int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owed := max(t.paid.Sub(now), -reportBurst*reportTime) + time.Duration(reports)*reportTime
	t.paid = now.Add(min(owed, maxPause))
}

// due returns how long to wait, and whether to send a heartbeat first.
func (t *throttle) due(now time.Time) (wait time.Duration, assure bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wait = t.paid.Sub(now)
	if assure = wait > 0 && now.Sub(t.assured) >= wire.HeartbeatInterval; assure {
		t.assured = now
	}
	return wait, assure
}

// throttleOf carries a cluster's debt over to its next stream, so that reconnecting earns no new burst.
func (s *Server) throttleOf(cluster string) *throttle {
	if older := s.session(cluster); older != nil {
		return older.throttle
	}
	return &throttle{}
}

// recv reads the next message once the earlier ones are paid for. It waits with no lock and no message in hand,
// so orders go out as usual.
func (s *session) recv() (*towlinev1.AgentMessage, error) {
	clock := s.server.clock
	if wait, assure := s.throttle.due(clock.Now()); wait > 0 {
		if assure {
			s.answerHeartbeat() // the agent's own is queued behind its reports
		}
		select {
		case <-clock.After(wait):
		case <-s.stream.Context().Done():
			return nil, errClosed
		}
	}
	message, err := s.stream.Recv()
	if err == nil {
		s.throttle.charge(cost(message), clock.Now())
	}
	return message, err
}
