package stream

import (
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxUngreeted bounds the Hellos that one cluster can have the hub buffer.
const maxUngreeted = 2

var errOvertaken = status.Errorf(codes.Aborted, "the cluster has opened %d newer streams before this one finished its Hello", maxUngreeted)

// gate is what a cluster's streams share, whether or not they are ever welcomed, so that redialling earns nothing.
type gate struct {
	throttle

	entering  sync.Mutex
	ungreeted []*session
}

func (s *Server) gateOf(cluster string) *gate {
	g, _ := s.gates.LoadOrStore(cluster, &gate{})
	return g.(*gate)
}

// enter makes room by ending the oldest, so that half-open streams never lock a cluster out.
func (g *gate) enter(s *session) {
	g.entering.Lock()
	defer g.entering.Unlock()
	if len(g.ungreeted) == maxUngreeted {
		g.ungreeted[0].end(errOvertaken)
		g.ungreeted = slices.Delete(g.ungreeted, 0, 1)
	}
	g.ungreeted = append(g.ungreeted, s)
}

func (g *gate) leave(s *session) {
	g.entering.Lock()
	defer g.entering.Unlock()
	g.ungreeted = slices.DeleteFunc(g.ungreeted, func(other *session) bool { return other == s })
}
