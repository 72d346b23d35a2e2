package stream

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// The bounds of FleetCluster's schema, which a spoke must not be able to break.
const (
	maxEpochBytes   = 16
	maxVersionBytes = 64
	maxCAIDBytes    = 16
	maxCAs          = 16
	maxComponents   = 8
)

// reconnectAllowance is how long after a stream ends nothing is written, since most are replaced at once.
const reconnectAllowance = 3 * time.Second

// session is one stream from one cluster.
type session struct {
	server  *Server
	cluster string
	stream  towlinev1.LinkService_ConnectServer
	ctx     context.Context
	end     context.CancelCauseFunc
	// silence fires when the cluster has not been heard for wire.StaleAfter, whether the stream has ended or not.
	silence   clock.Timer
	exchanges []Exchange
	gate      *gate

	mu         sync.Mutex
	agent      v1alpha1.Agent
	argocd     *towlinev1.ArgoCD
	components []v1alpha1.Component
	standing   *towlinev1.Standing
	released   bool
	reports    map[string]*towlinev1.Report
	lastHeard  time.Time
	// crowded is true once a report has had to make way for another.
	crowded bool
	awaited map[string]awaited
	outbox
	claim
	pace pace
}

func newSession(server *Server, cluster string, stream towlinev1.LinkService_ConnectServer, expiry time.Time) *session {
	s := &session{
		server:    server,
		cluster:   cluster,
		stream:    stream,
		gate:      server.gateOf(cluster),
		agent:     v1alpha1.Agent{CertificateExpiry: metav1.NewTime(expiry)},
		reports:   map[string]*towlinev1.Report{},
		lastHeard: server.clock.Now(),
		outbox:    outbox{pending: sets.New[string]()},
	}
	// Not the stream's context, whose cause would win over the reason that this side has.
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.silence = server.clock.AfterFunc(wire.StaleAfter, func() {
		s.end(errSilent)
		server.unwritten.Add(cluster)
	})
	return s
}

func (s *session) heard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.lastHeard = s.server.clock.Now()
		s.silence.Reset(wire.StaleAfter)
	}
}

// close is called once the stream has ended. The silence timer runs on, since the session may yet be registered.
func (s *session) close() {
	for _, exchange := range s.exchanges {
		exchange.Close()
	}
	if s.server.session(s.cluster) != s {
		return
	}
	s.server.log.V(1).Info("Disconnected", "cluster", s.cluster, "reason", context.Cause(s.ctx))
	s.server.unwritten.AddAfter(s.cluster, reconnectAllowance)
}

// absorb keeps the newest report per app.
func (s *session) absorb(update *towlinev1.Status) error {
	for _, exchange := range s.exchanges {
		if err := exchange.Absorb(update); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if update.GetArgocd() != nil {
		s.argocd = &towlinev1.ArgoCD{Reconciling: update.Argocd.Reconciling, Message: wire.Clip(update.Argocd.Message, wire.MaxTextBytes/2)}
	}
	if installation := update.GetInstallation(); installation != nil {
		s.components = componentsOf(installation)
	}
	if is := update.GetStanding(); is != nil {
		s.standing = &towlinev1.Standing{Mode: is.Mode, Locked: is.Locked, CommandsAllowed: is.CommandsAllowed, Command: trimmedResult(is.Command)}
	}
	s.released = s.leaving && (s.released || update.GetReleased())
	for _, app := range update.GetDropped() {
		if s.reports[app] != nil && s.ledger(app) != nil {
			s.queue(app) // the ledger still wants an answer
		}
		delete(s.reports, app)
	}
	for _, r := range update.GetReports() {
		if len(r.App) > ledger.MaxKeyBytes || len(r.Version.GetEpoch()) > maxEpochBytes || len(r.Refused.GetEpoch()) > maxEpochBytes || len(r.Digest) > maxVersionBytes {
			return status.Errorf(codes.InvalidArgument, "a report's app may have %d bytes, its epoch %d and its digest %d", ledger.MaxKeyBytes, maxEpochBytes, maxVersionBytes)
		}
		if keep, err := s.makeRoom(r.App); err != nil {
			return err
		} else if !keep {
			continue
		}
		if s.crossed(r) {
			s.queue(r.App)
		}
		s.measure(r)
		s.reports[r.App] = trimmed(r)
	}
	s.pace.reports += len(update.GetReports()) + len(update.GetDropped())
	s.writeSoon()
	return nil
}

func (s *session) writeSoon() {
	if s.agent.Protocol != 0 {
		s.server.unwritten.AddAfter(s.cluster, s.nextWrite.Sub(s.server.clock.Now()))
	}
}

// trimmed copies what is known of a report, so that a long message or an unknown field cannot hold memory.
func trimmed(r *towlinev1.Report) *towlinev1.Report {
	version := func(v *towlinev1.Version) *towlinev1.Version {
		if v == nil {
			return nil
		}
		return &towlinev1.Version{Epoch: v.Epoch, Sequence: v.Sequence}
	}
	return &towlinev1.Report{
		App: r.App, Version: version(r.Version), Digest: r.Digest, Refused: version(r.Refused),
		State: r.State, Soaked: r.Soaked, Layer: r.Layer, Message: wire.Clip(r.Message, wire.MaxTextBytes),
		Adopted: r.Adopted, Command: trimmedResult(r.Command),
	}
}
