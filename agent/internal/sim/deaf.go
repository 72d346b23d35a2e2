package sim

import (
	"context"
	"crypto/tls"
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

// leastWindow is HTTP/2's first window, so that the hub's sends block as soon as they can.
const leastWindow = 64 << 10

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
	message := &pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{
		MinProtocol: wire.MinProtocol, MaxProtocol: wire.MaxProtocol, AgentVersion: version.String(), Status: c.Outbox.Snapshot(),
	}}}
	for {
		if err := stream.Send(message); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wire.HeartbeatInterval):
			message = &pb.AgentMessage{Body: &pb.AgentMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}}
		}
	}
}
