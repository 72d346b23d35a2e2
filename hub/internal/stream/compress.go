package stream

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"

	towlinev1 "towline.io/towline/proto/towline/v1"
)

// compressFrom is about the size from which gzip saves more than its framing costs.
const compressFrom = 256

// offerCompression must come before the first message. Compressors are pooled, so an idle link holds none.
func (s *session) offerCompression() {
	_ = grpc.SetSendCompressor(s.stream.Context(), gzip.Name) // fails for an agent that does not accept gzip, which gets none
}

// transmit compresses only what is worth it: a heartbeat would grow fourfold, and cost a large fleet a tenth of a core.
func (s *session) transmit(message *towlinev1.HubMessage) error {
	if proto.Size(message) >= compressFrom {
		return s.stream.Send(message)
	}
	// A prepared message is encoded as the agent's own are, whatever compressor was set since.
	var plain grpc.PreparedMsg
	if err := plain.Encode(s.stream, message); err != nil {
		return err
	}
	return s.stream.SendMsg(&plain)
}
