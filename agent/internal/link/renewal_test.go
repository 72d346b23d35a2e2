package link

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// addCA appends a CA to the agent's file, which it saves as an editor on Windows would, and returns all that it holds.
func (h *hub) addCA() (fingerprints []string) {
	bundle, err := os.ReadFile(filepath.Join(h.dir, "ca.crt"))
	h.must(err)
	next, _ := h.selfSigned("next")
	bundle = append(bundle, next...)
	h.write("ca.crt", append([]byte("\ufeff"), bytes.ReplaceAll(bundle, []byte("\n"), []byte("\r\n"))...))
	cas, err := certutil.ParseCertsPEM(bundle)
	h.must(err)
	for _, ca := range cas {
		fingerprints = append(fingerprints, wire.Fingerprint(ca))
	}
	return fingerprints
}

func TestNewCertificateTakesOverWithNoGap(t *testing.T) {
	withHub(t, func(h *hub) {
		old, _ := h.welcome(wire.MaxProtocol)
		h.outbox.Put(&pb.Report{App: "shop/orders"})
		h.issue("second")
		began := time.Now()
		next := <-h.streams
		hello := h.recv(next).GetHello()
		synctest.Wait()
		if time.Since(began) > minPoll || next.name() != "second" || len(hello.GetStatus().GetReports()) != 1 {
			h.Fatalf("after %s, %s said %v", time.Since(began), next.name(), hello)
		}
		if old.Context().Err() != nil {
			h.Fatal("the old stream ended before the new one was welcomed")
		}
		h.must(next.Send(&pb.HubMessage{Body: &pb.HubMessage_Welcome{Welcome: &pb.Welcome{Protocol: wire.MaxProtocol}}}))
		h.outbox.Put(&pb.Report{App: "shop/cart"})
		if got := h.recv(next).GetStatus().GetReports(); len(got) != 1 {
			h.Errorf("reports: %v", got)
		}
		time.Sleep(wire.HeartbeatInterval)
		if old.Context().Err() == nil || len(h.streams) > 0 {
			h.Errorf("the old stream: %v; %d more streams", old.Context().Err(), len(h.streams))
		}
	})
}

func TestBrokenCredentialsLeaveTheStreamAlone(t *testing.T) {
	for name, damage := range map[string]func(*hub){
		"no key":           func(h *hub) { h.must(os.Remove(filepath.Join(h.dir, "tls.key"))) },
		"another's key":    func(h *hub) { _, key := h.selfSigned("other"); h.write("tls.key", key) },
		"refused":          func(h *hub) { h.issue("untrusted") },
		"an empty CA file": func(h *hub) { h.write("ca.crt", nil) },
		"another hub's CA": func(h *hub) { ca, _ := h.selfSigned("hub.test"); h.write("ca.crt", ca) },
	} {
		t.Run(name, func(t *testing.T) {
			withHub(t, func(h *hub) {
				s, _ := h.welcome(wire.MaxProtocol)
				damage(h)
				time.Sleep(2 * wire.HeartbeatInterval)
				if s.Context().Err() != nil || len(h.streams) > 0 {
					h.Errorf("the stream: %v; %d more streams", s.Context().Err(), len(h.streams))
				}
			})
		})
	}
}

func TestCertificateRefusedAfterTheHandshakeGivesWayToTheLastGoodOne(t *testing.T) {
	withHub(t, func(h *hub) {
		h.welcome(wire.MaxProtocol)
		h.issue("unenrolled")
		if s, _ := h.welcome(wire.MaxProtocol); s.name() != "first" {
			h.Errorf("dialled as %s", s.name())
		}
	})
}

func TestNewCAIsReportedAtOnceEvenIfTheCertificateIsRefused(t *testing.T) {
	withHub(t, func(h *hub) {
		_, first := h.welcome(wire.MaxProtocol)
		h.issue("untrusted")
		want := h.addCA()
		s, second := h.welcome(wire.MaxProtocol)
		if !slices.Equal(first.GetTrustedCas(), want[:1]) || !slices.Equal(second.GetTrustedCas(), want) || s.name() != "first" {
			h.Errorf("trusted %v and then, as %s, %v; want %v", first.GetTrustedCas(), s.name(), second.GetTrustedCas(), want)
		}
	})
}
