package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// clockSkew is how far behind the hub's a spoke's clock may be and still accept the hub.
	clockSkew = 24 * time.Hour

	clientCA = "client-ca"
	serverCA = "server-ca"
)

// authority is a bundle of CA certificates, of which all are trusted and the first signs. It is stored as
// <name>.crt and <name>.key; the keys may be in any order. Its methods return copies.
type authority struct {
	certs []*x509.Certificate
	// keys[i] belongs to certs[i]. Only the first is sure to be there.
	keys []*ecdsa.PrivateKey
}

func (a authority) signer() *x509.Certificate { return a.certs[0] }
func (a authority) newest() *x509.Certificate { return a.certs[len(a.certs)-1] }

// withNew adds a CA that is trusted and does not yet sign.
func (a authority) withNew(name string, now time.Time) (authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return a, err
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
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return a, err
	}
	cert, err := x509.ParseCertificate(der)
	return authority{certs: append(slices.Clip(a.certs), cert), keys: append(slices.Clip(a.keys), key)}, err
}

// hasSuccessor reports whether the last CA could take over.
func (a authority) hasSuccessor() bool { return len(a.certs) > 1 && a.keys[len(a.keys)-1] != nil }

// promoted has the last CA sign. The others stay trusted, and lose their keys.
func (a authority) promoted() authority {
	last := len(a.certs) - 1
	keys := make([]*ecdsa.PrivateKey, len(a.certs))
	keys[0] = a.keys[last]
	return authority{certs: slices.Concat(a.certs[last:], a.certs[:last]), keys: keys}
}

// alone trusts only the CA that signs.
func (a authority) alone() authority { return authority{certs: a.certs[:1], keys: a.keys[:1]} }

func parseAuthority(data map[string][]byte, name string) (authority, error) {
	certs, err := parseCertificates(data[name+".crt"])
	if err != nil {
		return authority{}, fmt.Errorf("%s.crt: %w", name, err)
	}
	a := authority{certs: certs}
	for _, cert := range certs {
		if !cert.IsCA {
			return authority{}, fmt.Errorf("%s.crt: %q is not a CA", name, cert.Subject)
		}
		a.keys = append(a.keys, keyOf(cert, withoutBOM(data[name+".key"])))
	}
	if a.keys[0] == nil {
		return authority{}, fmt.Errorf("%s.key: no PKCS #8 ECDSA key belongs to the bundle's first certificate", name)
	}
	return a, nil
}

func keyOf(cert *x509.Certificate, keys []byte) *ecdsa.PrivateKey {
	for block, rest := pem.Decode(keys); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // a key that does not parse is not the one
		if key, ok := parsed.(*ecdsa.PrivateKey); ok && key.PublicKey.Equal(cert.PublicKey) {
			return key
		}
	}
	return nil
}

func (a authority) encode(data map[string][]byte, name string) error {
	data[name+".crt"] = encodeCertificates(a.certs...)
	for _, key := range a.keys {
		if key == nil {
			continue
		}
		encoded, err := encodeKey(key)
		if err != nil {
			return err
		}
		data[name+".key"] = append(data[name+".key"], encoded...)
	}
	return nil
}

// sign issues a leaf that ends no later than the CA does.
func (a authority) sign(template *x509.Certificate, key crypto.PublicKey, now time.Time) (*x509.Certificate, error) {
	if err := a.checkExpiry(now); err != nil {
		return nil, err
	}
	if template.NotAfter.After(a.signer().NotAfter) {
		template.NotAfter = a.signer().NotAfter
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, a.signer(), key, a.keys[0])
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a authority) checkExpiry(now time.Time) error {
	if !now.Before(a.signer().NotAfter) {
		return fmt.Errorf("CA %q expired at %s, and the leader has yet to replace it",
			a.signer().Subject.CommonName, a.signer().NotAfter.Format(time.RFC3339))
	}
	return nil
}
