package link

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

func TestAMessageThatExpandsIsNotDeliveredAndCostsOnlyTheStream(t *testing.T) {
	for name, orders := range map[string][]*pb.Order{
		"bytes": {{App: strings.Repeat("a", 4*wire.MaxMessageBytes)}},
		"parts": slices.Repeat([]*pb.Order{{}}, 200_000),
	} {
		t.Run(name, func(t *testing.T) {
			withHub(t, func(h *hub) {
				s := <-h.streams
				h.must(grpc.SetSendCompressor(s.Context(), gzip.Name))
				h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Welcome{Welcome: &pb.Welcome{Protocol: wire.MaxProtocol}}}))
				_ = s.Send(&pb.HubMessage{Body: &pb.HubMessage_Orders{Orders: &pb.Orders{Orders: orders}}}) // the agent may hang up first
				synctest.Wait()
				if len(h.orders) > 0 || s.Context().Err() == nil {
					h.Fatalf("%d messages were delivered, and the stream ended with %v", len(h.orders), s.Context().Err())
				}
				s, _ = h.welcome(wire.MaxProtocol)
				h.must(s.Send(anOrder))
				<-h.orders
			})
		})
	}
}
