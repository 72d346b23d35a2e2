package pki

import (
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"towline.io/towline/internal/wire"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newState(t *testing.T) state {
	var s state
	must(t, s.addAuthorities(epoch))
	return s
}

// mustAdvance also stores and reads the state, as happens between any two steps.
func mustAdvance(t *testing.T, s state, w world) step {
	t.Helper()
	next, err := advance(s, w)
	must(t, err)
	data, err := next.encode()
	must(t, err)
	next.state, err = parseState(data)
	must(t, err)
	return next
}

func fingerprints(bundles ...[]*x509.Certificate) (all []string) {
	for _, cert := range slices.Concat(bundles...) {
		all = append(all, wire.Fingerprint(cert))
	}
	return all
}

// Replicas and agents catch up at random, the lifetime is changed, and the administrator keeps asking for new CAs.
func TestNoHistoryLocksAnyoneOut(t *testing.T) {
	type leaf struct {
		ca     *x509.Certificate
		expiry time.Time
	}
	for seed := range uint64(8) {
		random, stored := rand.New(rand.NewPCG(seed, 0)), newState(t)
		w := world{now: epoch, certLifetime: time.Hour}
		replicas, changes := []state{stored, stored}, 0
		for i := range 3 {
			w.agents = append(w.agents, agent{cluster: fmt.Sprint(i), trusts: fingerprints(stored.server.certs)})
		}
		issued := make([]leaf, 3) // what each agent is connected with
		for range 400 {
			w.now = w.now.Add(time.Duration(random.IntN(600)) * time.Second)
			switch random.IntN(8) {
			case 0, 1:
				replicas[random.IntN(2)] = stored
			case 2, 3:
				w.agents[random.IntN(3)].trusts = fingerprints(stored.server.certs)
			case 4:
				w.forced, w.certLifetime = true, time.Duration(1+random.IntN(8))*time.Hour
			case 5:
				i, expiry := random.IntN(3), w.now.Add(w.certLifetime)
				issued[i], w.agents[i].expiry = leaf{replicas[0].client.signer(), expiry}, expiry
				w.now = w.now.Add(time.Second)
			}
			w.lagging = nil
			for _, r := range replicas {
				if !slices.Equal(fingerprints(r.client.certs), fingerprints(stored.client.certs)) {
					w.lagging = append(w.lagging, "replica")
				}
			}
			next := mustAdvance(t, stored, w)
			if next.began {
				w.forced, changes = false, changes+1
			}
			// The leader signs, and loads what it writes within moments.
			stored, replicas[0] = next.state, next.state

			for _, r := range replicas {
				for _, a := range w.agents {
					if !slices.Contains(a.trusts, wire.Fingerprint(r.server.signer())) {
						t.Fatalf("seed %d, %s: cluster %s does not trust a replica", seed, next.caStatus, a.cluster)
					}
				}
				for _, l := range issued {
					if w.now.Before(l.expiry) && !slices.ContainsFunc(r.client.certs, l.ca.Equal) {
						t.Fatalf("seed %d, %s: a replica refuses a certificate that lasts until %s", seed, next.caStatus, l.expiry)
					}
				}
			}
		}
		if changes < 2 {
			t.Errorf("seed %d: only %d changes began", seed, changes)
		}
	}
}

func TestChangeBeginsUnaskedAndOutwaitsAStuckCluster(t *testing.T) {
	s := step{state: newState(t)}
	old, due := s.server.signer(), s.due()
	w := world{certLifetime: 10 * time.Hour, agents: []agent{{cluster: "stuck", trusts: fingerprints(s.server.certs)}}}
	for _, want := range []struct {
		after    time.Duration
		status   string
		cas      int
		oldSigns bool
	}{
		{-time.Second, "Steady", 1, true},
		{0, "Trusting", 2, true},
		{patience - time.Second, "Trusting: waiting for cluster stuck", 2, true},
		{patience, "Retiring", 2, false},
		{patience + 11*time.Hour - time.Second, "Retiring", 2, false},
		{patience + 11*time.Hour, "Steady", 1, false},
	} {
		w.now = due.Add(want.after)
		s = mustAdvance(t, s.state, w)
		if !strings.HasPrefix(s.caStatus, want.status) || len(s.server.certs) != want.cas || len(s.client.certs) != want.cas || s.server.signer().Equal(old) != want.oldSigns {
			t.Fatalf("%q with %d CAs, want %+v", s.caStatus, len(s.server.certs), want)
		}
	}
	if left := old.NotAfter.Sub(due); left < 700*24*time.Hour {
		t.Errorf("the change began with %s left", left)
	}
}

func TestExpiredCAIsReplacedWithoutWaiting(t *testing.T) {
	w := world{now: epoch.Add(2 * authorityLifetime), certLifetime: time.Hour, agents: []agent{{cluster: "locked-out"}}}
	s := mustAdvance(t, mustAdvance(t, newState(t), w).state, w)
	must(t, s.client.checkExpiry(w.now))
	must(t, s.server.checkExpiry(w.now))
}

func TestRetiringEndsOnceNobodyNeedsTheOldCA(t *testing.T) {
	const lifetime = 30 * 24 * time.Hour
	w := world{now: epoch, certLifetime: lifetime, forced: true}
	s := mustAdvance(t, mustAdvance(t, newState(t), w).state, w).state
	renewed := []agent{{cluster: "renewed", expiry: epoch.Add(lifetime)}}
	old := []agent{{cluster: "old", expiry: epoch.Add(lifetime - time.Second)}}
	for _, c := range []struct {
		agents, absent []agent
		after          time.Duration
		status         string
	}{
		{renewed, renewed, 0, "Steady"},
		{renewed, old, patience - time.Second, "Retiring: waiting for cluster old"},
		{renewed, old, patience, "Steady"},
		{old, nil, lifetime, "Retiring: waiting for cluster old"},
		{old, nil, lifetime * 11 / 10, "Steady"},
	} {
		next := mustAdvance(t, s, world{now: epoch.Add(c.after), certLifetime: lifetime, agents: c.agents, absent: c.absent})
		if !strings.HasPrefix(next.caStatus, c.status) || (len(next.client.certs) == 1) != (c.status == "Steady") {
			t.Errorf("%q with %d client CAs, want %+v", next.caStatus, len(next.client.certs), c)
		}
	}
}
