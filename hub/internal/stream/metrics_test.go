package stream

import (
	"context"
	"crypto/tls"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/grpc/codes"
	"k8s.io/apimachinery/pkg/util/wait"

	towlinev1 "towline.io/towline/proto/towline/v1"
)

// These tests are not parallel, since the metrics are the whole process's.

func read(t *testing.T, metric prometheus.Metric) *dto.Metric {
	t.Helper()
	var value dto.Metric
	must(t, metric.Write(&value))
	return &value
}

func TestEachOrderIsTimedOnceAndEachRefusalCountedOnce(t *testing.T) {
	s := newSite(t)
	server := s.replica("a")
	stream := s.dial(server, hello())
	s.awaitReason("Fresh", "AgentReporting")
	before, refusedBefore := read(t, acknowledgements).Histogram, read(t, orderRefusals).Counter.GetValue()

	old := s.give(server, "orders", s.cluster, 1)
	s.clock.Step(time.Second)
	current := s.give(server, "orders", s.cluster, 2)
	must(t, stream.Send(reporting(old)))
	s.clock.Step(2 * time.Second)
	if wait := server.LongestWait(); wait != 2*time.Second {
		t.Errorf("the longest wait is %s, want 2s", wait)
	}
	refusal := &towlinev1.Report{App: "shop/other", Refused: current.Version}
	last := &towlinev1.Report{App: "shop/last", State: towlinev1.State_STATE_FAILED, Message: "heard"}
	must(t, stream.Send(reporting(current, current, refusal, refusal, last)))
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		session := server.session(s.cluster)
		session.mu.Lock()
		defer session.mu.Unlock()
		return session.reports[last.App] != nil, nil
	}))

	if wait := server.LongestWait(); wait != 0 {
		t.Errorf("an answered order has waited %s", wait)
	}
	after := read(t, acknowledgements).Histogram
	if count, sum := after.GetSampleCount()-before.GetSampleCount(), after.GetSampleSum()-before.GetSampleSum(); count != 1 || sum < 1.99 || sum > 2.01 {
		t.Errorf("got %d acknowledgements in %g s, want one in 2 s", count, sum)
	}
	if refused := read(t, orderRefusals).Counter.GetValue() - refusedBefore; refused != 1 {
		t.Errorf("got %g refusals, want 1", refused)
	}
}

func TestRefusedStreamsAreCounted(t *testing.T) {
	s := newSite(t)
	server := s.replica("a")
	expectCounted := func(reason string, refuse func()) {
		count := func() float64 { return read(t, streamRefusals.WithLabelValues(reason)).Counter.GetValue() }
		before := count()
		refuse()
		err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return count() > before, nil })
		if err != nil {
			t.Errorf("%s was not counted: %v", reason, err)
		}
	}
	expectCounted("Protocol", func() {
		wantEnd(t, s.dial(server, &towlinev1.Hello{MinProtocol: 99, MaxProtocol: 99}), codes.FailedPrecondition)
	})
	expectCounted("Certificate", func() {
		unknown, err := selfSigned(s.cluster)
		must(t, err)
		conn, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{Certificates: []tls.Certificate{unknown}, RootCAs: s.roots, NextProtos: []string{"h2"}})
		must(t, err)
		t.Cleanup(func() { conn.Close() })
	})
}
