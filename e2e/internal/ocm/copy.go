package ocm

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Credentials are those of one simulated cluster, as a model for others.
type Credentials struct {
	files   certFiles
	cluster string
	cert    *x509.Certificate
	hubCA   []byte
}

// ReadCredentials fails until RunSimulated, with that Dir, has got the cluster its certificate and the hub's CA.
func ReadCredentials(dir, cluster string) (Credentials, error) {
	files := certFiles(filepath.Join(dir, "certs"))
	certs, certErr := certutil.CertsFromFile(files.path(cluster, corev1.TLSCertKey))
	hubCA, caErr := os.ReadFile(files.path(cluster, caFile))
	if err := errors.Join(certErr, caErr); err != nil {
		return Credentials{}, err
	}
	return Credentials{files, cluster, certs[0], hubCA}, nil
}

// CopyTo gives another cluster a key of its own, and a certificate that is like the model's but for the name.
// RunSimulated renews it as it does any other.
func (c Credentials) CopyTo(ctx context.Context, cluster string, issuer tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := *c.cert
	template.SerialNumber, template.RawSubject = nil, nil
	template.Subject.CommonName = strings.ReplaceAll(c.cert.Subject.CommonName, c.cluster, cluster)
	der, certErr := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
	return errors.Join(c.files.save(ctx, credential{cluster: cluster}, certPEM, keyPEM), c.files.saveCA(cluster, c.hubCA))
}
