package link

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// redialSlowly returns a stream at 64 kbit/s, whose Hello has what prepare puts in the outbox.
func (h *hub) redialSlowly(prepare func()) stream {
	s, _ := h.welcome(wire.MaxProtocol)
	h.slow.Store(true)
	prepare()
	s.end()
	return <-h.streams
}

type fullStock struct{}

func (fullStock) Next(*pb.Status) bool { return false }
func (fullStock) Snapshot(status *pb.Status) {
	status.Stock = &pb.Stock{}
	for i := range wire.MaxSupplies {
		status.Stock.Held = append(status.Stock.Held, &pb.Held{Name: fmt.Sprint("project-", i), Digest: strings.Repeat("d", 32)})
	}
}

func TestTheLargestHelloCrossesASlowLink(t *testing.T) {
	withHub(t, func(h *hub) {
		s := h.redialSlowly(func() {
			h.outbox.Attach(fullStock{})
			for i := range wire.MaxApps {
				h.outbox.Put(&pb.Report{App: fmt.Sprint("shop/", i), Message: strings.Repeat("x", wire.MaxTextBytes)})
			}
		})
		hello, seen := h.recv(s).GetHello(), map[string]bool{}
		note := func(status *pb.Status) {
			for _, report := range status.GetReports() {
				seen[report.GetApp()] = true
			}
			for _, held := range status.GetStock().GetHeld() {
				seen[held.GetName()] = true
			}
		}
		note(hello.GetStatus())
		for range hello.GetContinued() {
			h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}}))
			last := time.Now()
			if note(h.recv(s).GetStatus()); time.Since(last) > wire.HeartbeatInterval {
				h.Errorf("a part took %s", time.Since(last))
			}
		}
		if len(seen) != wire.MaxApps+wire.MaxSupplies || s.Context().Err() != nil {
			h.Errorf("%d items arrived, and the stream ended with %v", len(seen), s.Context().Err())
		}
	})
}

func TestAnOrderThatTakesAMinuteToArriveIsNotSilence(t *testing.T) {
	withHub(t, func(h *hub) {
		s := h.redialSlowly(func() {})
		h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Welcome{Welcome: &pb.Welcome{Protocol: wire.MaxProtocol}}}))
		h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Orders{Orders: &pb.Orders{Orders: []*pb.Order{{App: strings.Repeat("a", 512<<10)}}}}}))
		select {
		case <-h.orders:
		case <-s.Context().Done():
			h.Error("the agent hung up")
		}
	})
}
