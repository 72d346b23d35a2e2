package stream

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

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

func countRefusal(code codes.Code) {
	if reason, ok := refusalReasons[code]; ok {
		streamRefusals.WithLabelValues(reason).Inc()
	}
}

// countedTLS counts the certificates that are refused before there is a stream.
type countedTLS struct {
	credentials.TransportCredentials
}

func (c countedTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := c.TransportCredentials.ServerHandshake(raw)
	if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused {
		countRefusal(codes.Unauthenticated)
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
	if a := (awaited{epoch, sequence, s.server.clock.Now()}); !s.settings.suspended && !a.is(s.reports[app].GetVersion()) {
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
