package pki

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/internal/wire"
)

const (
	agentPrefix = "towline:agent:"
	agentGroup  = "towline:agents"
	unitPrefix  = "towline:ca:"
	maxBackdate = 5 * time.Minute
)

var unitPattern = regexp.MustCompile("^" + unitPrefix + "[0-9a-f]{16}$")

// Subject is the subject of a cluster's certificate. The unit grants nothing.
func Subject(cluster, unit string) pkix.Name {
	return pkix.Name{CommonName: agentPrefix + cluster, Organization: []string{agentGroup}, OrganizationalUnit: []string{unit}}
}

// Unit names the client CA that signs. A klusterlet takes no notice of a new issuer, but asks again for a new subject.
func (s *Store) Unit() (string, error) {
	held, err := s.current()
	if err != nil {
		return "", err
	}
	return unitPrefix + wire.Fingerprint(held.client.signer()), nil
}

// IsUnit reports whether Unit could have returned this, under any CA.
func IsUnit(unit string) bool { return unitPattern.MatchString(unit) }

// ClusterOf names the cluster that a certificate was issued to. The caller must have verified the certificate.
func ClusterOf(cert *x509.Certificate) (string, error) {
	cluster, ok := strings.CutPrefix(cert.Subject.CommonName, agentPrefix)
	if !ok || len(validation.IsDNS1123Label(cluster)) > 0 {
		return "", fmt.Errorf("the certificate is for %q, which is not a cluster's agent", cert.Subject.CommonName)
	}
	return cluster, nil
}

// Issue returns, as PEM, a certificate that lets the holder of key speak for a cluster and do nothing else.
func (s *Store) Issue(cluster, unit string, key crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	held, err := s.current()
	if err != nil {
		return nil, err
	}
	now := s.clock.Now()
	cert, err := held.client.sign(&x509.Certificate{
		Subject: Subject(cluster, unit),
		// OCM renews by the share of validity that is left, so a short certificate that was backdated far would be due at once.
		NotBefore:   now.Add(-min(maxBackdate, lifetime/10)),
		NotAfter:    now.Add(lifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, now)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for cluster %s: %w", cluster, err)
	}
	return encodeCertificates(cert), nil
}
