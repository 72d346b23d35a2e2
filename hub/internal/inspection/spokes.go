package inspection

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/answer"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// These bound the questions that wait for one agent: all of them, and those of one namespace.
const (
	maxPerCluster = 32
	maxShare      = 8
)

// errLost is a question that went with its stream, and can be put again on the next.
var errLost = errors.New("the stream has ended")

// Spokes puts questions to the agents whose streams this replica holds. A stream carries only a question's id.
type Spokes struct {
	mu sync.Mutex
	// lines has each cluster's open streams, oldest first. A newer one takes over by closing the older.
	lines map[string][]*line
}

// NewSpokes returns a topic for the streams.
func NewSpokes() *Spokes { return &Spokes{lines: map[string][]*line{}} }

// line is one stream's questions, by id. The lock of Spokes guards them.
type line struct {
	*Spokes
	cluster string
	wake    func()
	closed  chan struct{}
	calls   map[string]*call
}

type call struct {
	namespace string
	question  *towlinev1.Question
	announced bool
	// result takes the only reply, and over is closed once nobody waits for it.
	result chan result
	over   <-chan struct{}
}

type result struct {
	answer []byte
	err    error
}

// Open implements stream.Topic.
func (s *Spokes) Open(cluster string, wake func()) stream.Exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &line{Spokes: s, cluster: cluster, wake: wake, closed: make(chan struct{}), calls: map[string]*call{}}
	s.lines[cluster] = append(s.lines[cluster], l)
	return l
}

func (*line) Absorb(*towlinev1.Status) error        { return nil }
func (*line) Describe(*v1alpha1.FleetClusterStatus) {}

func (l *line) Fill(batch *towlinev1.Orders) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, c := range l.calls {
		if !c.announced {
			c.announced, batch.Questions = true, append(batch.Questions, id)
		}
	}
}

func (l *line) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.closed)
	l.lines[l.cluster] = slices.DeleteFunc(l.lines[l.cluster], func(other *line) bool { return other == l })
	if len(l.lines[l.cluster]) == 0 {
		delete(l.lines, l.cluster)
	}
}

func (s *Spokes) ask(ctx context.Context, namespace, cluster string, question *towlinev1.Question) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id, c := rand.Text(), &call{namespace: namespace, question: question, result: make(chan result, 1), over: ctx.Done()}
	l, err := s.add(cluster, id, c)
	if err != nil {
		return nil, err
	}
	defer s.take(cluster, id)
	l.wake()
	select {
	case r := <-c.result:
		return r.answer, r.err
	case <-l.closed:
		return nil, errLost
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Spokes) add(cluster, id string, c *call) (*line, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lines[cluster]) == 0 {
		return nil, errLost
	}
	l := s.lines[cluster][0]
	share := 0
	for _, other := range l.calls {
		if other.namespace == c.namespace {
			share++
		}
	}
	if len(l.calls) >= maxPerCluster || share >= maxShare {
		return nil, refuse(v1alpha1.InspectionBusy, "cluster %s has too many questions to answer; ask again", cluster)
	}
	l.calls[id] = c
	return l, nil
}

// take gives a question out once, and only to the cluster that it is for.
func (s *Spokes) take(cluster, id string) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lines[cluster] {
		if c := l.calls[id]; c != nil {
			delete(l.calls, id)
			return c
		}
	}
	return nil
}

// Serve hands a cluster its question and takes the answer.
func (s *Spokes) Serve(cluster string, rpc towlinev1.InspectionService_InspectServer) error {
	taken, done := make(chan *call, 1), make(chan error, 1)
	// Recv returns only when this function does, so it cannot run here.
	go func() { done <- s.converse(cluster, rpc, taken) }()
	var over <-chan struct{}
	for limit := time.After(answer.Timeout); ; {
		select {
		case c := <-taken:
			over = c.over
		case err := <-done:
			return err
		case <-over:
			return nil
		case <-limit:
			return status.Errorf(codes.DeadlineExceeded, "an answer may take %s", answer.Timeout)
		}
	}
}

func (s *Spokes) converse(cluster string, rpc towlinev1.InspectionService_InspectServer, taken chan<- *call) error {
	first, err := rpc.Recv()
	if err != nil {
		return err
	}
	c := s.take(cluster, first.Id)
	if c == nil {
		return status.Error(codes.NotFound, "nobody waits for that answer")
	}
	taken <- c
	_ = rpc.Send(c.question) // a failure also fails Recv
	c.result <- gather(rpc)
	return nil
}

func gather(rpc towlinev1.InspectionService_InspectServer) (r result) {
	for {
		switch part, err := rpc.Recv(); {
		case errors.Is(err, io.EOF):
			return r
		case err != nil:
			return result{err: errLost}
		case part.Failure != "":
			return result{err: errors.New(part.Failure)}
		case len(r.answer)+len(part.Answer) > answer.MaxBytes:
			return result{err: answer.ErrTooLarge}
		default:
			r.answer = append(r.answer, part.Answer...)
		}
	}
}
