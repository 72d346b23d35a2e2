package sim

import (
	"encoding/json"
	"io"
	"log/slog"
	"sync"
	"time"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/internal/journal"
	pb "towline.io/towline/proto/towline/v1"
)

// scribe writes the fleet's journal. A nil one writes nothing.
type scribe struct {
	log *slog.Logger

	mu    sync.Mutex
	lines *json.Encoder
}

func newScribe(to io.Writer, log *slog.Logger) *scribe {
	if to == nil {
		return nil
	}
	s := &scribe{log: log, lines: json.NewEncoder(to)}
	s.write(journal.Entry{Event: journal.Start})
	return s
}

func (s *scribe) write(entry journal.Entry) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.Time = time.Now()
	if err := s.lines.Encode(entry); err != nil {
		s.log.Error("the journal lacks an entry", "cluster", entry.Cluster, "error", err)
	}
}

func (c *cluster) note(entry journal.Entry) {
	entry.Cluster = c.name
	c.scribe.write(entry)
}

func (c *cluster) noteOrder(order *pb.Order, decision admit.Decision) {
	entry := journal.Entry{
		App: order.GetApp(), Epoch: order.GetVersion().GetEpoch(), Sequence: order.GetVersion().GetSequence(),
		Digest: order.GetApply().GetDigest(), Cascade: order.GetRemove().GetCascade(),
	}
	switch {
	case decision == admit.Refuse:
		entry.Event = journal.Refuse
	case decision != admit.Obey:
		return
	case order.GetRemove() != nil:
		entry.Event = journal.Remove
	default:
		entry.Event, entry.Spec = journal.Apply, order.GetApply().GetSpec()
	}
	c.note(entry)
}
