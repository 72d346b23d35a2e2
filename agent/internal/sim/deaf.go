package sim

import (
	"context"
	"crypto/tls"
	"iter"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	certutil "k8s.io/client-go/util/cert"

	"towline.io/towline/agent/internal/link"
	"towline.io/towline/internal/version"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// leastWindow is HTTP/2's first window, so that the hub's sends block as soon as they can.
	leastWindow = 64 << 10
	// forgetRounds resends of even one small order overfill that window, and the 64 KiB that gRPC queues behind it.
	forgetRounds = 1000
	// forgetFor gives the hub time to send an order before it hears that there is no need.
	forgetFor = 10 * time.Millisecond
)

// playDeaf takes a client's place with streams that speak and never read, until the context ends.
// The agent's own link would not do: it hangs up on a hub that it has not heard.
func playDeaf(ctx context.Context, c *link.Client) {
	for {
		err := speakOnly(ctx, c)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			c.Log.Info("the deaf stream ended", "error", err)
		}
	}
}

func speakOnly(ctx context.Context, c *link.Client) error {
	pair, err := tls.LoadX509KeyPair(filepath.Join(c.CertDir, "tls.crt"), filepath.Join(c.CertDir, "tls.key"))
	if err != nil {
		return err
	}
	roots, err := certutil.NewPool(c.CAFile)
	if err != nil {
		return err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, Certificates: []tls.Certificate{pair}}
	conn, err := grpc.NewClient("passthrough:///"+c.Hub,
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithStaticStreamWindowSize(leastWindow))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := pb.NewLinkServiceClient(conn).Connect(ctx)
	if err != nil {
		return err
	}
	for message, pause := range monologue(c.Outbox.Snapshot()) {
		if err := stream.Send(message); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

// monologue yields each message of a deaf stream, and the pause after it. A cluster's orders alone would fit in the
// window, so it first drops its apps and reports them again, over and over, and has the hub resend them each time.
func monologue(held *pb.Status) iter.Seq2[*pb.AgentMessage, time.Duration] {
	var apps []string
	for _, report := range held.GetReports() {
		apps = append(apps, report.GetApp())
	}
	hello := &pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{
		MinProtocol: wire.MinProtocol, MaxProtocol: wire.MaxProtocol, AgentVersion: version.String(), Status: held,
	}}}
	drop := &pb.AgentMessage{Body: &pb.AgentMessage_Status{Status: &pb.Status{Dropped: apps}}}
	report := &pb.AgentMessage{Body: &pb.AgentMessage_Status{Status: &pb.Status{Reports: held.GetReports()}}}
	heartbeat := &pb.AgentMessage{Body: &pb.AgentMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}}
	return func(yield func(*pb.AgentMessage, time.Duration) bool) {
		open := yield(hello, 0)
		for range forgetRounds {
			open = open && yield(drop, forgetFor) && yield(report, 0)
		}
		for open {
			open = yield(heartbeat, wire.HeartbeatInterval)
		}
	}
}
