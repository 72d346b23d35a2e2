package ocm

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/relay"
	"towline.io/towline/internal/apitest"
)

// server is both the hub and every spoke.
var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

type fixture struct {
	*testing.T
	client.Client
	// cluster is a name that no other test uses.
	cluster string
}

// newFixture runs the hub's controllers for the length of a test.
func newFixture(t *testing.T, certLifetime time.Duration) fixture {
	c, err := client.New(unthrottled(server.Config), client.Options{Scheme: scheme})
	f := fixture{t, c, "c-" + strings.ToLower(rand.Text()[:8])}
	f.must(err)
	f.must(create(t.Context(), c, hubFixtures()...))
	f.run(func(ctx context.Context) error {
		return RunHub(ctx, HubOptions{Config: server.Config, CertLifetime: certLifetime})
	})
	return f
}

func (f fixture) run(standIn func(context.Context) error) {
	done := make(chan error)
	go func() { done <- standIn(f.Context()) }()
	f.Cleanup(func() {
		if err := <-done; err != nil {
			f.Error(err)
		}
	})
}

// runKlusterlet joins the cluster, and returns its way to the hub.
func (f fixture) runKlusterlet(certLifetime time.Duration) *relay.Relay {
	f.must(Join(f.Context(), server.Config, f.cluster, nil))
	f.must(create(f.Context(), f, spokeFixtures()...))
	link, err := relay.Start(f.Context(), strings.Trim(strings.TrimPrefix(server.Config.Host, "https://"), "/"))
	f.must(err)
	hub := rest.CopyConfig(server.Config)
	hub.Host = "https://" + link.Address()
	hub.Impersonate.UserName, hub.Impersonate.Groups = KlusterletIdentity(f.cluster)
	f.run(func(ctx context.Context) error {
		return RunKlusterlet(ctx, KlusterletOptions{Name: f.cluster, Hub: hub, Spoke: server.Config, CertLifetime: certLifetime})
	})
	return link
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// await reads o until it is as wanted.
func (f fixture) await(o client.Object, what string, wanted func() bool) {
	f.Helper()
	apitest.Eventually(f, func() error {
		if err := f.Get(f.Context(), client.ObjectKeyFromObject(o), o); err != nil || wanted() {
			return err
		}
		return fmt.Errorf("want %s, have %+v", what, o)
	})
}

func (f fixture) awaitGone(o client.Object) {
	f.Helper()
	apitest.Eventually(f, func() error {
		if err := f.Get(f.Context(), client.ObjectKeyFromObject(o), o); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%T %s is not gone (%w)", o, o.GetName(), err)
		}
		return nil
	})
}

// edit changes o, or its status, in the face of the controllers' own writes.
func (f fixture) edit(o client.Object, status bool, change func()) {
	f.Helper()
	apitest.Eventually(f, func() error {
		f.must(f.Get(f.Context(), client.ObjectKeyFromObject(o), o))
		change()
		if status {
			return f.Status().Update(f.Context(), o)
		}
		return f.Update(f.Context(), o)
	})
}

func (f fixture) awaitCluster(available metav1.ConditionStatus, taint string) *clusterv1.ManagedCluster {
	f.Helper()
	c := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: f.cluster}}
	f.await(c, fmt.Sprintf("Available=%s and taint %q", available, taint), func() bool {
		var taints string
		for _, t := range c.Spec.Taints {
			taints += t.Key
		}
		return taints == taint && meta.IsStatusConditionPresentAndEqual(c.Status.Conditions, clusterv1.ManagedClusterConditionAvailable, available)
	})
	return c
}

// addAddon does what an addon's manager does to ask for a certificate.
func (f fixture) addAddon() *addonv1beta1.ManagedClusterAddOn {
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: "demo"}}
	f.must(f.Create(f.Context(), addon))
	f.edit(addon, true, func() {
		addon.Status.Namespace = f.cluster
		addon.Status.Registrations = []addonv1beta1.RegistrationConfig{{
			Type: addonv1beta1.CustomSigner,
			CustomSigner: &addonv1beta1.CustomSignerConfig{
				SignerName: "example.com/agent",
				Subject:    addonv1beta1.Subject{BaseSubject: addonv1beta1.BaseSubject{User: "agent", Groups: []string{"agents"}}},
			},
		}}
	})
	return addon
}

func (f fixture) requests() []certificatesv1.CertificateSigningRequest {
	var list certificatesv1.CertificateSigningRequestList
	f.must(f.List(f.Context(), &list, client.MatchingLabels{clusterv1.ClusterNameLabelKey: f.cluster}))
	return list.Items
}

// awaitRequest returns the cluster's one unanswered request.
func (f fixture) awaitRequest() (csr *certificatesv1.CertificateSigningRequest) {
	f.Helper()
	apitest.Eventually(f, func() error {
		var pending []*certificatesv1.CertificateSigningRequest
		for _, r := range f.requests() {
			if len(r.Status.Conditions) == 0 {
				pending = append(pending, &r)
			}
		}
		if len(pending) != 1 {
			return fmt.Errorf("%d requests are pending", len(pending))
		}
		csr = pending[0]
		return nil
	})
	return csr
}

func (f fixture) decide(csr *certificatesv1.CertificateSigningRequest, verdict certificatesv1.RequestConditionType) {
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: verdict, Status: "True"}}
	f.must(f.SubResource("approval").Update(f.Context(), csr))
}

func (f fixture) issue(csr *certificatesv1.CertificateSigningRequest, from, until time.Time) []byte {
	f.decide(csr, certificatesv1.CertificateApproved)
	csr.Status.Certificate = sign(f.T, csr, from, until)
	f.must(f.Status().Update(f.Context(), csr))
	return csr.Status.Certificate
}

func parseRequest(t *testing.T, csr *certificatesv1.CertificateSigningRequest) *x509.CertificateRequest {
	block, _ := pem.Decode(csr.Spec.Request)
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func sign(t *testing.T, csr *certificatesv1.CertificateSigningRequest, from, until time.Time) []byte {
	request := parseRequest(t, csr)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: request.Subject, NotBefore: from, NotAfter: until}
	der, err := x509.CreateCertificate(rand.Reader, template, template, request.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func manifests(documents ...string) (all []workv1.Manifest) {
	for _, d := range documents {
		all = append(all, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(d)}})
	}
	return all
}

func (f fixture) configMap(name, ca string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":%q},"data":{"ca.crt":%q}}`, f.cluster, name, ca)
}
