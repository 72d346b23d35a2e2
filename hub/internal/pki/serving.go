package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"time"
)

const servingLifetime = 30 * 24 * time.Hour

// serving is a TLS configuration with what it was made from.
type serving struct {
	config  *tls.Config
	from    *snapshot
	address string
	renewAt time.Time
}

// ServerTLS configures the listener that agents dial. Each handshake uses the CAs and the address of that moment.
func (s *Store) ServerTLS() *tls.Config {
	config := s.baseTLS()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.handshakeTLS() }
	return config
}

// Ready is a readiness check that passes when a handshake could succeed.
func (s *Store) Ready(*http.Request) error {
	_, err := s.handshakeTLS()
	return err
}

func (s *Store) baseTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		NextProtos: []string{"h2"},
		ClientAuth: tls.RequireAndVerifyClientCert,
		ClientCAs:  x509.NewCertPool(), // nil would mean the system's roots
		// A resumed session would go on showing the certificate that opened it, after the agent has renewed.
		SessionTicketsDisabled: true,
		Time:                   s.clock.Now,
	}
}

// handshakeTLS renews on demand, so there is no timer to miss.
func (s *Store) handshakeTLS() (*tls.Config, error) {
	held, err := s.current()
	if err != nil {
		return nil, err
	}
	address, now := s.address(), s.clock.Now()
	for _, ca := range []authority{held.client, held.server} {
		if err := ca.checkExpiry(now); err != nil {
			return nil, err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving.from == held && s.serving.address == address && now.Before(s.serving.renewAt) {
		return s.serving.config, nil
	}
	cert, renewAt, err := held.servingCertificate(address, now)
	if err != nil {
		return nil, fmt.Errorf("make a serving certificate: %w", err)
	}
	config := s.baseTLS()
	config.ClientCAs = poolOf(held.client.certs)
	config.Certificates = []tls.Certificate{cert}
	s.serving = serving{config: config, from: held, address: address, renewAt: renewAt}
	return config, nil
}

// servingCertificate prefers the administrator's. Agents always trust the hub's own CA too, so it takes over from
// one that has expired or that names another address.
func (s state) servingCertificate(address string, now time.Time) (cert tls.Certificate, renewAt time.Time, err error) {
	host, err := hostOf(address)
	if err != nil {
		return cert, now, err
	}
	if s.custom != nil && s.custom.serves(host, now) {
		return s.custom.pair(), s.custom.expiry(), nil
	}
	cert, err = mintServing(s.server, host, now)
	return cert, now.Add(servingLifetime / 2), err
}

func hostOf(address string) (string, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return "", fmt.Errorf("the advertised address %q is not HOST:PORT", address)
	}
	return host, nil
}

func mintServing(ca authority, host string, now time.Time) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "towline-hub"},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(servingLifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := ca.sign(template, key.Public(), now)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
