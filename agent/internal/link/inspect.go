package link

import (
	"context"
	"errors"
	"io"
	"slices"

	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// maxAnswering bounds the memory that questions take.
const maxAnswering = 2

// inspect fetches a question and answers it, on a stream of its own. If that fails, the hub tells whoever asked.
func (s *session) inspect(id string) {
	ctx, cancel := context.WithTimeout(s.ctx, answer.Timeout)
	defer cancel()
	select {
	case s.answering <- struct{}{}:
		defer func() { <-s.answering }()
	case <-ctx.Done():
		return
	}
	if err := s.reply(ctx, id); err != nil {
		s.client.Log.Warn("could not answer a question", "error", err)
	}
}

func (s *session) reply(ctx context.Context, id string) error {
	stream, err := pb.NewInspectionServiceClient(s.conn).Inspect(ctx)
	if err != nil {
		return err
	}
	// A failure to send also fails Recv, which knows the reason.
	_ = stream.Send(&pb.Reply{Id: id})
	question, err := stream.Recv()
	if err != nil {
		return err
	}
	encoded, err := []byte(nil), errors.New("this agent answers no questions")
	if s.client.Answer != nil {
		encoded, err = s.client.Answer(stream.Context(), question)
	}
	if err != nil {
		_ = stream.Send(&pb.Reply{Failure: wire.Clip(err.Error(), answer.MaxMessageBytes)})
	}
	for part := range slices.Chunk(encoded, wire.BatchBytes) {
		_ = stream.Send(&pb.Reply{Answer: part})
	}
	_ = stream.CloseSend()
	if _, err = stream.Recv(); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
