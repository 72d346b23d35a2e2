package stream

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"
)

// arrivals is a stats.Handler that passes on each message that is received.
type arrivals chan *stats.InPayload

func (arrivals) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (arrivals) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (arrivals) HandleConn(context.Context, stats.ConnStats)                       {}
func (a arrivals) HandleRPC(_ context.Context, event stats.RPCStats) {
	if payload, ok := event.(*stats.InPayload); ok {
		a <- payload
	}
}

func TestOnlyLargeMessagesAreCompressed(t *testing.T) {
	s := newSite(t)
	server, seen := s.replica("one"), make(arrivals, 16)
	s.give(server, strings.Repeat("a", 63), s.cluster, 1)
	s.give(server, strings.Repeat("b", 63), s.cluster, 1)
	nextOrders(t, s.dial(server, hello(), grpc.WithStatsHandler(seen)))

	kinds := map[bool]int{}
	for len(seen) > 0 {
		payload := <-seen
		large := proto.Size(payload.Payload.(proto.Message)) >= compressFrom
		if kinds[large]++; large && payload.CompressedLength >= payload.Length || !large && payload.CompressedLength != payload.Length {
			t.Errorf("a message of %d bytes travelled as %d", payload.Length, payload.CompressedLength)
		}
	}
	if len(kinds) != 2 {
		t.Errorf("want both large and small messages, got %v", kinds)
	}
}
