package sim

import (
	"sync"

	pb "towline.io/towline/proto/towline/v1"
)

// stock remembers a cluster's supplies by their digests, so that a new stream is not sent them again.
type stock struct {
	mu      sync.Mutex
	digests map[supplyKey]string
}

type supplyKey struct {
	kind pb.SupplyKind
	name string
}

func newStock() *stock { return &stock{digests: map[supplyKey]string{}} }

func (s *stock) supply(supplies *pb.Supplies) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, supply := range supplies.GetSupplies() {
		if key := (supplyKey{supply.GetKind(), supply.GetName()}); supply.GetWithdrawal() != nil {
			delete(s.digests, key)
		} else {
			s.digests[key] = supply.GetDigest()
		}
	}
}

// Snapshot implements link.Source.
func (s *stock) Snapshot(status *pb.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Stock = &pb.Stock{}
	for key, digest := range s.digests {
		status.Stock.Held = append(status.Stock.Held, &pb.Held{Kind: key.kind, Name: key.name, Digest: digest})
	}
}

// Next implements link.Source. A simulated cluster has only what it was sent.
func (*stock) Next(*pb.Status) bool { return false }
