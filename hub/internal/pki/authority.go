package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// clockSkew is how far behind the hub's a spoke's clock may be and still accept the hub.
	clockSkew = 24 * time.Hour

	clientCA = "client-ca"
	serverCA = "server-ca"
)

// authorities are the two CAs. They are separate so that nothing issued to a cluster can pass for the hub.
type authorities struct {
	client, server *authority
	// stored is the Secret's data that they came from.
	stored map[string][]byte
}

// authority is a bundle of CA certificates, of which all are trusted and the first signs. It is stored as
// <name>.crt and <name>.key; the keys may be in any order.
type authority struct {
	signer *x509.Certificate
	key    *ecdsa.PrivateKey
	pool   *x509.CertPool
	bundle []byte
}

func generateAuthorities(now time.Time) (map[string][]byte, error) {
	data := map[string][]byte{}
	for _, name := range []string{clientCA, serverCA} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: fmt.Sprintf("towline-%s@%d", name, now.Unix())},
			NotBefore:             now.Add(-clockSkew),
			NotAfter:              now.Add(authorityLifetime),
			KeyUsage:              x509.KeyUsageCertSign,
			BasicConstraintsValid: true,
			IsCA:                  true,
			MaxPathLenZero:        true,
		}
		certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, err
		}
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		data[name+".crt"] = encodeCertificate(certDER)
		data[name+".key"] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	}
	return data, nil
}

func parseAuthorities(data map[string][]byte) (*authorities, error) {
	client, err := parseAuthority(data, clientCA)
	if err != nil {
		return nil, err
	}
	server, err := parseAuthority(data, serverCA)
	if err != nil {
		return nil, err
	}
	return &authorities{client: client, server: server, stored: data}, nil
}

func parseAuthority(data map[string][]byte, name string) (*authority, error) {
	certs, err := certutil.ParseCertsPEM(withoutBOM(data[name+".crt"]))
	if err != nil {
		return nil, fmt.Errorf("%s.crt: %w", name, err)
	}
	a := &authority{signer: certs[0], pool: x509.NewCertPool()}
	for _, cert := range certs {
		if !cert.IsCA {
			return nil, fmt.Errorf("%s.crt: %q is not a CA", name, cert.Subject)
		}
		a.pool.AddCert(cert)
		// The bundle travels to every cluster, so it is encoded afresh: a key pasted beside it must stay here.
		a.bundle = append(a.bundle, encodeCertificate(cert.Raw)...)
	}
	if a.key, err = keyOf(a.signer, withoutBOM(data[name+".key"])); err != nil {
		return nil, fmt.Errorf("%s.key: %w", name, err)
	}
	return a, nil
}

func keyOf(cert *x509.Certificate, keys []byte) (*ecdsa.PrivateKey, error) {
	for block, rest := pem.Decode(keys); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // a key that does not parse is not the one
		if key, ok := parsed.(*ecdsa.PrivateKey); ok && key.PublicKey.Equal(cert.PublicKey) {
			return key, nil
		}
	}
	return nil, errors.New("no PKCS #8 ECDSA key belongs to the bundle's first certificate")
}

// sign issues a leaf that ends no later than the CA does.
func (a *authority) sign(template *x509.Certificate, key crypto.PublicKey, now time.Time) (*x509.Certificate, error) {
	if err := a.checkExpiry(now); err != nil {
		return nil, err
	}
	if template.NotAfter.After(a.signer.NotAfter) {
		template.NotAfter = a.signer.NotAfter
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, a.signer, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *authority) checkExpiry(now time.Time) error {
	if !now.Before(a.signer.NotAfter) {
		return fmt.Errorf("CA %q expired at %s: put a new one first in its bundle in Secret %s",
			a.signer.Subject.CommonName, a.signer.NotAfter.Format(time.RFC3339), secretName)
	}
	return nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// withoutBOM matters because PEM would skip the first block, and so change which CA signs.
func withoutBOM(b []byte) []byte { return bytes.TrimPrefix(b, []byte("\ufeff")) }
