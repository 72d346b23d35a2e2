package stream

import (
	"context"
	"crypto/x509"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	errSilent     = status.Errorf(codes.DeadlineExceeded, "nothing was heard for %s", wire.StaleAfter)
	errSuperseded = status.Error(codes.Aborted, "the cluster has opened a newer stream")
	errExpired    = status.Error(codes.Unauthenticated, "the agent's certificate has expired")
	errUnenrolled = status.Error(codes.PermissionDenied, "the cluster is not enrolled on this hub")
	errRevoked    = status.Error(codes.PermissionDenied, "an administrator has revoked the cluster")
	errRejoined   = status.Error(codes.Aborted, "the cluster was enrolled again while it was leaving")
	errClosed     = status.Error(codes.Unavailable, "the connection was closed")
)

// Connect serves one agent until either side ends the stream.
func (s *Server) Connect(stream towlinev1.LinkService_ConnectServer) (err error) {
	cluster, cert, err := s.identify(stream.Context())
	defer func() { noteRefusal(err, "cluster", cluster) }()
	if err != nil {
		return err
	}
	openStreams.Inc()
	defer openStreams.Dec()
	session := newSession(s, cluster, stream, cert.NotAfter)
	session.gate.enter(session)
	defer session.gate.leave(session)
	session.offerCompression()
	session.openTopics()
	expiry := s.clock.AfterFunc(cert.NotAfter.Sub(s.clock.Now()), func() { session.end(errExpired) })
	defer expiry.Stop()

	// Recv and Send return only when this function does, so they cannot run here.
	go func() { session.end(session.receive()) }()
	<-session.ctx.Done()

	session.close()
	return context.Cause(session.ctx)
}

// identify takes the cluster's name from the verified certificate, and from nowhere else.
func (s *Server) identify(ctx context.Context) (string, *x509.Certificate, error) {
	var info credentials.TLSInfo
	if p, ok := peer.FromContext(ctx); ok {
		info, _ = p.AuthInfo.(credentials.TLSInfo)
	}
	if len(info.State.VerifiedChains) == 0 {
		return "", nil, status.Error(codes.Unauthenticated, "a verified client certificate is required")
	}
	cert := info.State.VerifiedChains[0][0]
	if s.clock.Now().After(cert.NotAfter) { // a connection can outlive its handshake
		return "", nil, errExpired
	}
	cluster, err := s.ClusterOf(cert)
	if err != nil {
		return "", nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return cluster, cert, authorize(s.Fleet.Cluster(cluster))
}

func authorize(c fleet.Cluster) error {
	switch {
	case c.Enrollment() == "":
		return errUnenrolled
	case c.Fleet.Spec.Revoked:
		return errRevoked
	}
	return nil
}

// heed acts on what the FleetCluster says of the session's right to go on.
func (s *session) heed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.server.Fleet.Cluster(s.cluster)
	if err := authorize(c); err != nil {
		s.end(err)
		return
	}
	if asked := s.settings.follow(c, s.server.clock.Now()); asked != s.settings {
		s.settings, s.unsettled = asked, true
		s.startSending()
	}
	switch {
	case c.Leaving() && !s.leaving:
		s.leaving, s.release = true, true
		s.startSending()
	case !c.Leaving() && s.leaving:
		s.end(errRejoined)
	}
}

// register makes a session its cluster's, in place of any other.
func (s *Server) register(session *session) {
	s.mu.Lock()
	older := s.sessions[session.cluster]
	s.sessions[session.cluster] = session
	s.mu.Unlock()
	if older != nil {
		older.end(errSuperseded)
	}
}

// unregister drops a session, unless a newer one has replaced it.
func (s *Server) unregister(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[session.cluster] == session {
		delete(s.sessions, session.cluster)
	}
}

// receive reads the stream until it fails.
func (s *session) receive() error {
	message, err := s.recv()
	if err != nil {
		return err
	}
	if err := s.greet(message.GetHello()); err != nil {
		return err
	}
	for {
		if message, err = s.recv(); err != nil {
			return err
		}
		s.answer(message)
		if update := message.GetStatus(); update != nil {
			if err := s.absorb(update); err != nil {
				return err
			}
		}
	}
}

// absorbHello takes a Hello's status and those that continue it.
func (s *session) absorbHello(hello *towlinev1.Hello) error {
	if err := s.absorb(hello.Status); err != nil {
		return err
	}
	for range hello.Continued {
		// Nothing else sends, or looks at the cluster's right to go on, until the Welcome.
		if err := authorize(s.server.Fleet.Cluster(s.cluster)); err != nil {
			return err
		}
		if s.transmit(heartbeat()) != nil {
			return errClosed
		}
		message, err := s.recv()
		if err != nil {
			return err
		}
		if err := s.absorb(message.GetStatus()); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) greet(hello *towlinev1.Hello) error {
	if hello == nil {
		return status.Error(codes.InvalidArgument, "a stream must open with Hello")
	}
	protocol, err := negotiate(hello)
	if err != nil {
		s.server.showRefusal(s.stream.Context(), s.cluster, hello.AgentVersion, err)
		return err
	}
	if err := s.absorbHello(hello); err != nil {
		return err
	}
	s.gate.leave(s)
	s.welcome(hello, protocol)

	// Registered first, so that a change from here on is not missed.
	s.server.register(s)
	if s.heed(); s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.reconsiderAll()
	s.server.unwritten.Add(s.cluster)
	s.server.log.V(1).Info("Connected", "cluster", s.cluster)
	return nil
}
