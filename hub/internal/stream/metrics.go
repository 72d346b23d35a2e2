package stream

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// refusalReasons names the ends of a stream that are the hub's refusal, and not a lost or replaced link.
var refusalReasons = map[codes.Code]string{
	codes.Unauthenticated:    "Certificate",
	codes.PermissionDenied:   "NotAllowed",
	codes.FailedPrecondition: "Protocol",
	codes.ResourceExhausted:  "Limit",
	codes.InvalidArgument:    "Malformed",
}

var (
	register    = promauto.With(metrics.Registry)
	openStreams = register.NewGauge(prometheus.GaugeOpts{
		Name: "towline_streams", Help: "The agents' streams that this replica holds.",
	})
	streamRefusals = register.NewCounterVec(prometheus.CounterOpts{
		Name: "towline_stream_refusals_total", Help: "The streams that this replica has refused or cut off, by reason.",
	}, []string{"reason"})
	orderRefusals = register.NewCounter(prometheus.CounterOpts{
		Name: "towline_order_refusals_total", Help: "The orders that agents have refused.",
	})
	acknowledgements = register.NewHistogram(prometheus.HistogramOpts{
		Name: "towline_order_acknowledgement_seconds", Help: "The time from a change of a connected cluster's order to its agent's first report on it.",
		Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
	})
)

// A rate misses the first refusal unless its series was there before.
func init() {
	for _, reason := range refusalReasons {
		streamRefusals.WithLabelValues(reason)
	}
}

// refusalLog keeps a fleet that redials from flooding the log.
var refusalLog = rate.Sometimes{Interval: time.Minute}

// noteRefusal counts an error that is a refusal. An agent that an administrator shut out is no news, and never stops dialling.
func noteRefusal(err error, who ...any) {
	reason, ok := refusalReasons[status.Code(err)]
	if !ok {
		return
	}
	streamRefusals.WithLabelValues(reason).Inc()
	if !barred(err) {
		refusalLog.Do(func() {
			slog.Warn("Refused an agent", append(who, "reason", reason, "error", wire.Clip(status.Convert(err).Message(), wire.MaxTextBytes))...)
		})
	}
}

// countedTLS counts the certificates that are refused before there is a stream.
type countedTLS struct {
	credentials.TransportCredentials
}

func (c countedTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := c.TransportCredentials.ServerHandshake(raw)
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		claimed := wire.Clip(refusal.UnverifiedCertificates[0].Subject.CommonName, wire.MaxTextBytes)
		noteRefusal(status.Error(codes.Unauthenticated, err.Error()), "address", raw.RemoteAddr().String(), "subject", claimed)
	}
	return conn, info, err
}

// awaited is an order that the agent has yet to report on.
type awaited struct {
	epoch    string
	sequence int64
	since    time.Time
}

func (a awaited) is(v *towlinev1.Version) bool {
	return v.GetEpoch() == a.epoch && v.GetSequence() == a.sequence
}

// await starts the clock on a new order.
func (s *session) await(app, epoch string, sequence int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.awaited, app)
	if a := (awaited{epoch, sequence, s.server.clock.Now()}); s.takesOrders() && !a.is(s.reports[app].GetVersion()) {
		if s.awaited == nil {
			s.awaited = map[string]awaited{}
		}
		s.awaited[app] = a
	}
}

// abandonWait is for an app whose ledger no longer has the cluster.
func (s *session) abandonWait(app string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.awaited, app)
}

// LongestWait is the age of the oldest order that an agent which should answer has not.
func (s *Server) LongestWait() (longest time.Duration) {
	s.mu.RLock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.RUnlock()
	for _, session := range sessions {
		session.mu.Lock()
		if session.ctx.Err() == nil && session.takesOrders() {
			for _, a := range session.awaited {
				longest = max(longest, s.clock.Since(a.since))
			}
		}
		session.mu.Unlock()
	}
	return longest
}

func (s *session) takesOrders() bool {
	return !s.leaving && !s.settings.suspended && s.settings.mode != v1alpha1.ModeAutonomous && s.standing.GetMode() != towlinev1.Mode_MODE_AUTONOMOUS
}

// measure sees a report before it replaces the last one.
func (s *session) measure(r *towlinev1.Report) {
	if r.Refused != nil && !proto.Equal(r.Refused, s.reports[r.App].GetRefused()) {
		orderRefusals.Inc()
	}
	if a, ok := s.awaited[r.App]; ok && (a.is(r.Version) || a.is(r.Refused)) {
		acknowledgements.Observe(s.server.clock.Since(a.since).Seconds())
		if delete(s.awaited, r.App); len(s.awaited) == 0 {
			s.awaited = nil // 10,000 idle sessions would each keep a map
		}
	}
}
