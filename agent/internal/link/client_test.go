package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protowire"

	"towline.io/towline/internal/slowlink"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// hub is a TLS gRPC server in memory, with a client that dials it. The test speaks for the hub.
type hub struct {
	pb.UnimplementedLinkServiceServer
	*testing.T
	dir     string
	outbox  *Outbox
	streams chan stream
	orders  chan []*pb.Order
	// releases counts the calls of Release.
	releases atomic.Int32
	// spread is put in each Welcome.
	spread time.Duration
	// slow puts the link at 64 kbit/s.
	slow atomic.Bool
}

type stream struct {
	pb.LinkService_ConnectServer
	end context.CancelFunc
}

// name is the subject of the agent's certificate.
func (s stream) name() string {
	p, _ := peer.FromContext(s.Context())
	return p.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.CommonName
}

func withHub(t *testing.T, test func(*hub)) {
	synctest.Test(t, func(t *testing.T) {
		h := &hub{T: t, dir: t.TempDir(), outbox: NewOutbox(), streams: make(chan stream, 100), orders: make(chan []*pb.Order, 100)}
		cert, key := h.selfSigned("hub.test")
		pair, err := tls.X509KeyPair(cert, key)
		h.must(err)
		h.write("ca.crt", cert)
		h.issue("first")

		listener := bufconn.Listen(1 << 20)
		server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
			Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert,
			VerifyConnection: func(state tls.ConnectionState) error {
				if state.PeerCertificates[0].Subject.CommonName == "untrusted" {
					return errors.New("unknown issuer")
				}
				return nil
			},
		})))
		pb.RegisterLinkServiceServer(server, h)
		client := &Client{
			Hub: "hub.test:443", CertDir: h.dir, CAFile: filepath.Join(h.dir, "ca.crt"), Cluster: h, Outbox: h.outbox, Log: slog.New(slog.DiscardHandler),
			Dial: func(ctx context.Context, _ string) (net.Conn, error) {
				conn, err := listener.DialContext(ctx)
				if err != nil || !h.slow.Load() {
					return conn, err
				}
				near, far := net.Pipe()
				for _, ends := range [][2]net.Conn{{conn, far}, {far, conn}} {
					go func() {
						slowlink.Copy(ends[0], ends[1], h.slow.Load)
						conn.Close()
						far.Close()
					}()
				}
				return near, nil
			},
		}
		var running sync.WaitGroup
		running.Go(func() { _ = server.Serve(listener) })
		running.Go(func() { client.Run(t.Context()) })
		t.Cleanup(func() { server.Stop(); running.Wait(); time.Sleep(time.Minute) }) // a slow link has yet to empty
		test(h)
	})
}

func (h *hub) Connect(s pb.LinkService_ConnectServer) error {
	if (stream{LinkService_ConnectServer: s}).name() == "unenrolled" {
		return errors.New("not enrolled")
	}
	ctx, end := context.WithCancel(s.Context())
	defer end()
	h.streams <- stream{s, end}
	<-ctx.Done()
	return nil
}

func (h *hub) Accept(orders []*pb.Order) { h.orders <- orders }
func (h *hub) Release()                  { h.releases.Add(1) }

func (h *hub) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hub) selfSigned(name string) (cert, key []byte) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	h.must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: time.Now(), NotAfter: time.Now().Add(24 * time.Hour)}
	cert, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	h.must(err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	h.must(err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func (h *hub) write(name string, data []byte) {
	h.must(os.WriteFile(filepath.Join(h.dir, name), data, 0o600))
}

func (h *hub) issue(name string) {
	cert, key := h.selfSigned(name)
	h.write("tls.crt", cert)
	h.write("tls.key", key)
}

// welcome answers the next stream, and returns it with its Hello.
func (h *hub) welcome(protocol int32) (stream, *pb.Hello) {
	h.Helper()
	select {
	case s := <-h.streams:
		hello := h.recv(s).GetHello()
		h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Welcome{Welcome: &pb.Welcome{
			Protocol: protocol, ReconnectSpreadMillis: int32(h.spread.Milliseconds()),
		}}}))
		return s, hello
	case <-time.After(2*maxBackoff + h.spread): // a refused certificate costs one turn
		h.Fatalf("the agent did not dial within %s", 2*maxBackoff+h.spread)
		return stream{}, nil
	}
}

func (h *hub) recv(s stream) *pb.AgentMessage {
	h.Helper()
	message, err := s.Recv()
	h.must(err)
	return message
}

var anOrder = &pb.HubMessage{Body: &pb.HubMessage_Orders{Orders: &pb.Orders{Orders: []*pb.Order{{App: "shop/orders"}}}}}

func TestOrdersArriveAndEveryStreamOpensWithTheWholeStatus(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol)
		h.must(s.Send(anOrder))
		h.outbox.Put(&pb.Report{App: (<-h.orders)[0].GetApp()})
		if got := h.recv(s).GetStatus().GetReports(); len(got) != 1 || got[0].GetApp() != "shop/orders" {
			h.Errorf("reports: %v", got)
		}
		h.outbox.Reopen()
		if _, hello := h.welcome(wire.MaxProtocol); len(hello.GetStatus().GetReports()) != 1 {
			h.Errorf("the second Hello: %v", hello)
		}
	})
}

func TestHeartbeatsKeepAStreamAndSilenceEndsIt(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol)
		for range 10 {
			last := time.Now()
			if message := h.recv(s); message.GetHeartbeat() == nil || time.Since(last) != wire.HeartbeatInterval {
				h.Fatalf("got %v after %s", message, time.Since(last))
			}
			h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}}))
		}
		last := time.Now()
		<-s.Context().Done()
		if silence := time.Since(last); silence != wire.StaleAfter {
			h.Errorf("gave up after %s", silence)
		}
		h.welcome(wire.MaxProtocol)
	})
}

func TestRedialsBackOffWithJitterUntilAStreamLasts(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol)
		redial := func() time.Duration {
			began := time.Now()
			s.end()
			s, _ = h.welcome(wire.MaxProtocol)
			return time.Since(began)
		}
		waits := map[time.Duration]bool{}
		for i := range 10 {
			wait, limit := redial(), min(firstBackoff<<i, maxBackoff)
			if waits[wait] = true; wait < limit/2 || wait > limit {
				h.Errorf("redial %d waited %s, with a limit of %s", i, wait, limit)
			}
		}
		if len(waits) < 8 {
			h.Errorf("no jitter: %v", waits)
		}
		time.Sleep(wire.HeartbeatInterval)
		if wait := redial(); wait > firstBackoff {
			h.Errorf("waited %s after a good stream", wait)
		}
	})
}

func TestNoOrderIsTakenInAnUnknownProtocol(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol + 1)
		_ = s.Send(anOrder) // the agent may have hung up already
		h.welcome(wire.MaxProtocol)
		if len(h.orders) > 0 {
			h.Error("an order was accepted")
		}
	})
}

func TestCredentialsAreReadAtEveryDial(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol)
		redialsAs := func(want string) {
			h.Helper()
			s.end()
			s, _ = h.welcome(wire.MaxProtocol)
			if got := s.name(); got != want {
				h.Errorf("dialled as %s, want %s", got, want)
			}
		}
		h.issue("second")
		redialsAs("second")
		h.issue("untrusted")
		redialsAs("second")
		h.issue("unenrolled")
		redialsAs("second")
		h.issue("third")
		redialsAs("third")
		h.write("tls.key", nil)
		h.write("ca.crt", nil)
		redialsAs("third")

		other, _ := h.selfSigned("hub.test")
		h.write("ca.crt", other)
		s.end()
		time.Sleep(time.Minute)
		if len(h.streams) > 0 {
			h.Error("the agent trusted a hub that its CA did not sign")
		}
	})
}

func TestRedialIsSpreadAsTheHubAsks(t *testing.T) {
	withHub(t, func(h *hub) {
		h.spread = 20 * time.Second
		s, _ := h.welcome(wire.MaxProtocol)
		var longest time.Duration
		for range 30 {
			began := time.Now()
			s.end()
			s, _ = h.welcome(wire.MaxProtocol)
			longest = max(longest, time.Since(began))
		}
		if longest <= maxBackoff || longest > h.spread {
			h.Errorf("the longest of 30 waits was %s, with a spread of %s", longest, h.spread)
		}
	})
}

func TestReleaseIsHandedOnAndUnknownMessagesAreNot(t *testing.T) {
	withHub(t, func(h *hub) {
		s, _ := h.welcome(wire.MaxProtocol)
		unknown := &pb.HubMessage{}
		unknown.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "news"))
		h.must(s.Send(unknown))
		h.must(s.Send(&pb.HubMessage{Body: &pb.HubMessage_Release{Release: &pb.Release{}}}))
		synctest.Wait()
		if h.releases.Load() != 1 || len(h.orders) > 0 || s.Context().Err() != nil {
			h.Errorf("%d releases, %d orders, stream: %v", h.releases.Load(), len(h.orders), s.Context().Err())
		}
	})
}
