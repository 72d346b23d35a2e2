package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

const hubAddress = "hub.example.com:443"

func newIssuer(t *testing.T, name string, now time.Time) authority {
	ca, err := authority{}.withNew(name, now)
	must(t, err)
	return ca
}

// tlsData is a Secret's data as cert-manager writes it.
func tlsData(t *testing.T, issuer authority, host string, now time.Time) map[string][]byte {
	pair, err := mintServing(issuer, host, now)
	must(t, err)
	key, err := encodeKey(pair.PrivateKey)
	must(t, err)
	return map[string][]byte{"tls.crt": encodeCertificates(pair.Leaf), "tls.key": key, "ca.crt": encodeCertificates(issuer.certs...)}
}

func TestReadOffer(t *testing.T) {
	issuer, other := newIssuer(t, "corp", epoch), newIssuer(t, "other", epoch)
	with := func(key string, value []byte) map[string][]byte {
		data := tlsData(t, issuer, "hub.example.com", epoch)
		data[key] = value
		return data
	}
	windows := with("ca.crt", encodeCertificates(issuer.signer(), other.signer()))
	for key, text := range windows {
		windows[key] = append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	if c, err := readOffer(windows, hubAddress, epoch); err != nil || !c.issuer().Equal(issuer.signer()) {
		t.Errorf("with a BOM, CRLF and a further CA: %v", err)
	}
	for want, data := range map[string]map[string][]byte{
		"tls.crt and tls.key":    with("tls.crt", nil),
		"does not match":         with("tls.key", windows["tls.key"]),
		"ca.crt must hold":       with("ca.crt", nil),
		"ca.crt has no valid CA": with("ca.crt", encodeCertificates(other.signer())),
		"not hub.example.com":    tlsData(t, issuer, "other.example.com", epoch),
		"is valid only from":     tlsData(t, issuer, "hub.example.com", epoch.Add(-2*servingLifetime)),
	} {
		if _, err := readOffer(data, hubAddress, epoch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestIssuerIsTrustedBeforeItIsUsed(t *testing.T) {
	first, second := newIssuer(t, "first", epoch), newIssuer(t, "second", epoch)
	offer := func(issuer authority) *custom {
		c, err := readOffer(tlsData(t, issuer, "hub.example.com", epoch), hubAddress, epoch)
		must(t, err)
		return c
	}
	a, renewed, b := offer(first), offer(first), offer(second)
	s, w := newState(t), world{now: epoch, agents: []agent{{cluster: "prod"}}}
	expect := func(what string, serving *custom, issuers ...authority) {
		t.Helper()
		s = mustAdvance(t, s, w).state
		trusted := slices.EqualFunc(s.issuers, issuers, func(got *x509.Certificate, want authority) bool { return got.Equal(want.signer()) })
		if !trusted || (serving == nil) != (s.custom == nil) || serving != nil && !serving.equal(s.custom) {
			t.Fatalf("%s: the wrong certificate serves, or %d issuers are the wrong ones", what, len(s.issuers))
		}
	}
	w.offer = a
	expect("offered", nil, first)
	expect("not yet trusted", nil, first)
	w.agents[0].trusts = fingerprints(s.issuers)
	expect("trusted", a, first)
	w.offer, w.agents = renewed, append(w.agents, agent{cluster: "stuck"})
	expect("renewed", renewed, first)
	w.offer, w.refusal = nil, errors.New("broken")
	expect("broken", renewed, first)
	w.offer, w.refusal = b, nil
	expect("another issuer", renewed, first, second)
	w.agents[0].trusts = fingerprints(s.issuers)
	expect("one cluster is stuck", renewed, first, second)
	w.now = w.now.Add(patience)
	expect("out of patience", b, first, second)
	w.lagging = []string{"replica"}
	expect("a replica lags", b, first, second)
	w.lagging = nil
	expect("settled", b, second)

	for address, now := range map[string]time.Time{hubAddress: epoch.Add(servingLifetime), "moved.example.com:443": epoch} {
		cert, _, err := s.servingCertificate(address, now)
		must(t, err)
		must(t, cert.Leaf.CheckSignatureFrom(s.server.signer()))
	}
	w.offer = nil
	expect("no longer wanted", nil, second)
	expect("gone", nil)
}
