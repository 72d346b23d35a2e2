package pki

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	hubscheme "towline.io/towline/hub/internal/scheme"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a namespace of its own, with a clock and an address that the test moves.
type fixture struct {
	client  client.Client
	opts    Options
	clock   *clocktesting.FakeClock
	address string
}

func newFixture(t *testing.T) *fixture {
	c, err := client.New(server.Config, client.Options{Scheme: hubscheme.New()})
	must(t, err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "pki-"}}
	must(t, c.Create(t.Context(), namespace))
	f := &fixture{client: c, clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), address: "hub.example.com:443"}
	f.opts = Options{Namespace: namespace.Name, Address: func() string { return f.address }, Clock: f.clock}
	return f
}

func (f *fixture) store(t *testing.T) *Store {
	s := newStore(f.client, f.client, f.opts)
	must(t, s.sync(t.Context()))
	return s
}

func (f *fixture) secret(t *testing.T) *corev1.Secret {
	var secret corev1.Secret
	must(t, f.client.Get(t.Context(), client.ObjectKey{Namespace: f.opts.Namespace, Name: secretName}, &secret))
	return &secret
}

func agentCert(t *testing.T, s *Store, lifetime time.Duration) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	issued, err := s.Issue("prod", "unit", key.Public(), lifetime)
	must(t, err)
	certs, err := certutil.ParseCertsPEM(issued)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{certs[0].Raw}, PrivateKey: key, Leaf: certs[0]}
}

func (f *fixture) agentTLS(t *testing.T, s *Store, cert tls.Certificate) *tls.Config {
	bundle, err := s.ServerCA()
	must(t, err)
	roots, err := certutil.NewPoolFromBytes(bundle)
	must(t, err)
	host, _, _ := net.SplitHostPort(f.address)
	return &tls.Config{
		RootCAs: roots, ServerName: host, NextProtos: []string{"h2"}, Time: f.clock.Now,
		ClientSessionCache:   tls.NewLRUClientSessionCache(1),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
	}
}

// handshake returns the hub's side of a connection that both ends accepted.
func handshake(t *testing.T, hub, agent *tls.Config) (tls.ConnectionState, error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", hub)
	must(t, err)
	defer listener.Close()
	dialled := make(chan error, 1)
	go func() {
		conn, err := tls.Dial("tcp", listener.Addr().String(), agent)
		if err == nil {
			defer conn.Close()
			_, err = conn.Read(make([]byte, 1))
		}
		dialled <- err
	}()
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte{0})
	return conn.(*tls.Conn).ConnectionState(), errors.Join(err, <-dialled)
}

func TestReplicasThatRaceAgree(t *testing.T) {
	f := newFixture(t)
	stores := make([]*Store, 6)
	var wg sync.WaitGroup
	for i := range stores {
		stores[i] = newStore(f.client, f.client, f.opts)
		wg.Go(func() { _ = stores[i].sync(t.Context()) })
	}
	wg.Wait()
	agent := f.agentTLS(t, stores[0], agentCert(t, stores[0], time.Hour))
	for _, s := range stores {
		_, err := handshake(t, s.ServerTLS(), agent)
		must(t, err)
	}
	if _, ok := f.secret(t).Labels[v1alpha1.LabelBackup]; !ok {
		t.Error("the Secret would not be backed up")
	}
}

func TestHandshakeFollowsAddressAndClock(t *testing.T) {
	f := newFixture(t)
	s := f.store(t)
	hub := s.ServerTLS()
	for _, f.address = range []string{"hub.example.com:443", "192.0.2.1:8443", "[2001:db8::1]:443"} {
		agent := f.agentTLS(t, s, agentCert(t, s, 3*servingLifetime))
		for _, wait := range []time.Duration{0, 0, servingLifetime + time.Hour} {
			f.clock.Step(wait)
			state, err := handshake(t, hub, agent)
			must(t, err)
			cluster, err := ClusterOf(state.VerifiedChains[0][0])
			if err != nil || cluster != "prod" || state.NegotiatedProtocol != "h2" || state.DidResume {
				t.Errorf("%s: cluster %q (%v), protocol %q, resumed %t", f.address, cluster, err, state.NegotiatedProtocol, state.DidResume)
			}
		}
	}
	f.address = ""
	if s.Ready(nil) == nil {
		t.Error("ready with no address")
	}
}

func TestHandshakeRefuses(t *testing.T) {
	f := newFixture(t)
	s := f.store(t)
	expired := agentCert(t, s, time.Minute)
	f.clock.Step(time.Hour)
	good := agentCert(t, s, time.Hour)
	wrongCA, err := s.held.server.sign(new(*good.Leaf), good.Leaf.PublicKey, f.clock.Now())
	must(t, err)
	old := f.agentTLS(t, s, good)
	old.MaxVersion = tls.VersionTLS12
	for name, agent := range map[string]*tls.Config{
		"no certificate":          f.agentTLS(t, s, tls.Certificate{}),
		"expired":                 f.agentTLS(t, s, expired),
		"another hub's":           f.agentTLS(t, s, agentCert(t, newFixture(t).store(t), 24*time.Hour)),
		"signed by the server CA": f.agentTLS(t, s, tls.Certificate{Certificate: [][]byte{wrongCA.Raw}, PrivateKey: good.PrivateKey}),
		"TLS 1.2":                 old,
	} {
		if _, err := handshake(t, s.ServerTLS(), agent); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestIssue(t *testing.T) {
	f := newFixture(t)
	s := f.store(t)
	for lifetime, backdate := range map[time.Duration]time.Duration{time.Minute: 6 * time.Second, 24 * time.Hour: 5 * time.Minute} {
		cert, now := agentCert(t, s, lifetime).Leaf, f.clock.Now()
		if !cert.NotBefore.Equal(now.Add(-backdate)) || !cert.NotAfter.Equal(now.Add(lifetime)) {
			t.Errorf("%s from %s: valid from %s to %s", lifetime, now, cert.NotBefore, cert.NotAfter)
		}
		if cert.IsCA || !slices.Equal(cert.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
			t.Errorf("CA %t, usages %v", cert.IsCA, cert.ExtKeyUsage)
		}
	}
	last := agentCert(t, s, 2*authorityLifetime).Leaf
	if !last.NotAfter.Equal(s.held.client.signer().NotAfter) {
		t.Errorf("ends at %s, not with the CA", last.NotAfter)
	}
	f.clock.Step(authorityLifetime)
	if _, err := s.Issue("prod", "unit", last.PublicKey, time.Hour); err == nil || s.Ready(nil) == nil {
		t.Error("an expired CA is still in use")
	}
}

func TestClusterOfRefusesOtherSubjects(t *testing.T) {
	for _, name := range []string{"", "prod", "towline-hub", agentPrefix, agentPrefix + "prod:x", agentPrefix + "../prod"} {
		if cluster, err := ClusterOf(&x509.Certificate{Subject: pkix.Name{CommonName: name}}); err == nil {
			t.Errorf("%q speaks for %q", name, cluster)
		}
	}
}

func TestBundleTrustsAllAndSignsWithTheFirst(t *testing.T) {
	f := newFixture(t)
	s := f.store(t)
	hub, oldCert := s.ServerTLS(), agentCert(t, s, time.Hour)
	changes := 0
	s.OnChange(func() { changes++ })

	next, err := generate(f.clock.Now().Add(time.Second))
	must(t, err)
	secret := f.secret(t)
	for _, key := range []string{"client-ca.crt", "client-ca.key", "server-ca.crt", "server-ca.key"} {
		old := secret.Data[key]
		// As an editor on Windows saves it, and with a key where none belongs.
		text := slices.Concat([]byte("\ufeff"), next[key], []byte("# the old one\n"), old, next[serverCA+".key"])
		secret.Data[key] = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	must(t, f.client.Update(t.Context(), secret))
	must(t, s.sync(t.Context()))
	must(t, s.sync(t.Context()))

	newCert := agentCert(t, s, time.Hour)
	for _, cert := range []tls.Certificate{oldCert, newCert} {
		_, err := handshake(t, hub, f.agentTLS(t, s, cert))
		must(t, err)
	}
	if newCert.Leaf.Issuer.CommonName == oldCert.Leaf.Issuer.CommonName || changes != 1 {
		t.Errorf("issuer %s after %d changes; want the new one after 1", newCert.Leaf.Issuer, changes)
	}
	if bundle, _ := s.ServerCA(); bytes.Contains(bundle, []byte("KEY")) {
		t.Error("a key is in the bundle that clusters get")
	}
}

func TestDamagedSecretIsNeverReplaced(t *testing.T) {
	for _, key := range []string{"client-ca.crt", "client-ca.key", "server-ca.crt", "server-ca.key"} {
		f := newFixture(t)
		running := f.store(t)
		secret := f.secret(t)
		secret.Data[key] = secret.Data[key][:100]
		must(t, f.client.Update(t.Context(), secret))

		starting := newStore(f.client, f.client, f.opts)
		if running.sync(t.Context()) == nil || starting.sync(t.Context()) == nil {
			t.Errorf("%s: no error", key)
		}
		must(t, running.Ready(nil))
		if err := starting.Ready(nil); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: readiness says %v", key, err)
		}
		if f.secret(t).ResourceVersion != secret.ResourceVersion {
			t.Errorf("%s: the Secret was written", key)
		}
	}
}

func TestDeletedSecretComesBackTheSame(t *testing.T) {
	f := newFixture(t)
	mgr, err := ctrl.NewManager(server.Config, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	s, err := Setup(mgr, f.opts)
	must(t, err)
	if s.Ready(nil) == nil {
		t.Error("ready with no CA")
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	defer func() { stop(); must(t, <-stopped) }()
	apitest.Eventually(t, func() error { return s.Ready(nil) })

	before, after := f.secret(t), &corev1.Secret{}
	must(t, f.client.Delete(ctx, before))
	apitest.Eventually(t, func() error { return f.client.Get(ctx, client.ObjectKeyFromObject(before), after) })
	if !cmp.Equal(before.Data, after.Data) {
		t.Error("the CAs changed")
	}
}
