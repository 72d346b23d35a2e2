package link

import (
	"google.golang.org/protobuf/proto"

	"towline.io/towline/internal/version"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// greet sends the complete status in parts, each of which crosses a slow link well within wire.StaleAfter.
func (s *session) greet() error {
	first := s.client.Outbox.Snapshot()
	rest := split(first)
	err := s.stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{
		MinProtocol:  wire.MinProtocol,
		MaxProtocol:  wire.MaxProtocol,
		AgentVersion: version.String(),
		AgentImage:   s.client.Image,
		Status:       first,
		Continued:    int32(len(rest)),
		TrustedCas:   s.id.trust.fingerprints,
	}}})
	for ; err == nil && len(rest) > 0; rest = rest[1:] {
		err = s.stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Status{Status: rest[0]}})
	}
	return err
}

// split leaves one batch of reports and one of stock in a status, and returns the others.
func split(status *pb.Status) (rest []*pb.Status) {
	for i, reports := range batches(status.GetReports()) {
		if i == 0 {
			status.Reports = reports
		} else {
			rest = append(rest, &pb.Status{Reports: reports})
		}
	}
	for i, held := range batches(status.GetStock().GetHeld()) {
		if i == 0 {
			status.Stock.Held = held
		} else {
			rest = append(rest, &pb.Status{Stock: &pb.Stock{Held: held}})
		}
	}
	return rest
}

// batches cuts a list into pieces of about wire.BatchBytes.
func batches[T proto.Message](items []T) (pieces [][]T) {
	start, size := 0, 0
	for i, item := range items {
		if size += proto.Size(item); size >= wire.BatchBytes || i == len(items)-1 {
			pieces, start, size = append(pieces, items[start:i+1]), i+1, 0
		}
	}
	return pieces
}
