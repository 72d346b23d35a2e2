package stream

import (
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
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
	// maxDebt is reached only by messages that each cost more than maxPause, which no agent sends.
	maxDebt = 30 * time.Second
)

var errFlood = status.Errorf(codes.ResourceExhausted, "the cluster is more than %s ahead of its %d reports a second", maxDebt, reportsPerSecond)

// throttle paces the reading of a stream. Nothing is dropped: flow control holds the agent back, and its outbox
// keeps the newest report of each app meanwhile.
type throttle struct {
	mu sync.Mutex
	// paid is when what has been read so far is within the rate.
	paid time.Time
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
	t.paid = now.Add(owed)
}

// debt is how long it will take until what has been read is within the rate.
func (t *throttle) debt(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.paid.Sub(now)
}

// recv reads the next message once the earlier ones are paid for, or after maxPause. It waits with no lock and no
// message in hand, so orders go out as usual.
func (s *session) recv() (*towlinev1.AgentMessage, error) {
	clock := s.server.clock
	if debt := s.gate.debt(clock.Now()); debt > maxDebt {
		return nil, errFlood
	} else if debt > 0 {
		select {
		case <-clock.After(min(debt, maxPause)):
		case <-s.stream.Context().Done():
			return nil, errClosed
		}
	}
	message, err := s.stream.Recv()
	switch code := status.Code(err); {
	case err == nil:
		s.gate.charge(cost(message), clock.Now())
		s.heard()
	case errors.Is(err, io.EOF), code == codes.Canceled:
		return nil, errClosed
	case code == codes.ResourceExhausted, code == codes.Internal: // too large, or not to be decoded
		s.gate.charge(wire.MaxMessageBytes>>10, clock.Now())
	}
	return message, err
}
