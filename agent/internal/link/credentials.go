package link

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"towline.io/towline/internal/wire"
)

const (
	firstRetry = 2 * time.Second
	maxRetry   = time.Minute
)

// identity is what a stream is opened with. Its parts are replaced only when their files change, so == compares two.
type identity struct {
	pair  *keyPair
	trust *trust
}

type keyPair struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

type trust struct {
	roots        *x509.CertPool
	fingerprints []string
	pem          []byte
}

func (id identity) config(now func() time.Time) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: id.trust.roots, Certificates: []tls.Certificate{id.pair.Certificate}, Time: now}
}

// keyring follows the credentials on disk. Files are replaced one at a time, and are deleted before a new
// certificate is issued, so they may be broken for a while.
type keyring struct {
	// latest has the last of each part that could be read.
	latest identity
	// good is the pair that the hub last welcomed. CAs have no such fallback: one that was withdrawn stays withdrawn.
	good *keyPair
	// After a failure, a working stream is left alone until retryAt, or until the files change.
	retryAt time.Time
	retry   time.Duration
	// expiry is that of the latest pair, in Unix seconds, for other goroutines to read.
	expiry atomic.Int64
}

// CertificateExpiry is when the newest certificate that could be read expires. Without one it is the Unix epoch.
func (c *Client) CertificateExpiry() time.Time { return time.Unix(c.keys.expiry.Load(), 0) }

// reload reads the files again, and returns what was wrong with them.
func (k *keyring) reload(certDir, caFile string) error {
	before := k.latest
	err := errors.Join(k.reloadPair(certDir), k.reloadTrust(caFile))
	if k.latest != before {
		k.retryAt, k.retry = time.Time{}, 0
	}
	return err
}

func (k *keyring) reloadPair(dir string) error {
	certPEM, certErr := readPEM(filepath.Join(dir, "tls.crt"))
	keyPEM, keyErr := readPEM(filepath.Join(dir, "tls.key"))
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("read the client certificate: %w", err)
	}
	if held := k.latest.pair; held != nil && bytes.Equal(held.certPEM, certPEM) && bytes.Equal(held.keyPEM, keyPEM) {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("read the client certificate: %w", err)
	}
	k.latest.pair = &keyPair{Certificate: pair, certPEM: certPEM, keyPEM: keyPEM}
	k.expiry.Store(pair.Leaf.NotAfter.Unix())
	return nil
}

func (k *keyring) reloadTrust(file string) error {
	bundle, err := readPEM(file)
	if err != nil {
		return fmt.Errorf("read the hub's CA: %w", err)
	}
	if held := k.latest.trust; held != nil && bytes.Equal(held.pem, bundle) {
		return nil
	}
	cas, err := certutil.ParseCertsPEM(bundle)
	if err != nil {
		return fmt.Errorf("read the hub's CA from %s: %w", file, err)
	}
	t := &trust{roots: x509.NewCertPool(), pem: bundle}
	for _, ca := range cas {
		t.roots.AddCert(ca)
		t.fingerprints = append(t.fingerprints, wire.Fingerprint(ca))
	}
	k.latest.trust = t
	return nil
}

// readPEM drops a byte order mark, which would hide the first block.
func readPEM(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// choices lists what is worth trying, the best first. It is empty until both parts have been read once.
func (k *keyring) choices(now time.Time) []identity {
	switch {
	case k.latest.pair == nil || k.latest.trust == nil:
		return nil
	case k.good == nil || k.good == k.latest.pair || now.After(k.good.Leaf.NotAfter):
		return []identity{k.latest}
	}
	return []identity{k.latest, {pair: k.good, trust: k.latest.trust}}
}

// betterThan lists the choices that a working stream should now give way to.
func (k *keyring) betterThan(current identity, now time.Time) []identity {
	if now.Before(k.retryAt) {
		return nil
	}
	choices := k.choices(now)
	for i, choice := range choices {
		if choice == current {
			return choices[:i]
		}
	}
	return choices
}

// tried notes an attempt to replace a working stream. One that succeeds leaves nothing to retry.
func (k *keyring) tried(now time.Time) {
	k.retry = min(max(2*k.retry, firstRetry), maxRetry)
	k.retryAt = now.Add(k.retry)
}
