package addon

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"

	"towline.io/towline/hub/internal/pki"
)

const (
	klusterletPrefix = "system:open-cluster-management:"
	// Klusterlets on OCM's gRPC driver ask through this account, which names them in the annotation.
	grpcServerUser     = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa"
	annotationGRPCUser = "open-cluster-management.io/csr-user"
	// The klusterlet puts this name in every addon's request. It is not copied to the certificate.
	standardDNSName = Name + ".addon.open-cluster-management.io"
)

// standing is what the hub knows of the cluster that a request names. None of it is the cluster's to write.
type standing struct {
	cluster  string
	accepted bool
	hasAddon bool
	enrolled bool
	revoked  bool
}

// check returns the request, parsed, or why it is refused.
// Every accepted cluster may create any request, so only spec.username and spec.groups say who asks.
func check(csr *certificatesv1.CertificateSigningRequest, s standing) (*x509.CertificateRequest, error) {
	if csr.Spec.SignerName != signerName {
		return nil, fmt.Errorf("the signer is %q, not %s", csr.Spec.SignerName, signerName)
	}
	if err := checkRequester(csr, s.cluster); err != nil {
		return nil, err
	}
	if err := checkUsages(csr.Spec.Usages); err != nil {
		return nil, err
	}
	request, err := parseRequest(csr.Spec.Request)
	if err != nil {
		return nil, err
	}
	if err := checkNames(request, s.cluster); err != nil {
		return nil, err
	}
	switch {
	case !s.accepted:
		return nil, errors.New("the ManagedCluster is missing, being deleted or not accepted by the hub")
	case !s.enrolled:
		return nil, errors.New("no FleetEnrollment has enrolled the cluster")
	case s.revoked:
		return nil, errors.New("the FleetCluster is revoked")
	case !s.hasAddon:
		return nil, errors.New("the cluster's ManagedClusterAddOn is missing or being deleted")
	}
	return request, nil
}

func checkRequester(csr *certificatesv1.CertificateSigningRequest, cluster string) error {
	user, group := csr.Spec.Username, klusterletPrefix+cluster
	relayed := user == grpcServerUser
	if relayed {
		user = csr.Annotations[annotationGRPCUser]
	}
	// The colon keeps prod-2 from passing for prod. An identity with more segments is some addon's agent.
	id, ok := strings.CutPrefix(user, group+":")
	if !ok || id == "" || strings.Contains(id, ":") {
		return fmt.Errorf("the requester %q is not the klusterlet of cluster %q", user, cluster)
	}
	if !relayed && !slices.Contains(csr.Spec.Groups, group) {
		return fmt.Errorf("the requester %q is not in group %q", user, group)
	}
	return nil
}

func checkUsages(usages []certificatesv1.KeyUsage) error {
	allowed := []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	for _, usage := range usages {
		if !slices.Contains(allowed, usage) {
			return fmt.Errorf("the usage %q is not allowed", usage)
		}
	}
	if !slices.Contains(usages, certificatesv1.UsageClientAuth) {
		return errors.New("the usages lack client auth")
	}
	return nil
}

func parseRequest(data []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("the request is not a PEM certificate request")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the request does not parse: %w", err)
	}
	if !soundKey(request.PublicKey) {
		return nil, errors.New("the key is not ECDSA of at least 256 bits, Ed25519, or RSA of 2048 to 8192 bits")
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("the request's signature is wrong: %w", err)
	}
	return request, nil
}

func soundKey(key crypto.PublicKey) bool {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	case *rsa.PublicKey:
		return key.N.BitLen() >= 2048 && key.N.BitLen() <= 8192
	case ed25519.PublicKey:
		return true
	}
	return false
}

func checkNames(request *x509.CertificateRequest, cluster string) error {
	got := request.Subject
	// Any CA's unit will do: a cluster whose registration is behind must still be able to renew.
	if len(got.OrganizationalUnit) != 1 || !pki.IsUnit(got.OrganizationalUnit[0]) {
		return fmt.Errorf("the subject %.200q does not have one unit that names a CA", got)
	}
	want := pki.Subject(cluster, got.OrganizationalUnit[0])
	if got.CommonName != want.CommonName || !slices.Equal(got.Organization, want.Organization) {
		return fmt.Errorf("the subject is %.200q, not %q", got, want)
	}
	foreign := slices.ContainsFunc(request.DNSNames, func(name string) bool { return name != standardDNSName })
	if foreign || len(request.IPAddresses)+len(request.EmailAddresses)+len(request.URIs) > 0 {
		return fmt.Errorf("the request has an alternative name other than %s", standardDNSName)
	}
	return nil
}
