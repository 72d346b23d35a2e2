// Package stream serves the agents. Every replica runs it: it sends each cluster what the ledgers say, and writes
// what the cluster reports to its FleetCluster.
package stream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/codec"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Options are what the server shares with the rest of the hub.
type Options struct {
	Listener net.Listener
	// TLS must require and verify a client certificate, and ClusterOf names the cluster of one.
	TLS       *tls.Config
	ClusterOf func(*x509.Certificate) (string, error)
	// Replica names this process in its claims.
	Replica string
	Fleet   *fleet.View
	Ledgers *ledger.Store
	Topics  []Topic
	// Inspect, if set, serves a cluster's answer to a question.
	Inspect func(cluster string, stream towlinev1.InspectionService_InspectServer) error
}

// Server holds this replica's streams.
type Server struct {
	towlinev1.UnimplementedLinkServiceServer

	Options
	client client.Client
	clock  clock.WithTickerAndDelayedExecution
	log    logr.Logger
	// unwritten holds the clusters whose status may need a write.
	unwritten workqueue.TypedRateLimitingInterface[string]
	serving   atomic.Bool
	// clusters counts the FleetClusters.
	clusters atomic.Int64
	// gates has a *gate for each FleetCluster that has dialled this replica.
	gates sync.Map

	mu sync.RWMutex
	// sessions has the newest session of each cluster. One that has ended stays until its staleness is written.
	sessions map[string]*session
}

// Setup adds a server to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (*Server, error) {
	return setup(ctx, mgr, o, clock.RealClock{})
}

func setup(ctx context.Context, mgr manager.Manager, o Options, clk clock.WithTickerAndDelayedExecution) (*Server, error) {
	s := &Server{
		Options:   o,
		client:    mgr.GetClient(),
		clock:     clk,
		log:       mgr.GetLogger().WithName("stream"),
		unwritten: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, maxRetryDelay)),
		sessions:  map[string]*session{},
	}
	o.Ledgers.Subscribe(s.ledgerChanged)
	if _, err := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetCluster{}, s.clusterChanged); err != nil {
		return nil, err
	}
	return s, mgr.Add(s)
}

// NeedLeaderElection is false: any replica serves any agent.
func (*Server) NeedLeaderElection() bool { return false }

// Ready is a readiness check.
func (s *Server) Ready(*http.Request) error {
	if !s.serving.Load() {
		return fmt.Errorf("not serving on %s", s.Listener.Addr())
	}
	return nil
}

// Start serves until ctx ends, and then drains.
func (s *Server) Start(ctx context.Context) error {
	defer s.unwritten.ShutDown()
	if s.Ledgers.WaitForSync(ctx) != nil {
		return s.Listener.Close()
	}
	server := grpc.NewServer(
		grpc.Creds(countedTLS{credentials.NewTLS(s.TLS)}),
		grpc.ConnectionTimeout(wire.StaleAfter),
		grpc.MaxRecvMsgSize(wire.MaxMessageBytes),
		grpc.ForceServerCodecV2(codec.Bounded),
		grpc.MaxConcurrentStreams(4),
		grpc.StaticStreamWindowSize(wire.WindowBytes),
		grpc.StaticConnWindowSize(wire.WindowBytes),
		// TLS buffers reads already, and 10,000 links make every buffer count.
		grpc.ReadBufferSize(0),
		// Closes what a stalled link leaves open once its stream has been ended.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: wire.StaleAfter}),
	)
	towlinev1.RegisterLinkServiceServer(server, s)
	if s.Inspect != nil {
		towlinev1.RegisterInspectionServiceServer(server, inspections{server: s})
	}
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	for range statusWriters {
		go s.writeStatuses(writing)
	}
	s.serving.Store(true)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.Listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve agents: %w", err)
	case <-ctx.Done():
		s.drain(server)
		return nil
	}
}

func (s *Server) session(cluster string) *session {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.sessions[cluster]
}

// ledgerChanged wakes the sessions whose order changed, and no others.
func (s *Server) ledgerChanged(app types.NamespacedName, before, after *ledger.Ledger) {
	if before == nil {
		before = &ledger.Ledger{}
	}
	if after == nil {
		after = &ledger.Ledger{}
	}
	for cluster, is := range after.Members {
		commanded := before.Command != after.Command && (after.Commanded.Has(cluster) || before.Commanded.Has(cluster))
		was := before.Members[cluster]
		ordered := was == nil || was.Sequence != is.Sequence || before.EpochOf(was) != after.EpochOf(is)
		if !ordered && !commanded {
			continue
		}
		if session := s.session(cluster); session != nil {
			if ordered {
				session.await(app.String(), after.EpochOf(is), is.Sequence)
			}
			session.reconsider(app.String())
		}
	}
	for cluster := range before.Members {
		if after.Members[cluster] != nil {
			continue
		}
		if session := s.session(cluster); session != nil {
			session.abandonWait(app.String())
			session.reconsider(app.String())
		}
	}
}

// clusterChanged ends a session that is no longer allowed, and has any other write to its FleetCluster looked at.
func (s *Server) clusterChanged(before, after *v1alpha1.FleetCluster) {
	object := after
	if before == nil {
		s.clusters.Add(1)
	} else if after == nil {
		s.clusters.Add(-1)
		s.gates.Delete(before.Name)
		object = before
	}
	session := s.session(object.Name)
	if session == nil {
		return
	}
	session.heed()
	if !session.wrote(object.ResourceVersion) {
		s.unwritten.Add(object.Name)
	}
}
