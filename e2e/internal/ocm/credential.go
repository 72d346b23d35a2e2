package ocm

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

// A credential is a client certificate that an addon wants from a custom signer.
type credential struct {
	cluster, addon, namespace, signer string
	user                              string
	groups, units                     []string
}

func credentialsOf(addon *addonv1beta1.ManagedClusterAddOn) []credential {
	var all []credential
	for _, r := range addon.Status.Registrations {
		if r.CustomSigner == nil {
			continue
		}
		subject := r.CustomSigner.Subject
		all = append(all, credential{
			cluster: addon.Namespace, addon: addon.Name, namespace: installNamespace(addon), signer: r.CustomSigner.SignerName,
			user:   cmp.Or(subject.User, fmt.Sprintf("%scluster:%s:addon:%[3]s:agent:%[3]s", subjectPrefix, addon.Namespace, addon.Name)),
			groups: subject.Groups, units: subject.OrganizationUnits,
		})
	}
	return all
}

func installNamespace(addon *addonv1beta1.ManagedClusterAddOn) string {
	return cmp.Or(addon.Status.Namespace, addon.Annotations[addonv1beta1.InstallNamespaceAnnotation], defaultAddonNamespace)
}

func (c credential) equal(d credential) bool {
	return c.namespace == d.namespace && c.signer == d.signer && c.user == d.user &&
		slices.Equal(c.groups, d.groups) && slices.Equal(c.units, d.units)
}

func (c credential) secretName() string {
	return c.addon + "-" + strings.ReplaceAll(c.signer, "/", "-") + "-client-cert"
}

// renewAt is when 20 to 25% of the certificate's life is left, or the zero time if it is not this credential's.
// Like OCM, it does not look at the issuer.
func (c credential) renewAt(certPEM []byte) time.Time {
	chain, err := certutil.ParseCertsPEM(certPEM)
	if err != nil {
		return time.Time{}
	}
	cert := chain[0]
	same := func(a, b []string) bool { return sets.New(a...).Equal(sets.New(b...)) }
	if s := cert.Subject; s.CommonName != c.user || !same(s.Organization, c.groups) || !same(s.OrganizationalUnit, c.units) {
		return time.Time{}
	}
	// The signature is as good as a die, and gives the same answer each time.
	share := 0.20 + 0.05*float64(cert.Signature[len(cert.Signature)-1])/255
	return cert.NotAfter.Add(-time.Duration(share * float64(cert.NotAfter.Sub(cert.NotBefore))))
}

// newRequest makes a fresh key and the request for its certificate.
func (c credential) newRequest() (csr *certificatesv1.CertificateSigningRequest, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	request, err := certutil.MakeCSRFromTemplate(key, &x509.CertificateRequest{
		Subject:  pkix.Name{CommonName: c.user, Organization: c.groups, OrganizationalUnit: c.units},
		DNSNames: []string{c.addon + ".addon.open-cluster-management.io"},
	})
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "addon-" + c.cluster + "-" + c.addon + "-",
			Labels:       map[string]string{clusterv1.ClusterNameLabelKey: c.cluster, addonv1beta1.AddonLabelKey: c.addon},
		},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    request,
			SignerName: c.signer,
			Usages: []certificatesv1.KeyUsage{
				certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageClientAuth,
			},
		},
	}, keyPEM, err
}
