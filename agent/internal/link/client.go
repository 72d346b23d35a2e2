// Package link is the agent's end of the stream to the hub.
package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"regexp"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // lets the hub compress its orders

	"towline.io/towline/internal/version"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 4 * time.Second
	bufferBytes  = 4 << 10
)

var (
	errSilent = fmt.Errorf("the hub was silent for %s", wire.StaleAfter)
	errReopen = errors.New("reopening with a complete status")
	digits    = regexp.MustCompile(`[0-9]+`)
)

// Cluster is what a link delivers to. It answers through the Outbox.
type Cluster interface {
	// Accept takes orders without waiting for them to be carried out.
	Accept(orders []*pb.Order)
}

// Client keeps one stream open to the hub.
type Client struct {
	// Hub is the hub's host:port.
	Hub string
	// CertDir holds tls.crt and tls.key. It and CAFile are read at every dial.
	CertDir string
	CAFile  string
	Cluster Cluster
	Outbox  *Outbox
	Log     *slog.Logger
	// Dial, if set, replaces gRPC's dialer.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Heard, if set, is called for every message from the hub. It must not block.
	Heard func()

	keys        keyring
	lastProblem string
	lastKeyErr  string
}

// Run dials and redials until the context ends.
func (c *Client) Run(ctx context.Context) {
	backoff := firstBackoff
	for {
		began := time.Now()
		welcomed, err := c.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if welcomed {
			c.lastProblem = ""
		}
		// A hub that welcomes the agent and then drops it must not be redialled at full speed.
		if welcomed && time.Since(began) >= wire.HeartbeatInterval {
			backoff = firstBackoff
		}
		c.warnOnce(&c.lastProblem, "no link to the hub; retrying", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// warnOnce logs an error unless it differs from the last one only in numbers, such as ports and times.
func (c *Client) warnOnce(last *string, message string, err error) {
	kind := ""
	if err != nil {
		kind = digits.ReplaceAllString(err.Error(), "")
	}
	if kind != *last && err != nil {
		c.Log.Warn(message, "error", err)
	}
	*last = kind
}

// attempt runs one stream on a connection of its own, so that nothing of a stalled one is reused.
func (c *Client) attempt(ctx context.Context) (welcomed bool, err error) {
	conn, err := c.newConn()
	if err != nil {
		return false, err
	}
	var sender sync.WaitGroup
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(wire.StaleAfter, func() { cancel(errSilent) })
	defer func() {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		watchdog.Stop()
		cancel(nil)
		sender.Wait()
		_ = conn.Close()
	}()

	stream, err := pb.NewLinkServiceClient(conn).Connect(ctx)
	if err != nil {
		return false, err
	}
	sender.Go(func() {
		// Any other failure to send also fails Recv, which knows the reason.
		if err := c.send(ctx, stream); errors.Is(err, errReopen) {
			cancel(err)
		}
	})
	return c.receive(stream, watchdog)
}

func (c *Client) newConn() (*grpc.ClientConn, error) {
	err := c.keys.reload(c.CertDir, c.CAFile)
	config := c.keys.config()
	if config == nil {
		return nil, err
	}
	c.warnOnce(&c.lastKeyErr, "keeping the last good credentials", err)
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithStaticStreamWindowSize(wire.WindowBytes),
		grpc.WithStaticConnWindowSize(wire.WindowBytes),
		grpc.WithReadBufferSize(bufferBytes),
		grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessageBytes), grpc.MaxCallSendMsgSize(wire.MaxMessageBytes)),
	}
	if c.Dial != nil {
		options = append(options, grpc.WithContextDialer(c.Dial))
	}
	return grpc.NewClient("passthrough:///"+c.Hub, options...)
}

func (c *Client) receive(stream pb.LinkService_ConnectClient, watchdog *time.Timer) (welcomed bool, err error) {
	for {
		message, err := stream.Recv()
		if err != nil {
			return welcomed, err
		}
		if welcome := message.GetWelcome(); welcome != nil && !welcomed {
			if p := welcome.GetProtocol(); p < wire.MinProtocol || p > wire.MaxProtocol {
				return false, fmt.Errorf("the hub chose protocol %d, and this agent speaks %d to %d", p, wire.MinProtocol, wire.MaxProtocol)
			}
			welcomed = true
			c.Log.Info("connected to the hub", "hub", c.Hub, "hubVersion", welcome.GetHubVersion())
		}
		if !welcomed {
			continue
		}
		watchdog.Reset(wire.StaleAfter)
		if c.Heard != nil {
			c.Heard()
		}
		if orders := message.GetOrders(); orders != nil {
			c.Cluster.Accept(orders.GetOrders())
		}
	}
}

func (c *Client) send(ctx context.Context, stream pb.LinkService_ConnectClient) error {
	err := stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{
		MinProtocol:  wire.MinProtocol,
		MaxProtocol:  wire.MaxProtocol,
		AgentVersion: version.String(),
		Status:       c.Outbox.Snapshot(),
	}}})
	heartbeat := time.NewTicker(wire.HeartbeatInterval)
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-heartbeat.C:
			err = stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}})
		case <-c.Outbox.wake:
			var status *pb.Status
			if status, err = c.Outbox.next(); status != nil {
				err = stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Status{Status: status}})
			}
		}
	}
	return err
}
