package link

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// keyring is the last key pair and CA bundle that could be read. Files are replaced one at a time, and are
// deleted before a new certificate is issued, so what is on disk may be broken for a while.
type keyring struct {
	pair  *tls.Certificate
	roots *x509.CertPool
}

// reload reads the files again, and returns what was wrong with them.
func (k *keyring) reload(certDir, caFile string) error {
	roots, err := readRoots(caFile)
	if err == nil {
		k.roots = roots
	}
	pair, pairErr := tls.LoadX509KeyPair(filepath.Join(certDir, "tls.crt"), filepath.Join(certDir, "tls.key"))
	if pairErr != nil {
		return fmt.Errorf("read the client certificate: %w", pairErr)
	}
	k.pair = &pair
	return err
}

// config returns nil until both parts have been read once.
func (k *keyring) config() *tls.Config {
	if k.pair == nil || k.roots == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: k.roots, Certificates: []tls.Certificate{*k.pair}}
}

func readRoots(file string) (*x509.CertPool, error) {
	bundle, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the hub's CA: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("read the hub's CA: %s holds no PEM certificate", file)
	}
	return roots, nil
}
