package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// custom is a serving certificate from the administrator's own issuer.
type custom struct {
	// chain runs from the leaf to the CA that agents must trust.
	chain []*x509.Certificate
	key   crypto.PrivateKey
}

func parseCustom(certPEM, keyPEM []byte) (*custom, error) {
	pair, err := tls.X509KeyPair(withoutBOM(certPEM), withoutBOM(keyPEM))
	if err != nil {
		return nil, err
	}
	chain, err := parseCertificates(certPEM)
	return &custom{chain: chain, key: pair.PrivateKey}, err
}

// readOffer checks the administrator's Secret as an agent would. Of ca.crt it keeps the one CA that is needed.
func readOffer(data map[string][]byte, address string, now time.Time) (*custom, error) {
	host, err := hostOf(address)
	if err != nil {
		return nil, err
	}
	c, err := parseCustom(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("tls.crt and tls.key: %w", err)
	}
	roots, err := parseCertificates(data["ca.crt"])
	if err != nil {
		return nil, fmt.Errorf("ca.crt must hold the issuer's CA: %w", err)
	}
	chains, err := c.chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: poolOf(roots), Intermediates: poolOf(c.chain[1:]), CurrentTime: now})
	// Its own message has the time of day, and so would be news at every look.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return nil, fmt.Errorf("%q is valid only from %s to %s", invalid.Cert.Subject, timestamp(invalid.Cert.NotBefore), timestamp(invalid.Cert.NotAfter))
	} else if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("ca.crt has no valid CA for %q, which issued tls.crt", unknown.Cert.Issuer)
	} else if err != nil {
		return nil, fmt.Errorf("tls.crt: %w", err)
	}
	c.chain = chains[0]
	return c, nil
}

func (c *custom) issuer() *x509.Certificate { return c.chain[len(c.chain)-1] }

func (c *custom) equal(d *custom) bool {
	return d != nil && slices.EqualFunc(c.chain, d.chain, (*x509.Certificate).Equal)
}

func (c *custom) expiry() time.Time {
	return slices.MinFunc(c.chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

func (c *custom) serves(host string, now time.Time) bool {
	return now.Before(c.expiry()) && c.chain[0].VerifyHostname(host) == nil
}

func (c *custom) pair() tls.Certificate {
	pair := tls.Certificate{PrivateKey: c.key, Leaf: c.chain[0]}
	for _, cert := range c.chain {
		pair.Certificate = append(pair.Certificate, cert.Raw)
	}
	return pair
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
