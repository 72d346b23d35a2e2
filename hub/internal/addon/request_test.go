package addon

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/hub/internal/pki"
)

const someUnit = "towline:ca:0123456789abcdef"

// request is a klusterlet's, in parts that a test can change before it is signed.
type request struct {
	certificatesv1.CertificateSigningRequest
	x509     x509.CertificateRequest
	key      crypto.Signer
	standing standing
	mangle   func(der []byte)
}

func newRequest(t *testing.T, cluster string) *request {
	r := &request{
		x509:     x509.CertificateRequest{Subject: pki.Subject(cluster, someUnit), DNSNames: []string{"towline.addon.open-cluster-management.io"}},
		key:      newKey(t, elliptic.P256()),
		standing: standing{cluster: cluster, accepted: true, hasAddon: true, enrolled: true},
		mangle:   func([]byte) {},
	}
	r.ObjectMeta = metav1.ObjectMeta{
		GenerateName: "addon-" + cluster + "-towline-",
		Labels:       map[string]string{clusterv1.ClusterNameLabelKey: cluster, addonv1beta1.AddonLabelKey: Name},
	}
	r.Spec = certificatesv1.CertificateSigningRequestSpec{
		SignerName: "towline.io/agent",
		Usages:     []certificatesv1.KeyUsage{"digital signature", "key encipherment", "client auth"},
	}
	r.Spec.Username, r.Spec.Groups = klusterlet(cluster)
	return r
}

func klusterlet(cluster string) (user string, groups []string) {
	group := "system:open-cluster-management:" + cluster
	return group + ":x7k2p", []string{group, "system:open-cluster-management:managed-clusters"}
}

func newKey(t *testing.T, curve elliptic.Curve) crypto.Signer {
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	must(t, err)
	return key
}

func (r *request) signed(t *testing.T) *certificatesv1.CertificateSigningRequest {
	der, err := x509.CreateCertificateRequest(rand.Reader, &r.x509, r.key)
	must(t, err)
	r.mangle(der)
	if r.Spec.Request == nil {
		r.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	}
	return &r.CertificateSigningRequest
}

func TestCheck(t *testing.T) {
	const ocm, relay = "system:open-cluster-management:", "system:serviceaccount:open-cluster-management-hub:grpc-server-sa"
	from := func(user string) func(*request) { return func(r *request) { r.Spec.Username = user } }
	relayed := func(by, user string) func(*request) {
		return func(r *request) {
			r.Spec.Username, r.Spec.Groups = by, []string{"system:serviceaccounts"}
			r.Annotations = map[string]string{"open-cluster-management.io/csr-user": user}
		}
	}
	for _, tc := range []struct {
		name    string
		change  func(*request)
		refusal string
	}{
		{"the klusterlet", func(*request) {}, ""},
		{"no alternative name", func(r *request) { r.x509.DNSNames = nil }, ""},
		{"through the gRPC driver", relayed(relay, ocm+"prod:id"), ""},

		{"another signer", func(r *request) { r.Spec.SignerName = "towline.io/agent2" }, "signer"},
		{"prod-2 for prod", func(r *request) { r.Spec.Username, r.Spec.Groups = klusterlet("prod-2") }, "not the klusterlet"},
		{"prod-2 in prod's group", from(ocm + "prod-2:id"), "not the klusterlet"},
		{"pro for prod", from(ocm + "pro:id"), "not the klusterlet"},
		{"no agent ID", from(ocm + "prod"), "not the klusterlet"},
		{"an empty agent ID", from(ocm + "prod:"), "not the klusterlet"},
		{"a further segment", from(ocm + "prod:addon:other"), "not the klusterlet"},
		{"another addon's agent", from(ocm + "cluster:prod:addon:other:agent:other"), "not the klusterlet"},
		{"an administrator", from("kube:admin"), "not the klusterlet"},
		{"not in the group", func(r *request) { _, r.Spec.Groups = klusterlet("prod-2") }, "not in group"},
		{"the annotation from a klusterlet", relayed(ocm+"prod-2:id", ocm+"prod:id"), "not the klusterlet"},
		{"the annotation from a similar account", relayed(relay+"2", ocm+"prod:id"), "not the klusterlet"},
		{"relayed for prod-2", relayed(relay, ocm+"prod-2:id"), "not the klusterlet"},
		{"relayed for nobody", relayed(relay, ""), "not the klusterlet"},
		{"no cluster label", func(r *request) { r.standing.cluster = "" }, "not the klusterlet"},

		{"server auth", func(r *request) { r.Spec.Usages = append(r.Spec.Usages, "server auth") }, "not allowed"},
		{"cert sign", func(r *request) { r.Spec.Usages = append(r.Spec.Usages, "cert sign") }, "not allowed"},
		{"no client auth", func(r *request) { r.Spec.Usages = r.Spec.Usages[:1] }, "lack client auth"},
		{"not PEM", func(r *request) { r.Spec.Request = []byte("hello") }, "not a PEM"},
		{"not DER", func(r *request) { r.mangle = func(der []byte) { der[0]++ } }, "does not parse"},
		{"a wrong signature", func(r *request) { r.mangle = func(der []byte) { der[len(der)-1]++ } }, "signature"},
		{"a weak key", func(r *request) { r.key = newKey(t, elliptic.P224()) }, "the key"},

		{"another cluster's subject", func(r *request) { r.x509.Subject = pki.Subject("prod-2", someUnit) }, "subject"},
		{"a further group", func(r *request) { r.x509.Subject.Organization = []string{"towline:agents", "system:masters"} }, "subject"},
		{"no group", func(r *request) { r.x509.Subject.Organization = nil }, "subject"},
		{"no unit", func(r *request) { r.x509.Subject.OrganizationalUnit = nil }, "subject"},
		{"a further unit", func(r *request) { r.x509.Subject.OrganizationalUnit = []string{someUnit, someUnit + "0"} }, "subject"},
		{"another unit", func(r *request) { r.x509.Subject.OrganizationalUnit = []string{"x"} }, "subject"},
		{"the hub's name", func(r *request) { r.x509.DNSNames = append(r.x509.DNSNames, "hub.example.com") }, "alternative name"},
		{"an IP address", func(r *request) { r.x509.IPAddresses = []net.IP{{192, 0, 2, 1}} }, "alternative name"},
		{"an email address", func(r *request) { r.x509.EmailAddresses = []string{"a@example.com"} }, "alternative name"},
		{"a URI", func(r *request) { r.x509.URIs = []*url.URL{{Scheme: "spiffe", Host: "example.com"}} }, "alternative name"},

		{"not accepted", func(r *request) { r.standing.accepted = false }, "not accepted"},
		{"not enrolled", func(r *request) { r.standing.enrolled = false }, "FleetEnrollment"},
		{"revoked", func(r *request) { r.standing.revoked = true }, "revoked"},
		{"no addon", func(r *request) { r.standing.hasAddon = false }, "ManagedClusterAddOn"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest(t, "prod")
			tc.change(r)
			parsed, err := check(r.signed(t), r.standing)
			if tc.refusal == "" {
				must(t, err)
				if !r.key.Public().(*ecdsa.PublicKey).Equal(parsed.PublicKey) {
					t.Error("the key is not the request's")
				}
			} else if err == nil || !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %v, want a refusal with %q", err, tc.refusal)
			}
		})
	}
}
