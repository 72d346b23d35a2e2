package inspection

import (
	"context"
	"sync"
)

// maxThinking is how many of its own questions the hub works on at once, so that rollouts keep their share of it.
const maxThinking = 2

// slots gives a namespace one place at a time, so that one team's slow plans never keep out another's question.
type slots struct {
	taken chan struct{}
	// turns has, for each namespace that holds or awaits a place, a channel that is closed when it is done.
	turns sync.Map
}

func newSlots() *slots { return &slots{taken: make(chan struct{}, maxThinking)} }

// take waits for the namespace's turn, and then for a place.
func (s *slots) take(ctx context.Context, namespace string) (release func(), err error) {
	own := make(chan struct{})
	for {
		other, busy := s.turns.LoadOrStore(namespace, own)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	endTurn := func() {
		s.turns.Delete(namespace)
		close(own)
	}
	select {
	case s.taken <- struct{}{}:
		return func() {
			<-s.taken
			endTurn()
		}, nil
	case <-ctx.Done():
		endTurn()
		return nil, ctx.Err()
	}
}
