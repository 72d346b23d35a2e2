package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // lets the hub compress its orders

	"towline.io/towline/internal/codec"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const bufferBytes = 4 << 10

var (
	errSilent = fmt.Errorf("the hub was silent for %s", wire.StaleAfter)
	errReopen = errors.New("reopening with a complete status")
)

// session is one stream, on a connection of its own so that nothing of a stalled one is reused.
type session struct {
	client   *Client
	id       identity
	conn     *grpc.ClientConn
	stream   pb.LinkService_ConnectClient
	ctx      context.Context
	end      context.CancelCauseFunc
	watchdog *time.Timer
	// answering has a place for each question that may be worked on at once.
	answering chan struct{}

	welcome *pb.Welcome
	// previous stays open until this one is welcomed, so that the hub never sees the cluster without a stream.
	previous *session
}

// open returns a session whose handshake both ends have accepted. It has not yet said Hello.
func (c *Client) open(ctx context.Context, id identity) (*session, error) {
	s := &session{client: c, id: id, answering: make(chan struct{}, maxAnswering)}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(watched{credentials.NewTLS(id.config(c.now)), s.alive}),
		grpc.WithStaticStreamWindowSize(wire.WindowBytes),
		grpc.WithStaticConnWindowSize(wire.WindowBytes),
		grpc.WithReadBufferSize(bufferBytes),
		grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec.Bounded)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessageBytes), grpc.MaxCallSendMsgSize(wire.MaxMessageBytes)),
	}
	if c.Dial != nil {
		options = append(options, grpc.WithContextDialer(c.Dial))
	}
	conn, err := grpc.NewClient("passthrough:///"+c.Hub, options...)
	if err != nil {
		return nil, err
	}
	s.conn = conn
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.watchdog = time.AfterFunc(wire.StaleAfter, func() { s.end(errSilent) })
	if s.stream, err = pb.NewLinkServiceClient(conn).Connect(s.ctx); err != nil {
		s.end(err)
		s.close()
		return nil, context.Cause(s.ctx)
	}
	return s, nil
}

func (s *session) alive() { s.watchdog.Reset(wire.StaleAfter) }

func (s *session) close() {
	s.closePrevious()
	s.watchdog.Stop()
	s.end(nil)
	_ = s.conn.Close()
}

func (s *session) closePrevious() {
	if s.previous != nil {
		s.previous.close()
		s.previous = nil
	}
}

// run serves the stream until it breaks, or until a successor with newer credentials is ready to take over.
func (s *session) run(ctx context.Context) (successor *session, err error) {
	serving, stop := context.WithCancel(s.ctx)
	messages := make(chan *pb.HubMessage)
	go s.receive(serving, messages)
	var sender sync.WaitGroup
	sender.Go(func() {
		// Any other failure to send also fails Recv, which knows the reason.
		if err := s.send(serving); errors.Is(err, errReopen) {
			s.end(err)
		}
	})
	defer sender.Wait() // or it could take from the Outbox what the next stream should send
	defer stop()

	poll := time.NewTicker(max(s.client.Poll, minPoll))
	defer poll.Stop()
	var renewing <-chan renewal
	for {
		select {
		case <-s.ctx.Done():
			s.close()
			return nil, context.Cause(s.ctx)
		case message := <-messages:
			if err := s.handle(message); err != nil {
				s.end(err)
			}
		case <-poll.C:
			if renewing == nil && s.welcome != nil {
				renewing = s.client.renew(ctx, s.id, serving.Done())
			}
		case r := <-renewing:
			renewing = nil
			s.client.warnOnce(&s.client.lastRefusal, "the new credentials do not work; keeping the old ones", r.err)
			if r.session != nil {
				r.session.previous = s
				s.client.failures++
				return r.session, nil
			}
		}
	}
}

func (s *session) receive(ctx context.Context, messages chan<- *pb.HubMessage) {
	for {
		message, err := s.stream.Recv()
		if err != nil {
			s.end(err)
			return
		}
		select {
		case messages <- message:
		case <-ctx.Done():
			return
		}
	}
}

// handle takes a message that it does not know, from a newer hub, as a sign of life and no more.
func (s *session) handle(message *pb.HubMessage) error {
	s.alive() // the hub answers each part of a long Hello
	c := s.client
	if welcome := message.GetWelcome(); welcome != nil && s.welcome == nil {
		if p := welcome.GetProtocol(); p < wire.MinProtocol || p > wire.MaxProtocol {
			return fmt.Errorf("the hub chose protocol %d, and this agent speaks %d to %d", p, wire.MinProtocol, wire.MaxProtocol)
		}
		s.welcome, c.keys.good, c.failures = welcome, s.id.pair, 0
		s.closePrevious()
		c.Log.Info("connected to the hub", "hub", c.Hub, "hubVersion", welcome.GetHubVersion(), "certificateExpiry", s.id.pair.Leaf.NotAfter)
	}
	if s.welcome == nil {
		return nil
	}
	if c.Heard != nil {
		c.Heard()
	}
	switch body := message.GetBody().(type) {
	case *pb.HubMessage_Settings:
		if c.Settle != nil {
			c.Settle(body.Settings)
		}
	case *pb.HubMessage_Orders:
		if supplies := body.Orders.GetSupplies(); supplies != nil && c.Supply != nil {
			c.Supply(supplies)
		}
		if settings := body.Orders.GetArgocdSettings(); settings != nil && c.Configure != nil {
			c.Configure(settings)
		}
		if wanted := body.Orders.GetWanted(); wanted != nil && c.Want != nil {
			c.Want(wanted)
		}
		c.Cluster.Accept(body.Orders.GetOrders())
		for _, id := range body.Orders.GetQuestions() {
			go s.inspect(id)
		}
	case *pb.HubMessage_Release:
		c.Cluster.Release()
	}
	return nil
}

func (s *session) send(ctx context.Context) error {
	outbox := s.client.Outbox
	err := s.greet()
	heartbeat := time.NewTicker(wire.HeartbeatInterval)
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-heartbeat.C:
			err = s.stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}})
		case <-outbox.wake:
			var status *pb.Status
			if status, err = outbox.next(); status != nil {
				err = s.stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Status{Status: status}})
			}
		}
	}
	return err
}
