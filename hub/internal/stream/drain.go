package stream

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// spreadPerCluster is about what a handshake and a claim cost the replica that takes a cluster over.
	spreadPerCluster = time.Millisecond
	// maxSpread leaves an agent time to be back before its replica's Lease lapses.
	maxSpread = 10 * time.Second
)

var errDraining = status.Error(codes.Unavailable, "the hub replica is shutting down")

// spread is the time over which that many agents should come back.
func spread(clusters int) time.Duration {
	return min(time.Duration(clusters)*spreadPerCluster, maxSpread)
}

// drain refuses new streams and ends the open ones one by one. Each is served until its turn.
func (s *Server) drain(server *grpc.Server) {
	s.serving.Store(false)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.GracefulStop()
	}()
	s.mu.RLock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.RUnlock()

	began, period := time.Now(), spread(len(sessions))
	for i, session := range sessions {
		time.Sleep(time.Until(began.Add(period * time.Duration(i) / time.Duration(len(sessions)))))
		session.end(errDraining)
	}
	select {
	case <-stopped:
	case <-time.After(time.Second): // a stalled link never takes its last message
		server.Stop()
	}
}
