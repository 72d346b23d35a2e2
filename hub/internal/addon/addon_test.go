package addon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/pki"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hub runs the addon, and does by hand what enrollment and OCM's controllers would.
type hub struct {
	*testing.T
	client    client.Client
	namespace string
	store     *pki.Store
	stop      func()

	mu  sync.Mutex
	log []string
}

func startHub(t *testing.T) *hub {
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), clusterv1.Install(kinds), addonv1beta1.Install(kinds), workv1.Install(kinds), v1alpha1.AddToScheme(kinds)))
	c, err := client.New(server.Config, client.Options{Scheme: kinds})
	must(t, err)
	h := &hub{T: t, client: c, stop: func() {}}
	h.namespace = h.newNamespace("towline-")
	t.Cleanup(func() { h.stop() })
	h.restart("example.com/agent:1")
	return h
}

// restart runs a new hub, which knows only what the API server holds.
func (h *hub) restart(agentImage string) {
	h.stop()
	t, kinds := h.T, h.client.Scheme()
	mgr, err := ctrl.NewManager(server.Config, ctrl.Options{
		Scheme: kinds, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Logger: funcr.New(func(_, line string) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.log = append(h.log, line)
		}, funcr.Options{}),
	})
	must(t, err)
	address := func() string { return "hub.example.com:443" }
	h.store, err = pki.Setup(mgr, pki.Options{Namespace: h.namespace, Address: address})
	must(t, err)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	must(t, Setup(mgr, Options{Namespace: h.namespace, Address: address, Image: agentImage, CertLifetime: time.Hour, PKI: h.store, Fleet: view}))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	h.stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-stopped)
	})
}

func (h *hub) create(objects ...client.Object) {
	h.Helper()
	for _, o := range objects {
		must(h.T, client.IgnoreAlreadyExists(h.client.Create(h.Context(), o)))
	}
}

func (h *hub) newNamespace(prefix string) string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}
	h.create(namespace)
	return namespace.Name
}

// await reads o until ok.
func (h *hub) await(o client.Object, ok func() bool) {
	h.Helper()
	apitest.Eventually(h.T, func() error {
		if err := h.client.Get(h.Context(), client.ObjectKeyFromObject(o), o); err != nil || ok() {
			return err
		}
		return fmt.Errorf("still %+v", o)
	})
}

func (h *hub) definition() *addonv1beta1.ClusterManagementAddOn {
	d := &addonv1beta1.ClusterManagementAddOn{ObjectMeta: metav1.ObjectMeta{Name: Name}}
	h.await(d, func() bool { return d.Spec.InstallStrategy.Type == "Manual" })
	return d
}

// join makes an accepted cluster that has the addon.
func (h *hub) join() string {
	name := h.newNamespace("prod-")
	owner := metav1.NewControllerRef(h.definition(), schema.GroupVersion(addonv1beta1.GroupVersion).WithKind("ClusterManagementAddOn"))
	h.create(
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true}},
		&addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: Name, OwnerReferences: []metav1.OwnerReference{*owner}}},
	)
	return name
}

func (h *hub) enrol(cluster string) *v1alpha1.FleetEnrollment {
	e := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: cluster}}
	e.Spec.PlacementRef.Name = "all"
	h.create(e, &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster, Labels: map[string]string{v1alpha1.LabelEnrollment: e.Name}}})
	return e
}

// ask sends, as the klusterlet of one cluster, a request for the certificate of another or the same.
func (h *hub) ask(from, about string) *certificatesv1.CertificateSigningRequest {
	as := rest.CopyConfig(server.Config)
	as.Impersonate.UserName, as.Impersonate.Groups = klusterlet(from)
	h.create(
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "klusterlet"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{certificatesv1.GroupName}, Resources: []string{"certificatesigningrequests"}, Verbs: []string{"create"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "klusterlet"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "klusterlet"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: as.Impersonate.Groups[1]}},
		},
	)
	c, err := client.New(as, client.Options{Mapper: h.client.RESTMapper()})
	must(h.T, err)
	csr := newRequest(h.T, about).signed(h.T)
	apitest.Eventually(h.T, func() error { return c.Create(h.Context(), csr) })
	return csr
}

func (h *hub) refusals(csr client.Object, reason string) (count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, line := range h.log {
		if strings.Contains(line, "Refused") && strings.Contains(line, csr.GetName()) && strings.Contains(line, reason) {
			count++
		}
	}
	return count
}

func (h *hub) awaitWork(cluster, text string) *workv1.ManifestWork {
	h.Helper()
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: "addon-towline-deploy-0"}}
	h.await(work, func() bool {
		return slices.ContainsFunc(work.Spec.Workload.Manifests, func(m workv1.Manifest) bool { return strings.Contains(string(m.Raw), text) })
	})
	return work
}

func TestDefinitionStaysManual(t *testing.T) {
	h := startHub(t)
	d := h.definition()
	d.Spec.InstallStrategy.Type = addonv1beta1.AddonInstallStrategyPlacements
	must(t, h.client.Update(t.Context(), d))
	must(t, h.client.Delete(t.Context(), h.definition()))
	if h.definition().UID == d.UID {
		t.Error("it was not created again")
	}
}

func TestRequestPassesOnceItsClusterIsEnrolled(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	csr := h.ask(cluster, cluster)
	h.await(csr, func() bool { return h.refusals(csr, "FleetEnrollment") > 0 })
	h.enrol(cluster)
	h.await(csr, func() bool { return len(csr.Status.Certificate) > 0 })

	certs, err := certutil.ParseCertsPEM(csr.Status.Certificate)
	must(t, err)
	cert := certs[0]
	if got, err := pki.ClusterOf(cert); got != cluster || len(cert.DNSNames) > 0 || cert.NotAfter.Sub(cert.NotBefore) != 65*time.Minute {
		t.Errorf("for %q (%v), names %v, from %s to %s", got, err, cert.DNSNames, cert.NotBefore, cert.NotAfter)
	}
	// The klusterlet asks again and again unless the certificate has the subject that was registered.
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: Name}}
	h.await(addon, func() bool { return len(addon.Status.Registrations) > 0 })
	want := &addonv1beta1.CustomSignerConfig{SignerName: "towline.io/agent"}
	want.Subject.User, want.Subject.Groups = cert.Subject.CommonName, cert.Subject.Organization
	unit, err := h.store.Unit()
	must(t, err)
	want.Subject.OrganizationUnits = []string{unit}
	if !slices.Equal(cert.Subject.OrganizationalUnit, []string{someUnit}) {
		t.Errorf("the certificate has the units %v, not the request's", cert.Subject.OrganizationalUnit)
	}
	if diff := cmp.Diff(want, addon.Status.Registrations[0].CustomSigner); diff != "" {
		t.Error(diff)
	}
}

func TestRequestForAnotherClusterIsNotSignedEvenIfApproved(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	h.enrol(cluster)
	wrong := h.ask(cluster+"-2", cluster)
	h.await(wrong, func() bool { return h.refusals(wrong, "not the klusterlet") > 0 })
	if len(wrong.Status.Conditions) > 0 {
		t.Fatalf("not left pending: %v", wrong.Status.Conditions)
	}
	wrong.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
	must(t, h.client.SubResource("approval").Update(t.Context(), wrong))

	right := h.ask(cluster, cluster)
	h.await(right, func() bool { return len(right.Status.Certificate) > 0 })
	must(t, h.client.Get(t.Context(), client.ObjectKeyFromObject(wrong), wrong))
	if n := h.refusals(wrong, ""); n != 1 || len(wrong.Status.Certificate) > 0 {
		t.Errorf("logged %d times, certificate %q", n, wrong.Status.Certificate)
	}
}

func TestWorkFollowsItsInputs(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	enrollment := h.enrol(cluster)
	h.awaitWork(cluster, "--argocd-namespace=openshift-gitops")
	h.merge(enrollment, "spec: {argoCD: {namespace: argocd}}")
	h.awaitWork(cluster, "--argocd-namespace=argocd")

	secret := &corev1.Secret{}
	must(t, h.client.Get(t.Context(), client.ObjectKey{Namespace: h.namespace, Name: "towline-ca"}, secret))
	secret.Data["server-ca.crt"] = append(secret.Data["server-ca.crt"], secret.Data["client-ca.crt"]...)
	must(t, h.client.Update(t.Context(), secret))
	bundle, err := json.Marshal(string(secret.Data["server-ca.crt"]))
	must(t, err)
	before := h.awaitWork(cluster, string(bundle))

	must(t, h.client.Delete(t.Context(), enrollment))
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: Name}}
	h.await(addon, func() bool {
		c := meta.FindStatusCondition(addon.Status.Conditions, addonv1beta1.ManagedClusterAddOnManifestApplied)
		return c != nil && strings.Contains(c.Message, "not found")
	})
	if diff := cmp.Diff(before.Spec, h.awaitWork(cluster, "").Spec); diff != "" {
		t.Errorf("the work changed with no enrollment: %s", diff)
	}
}

func TestWorkAppliesWithoutArgoCDAndOwnsNothingShared(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	h.enrol(cluster)
	work := h.awaitWork(cluster, "--hub=hub.example.com:443")
	const namespace = "open-cluster-management-agent-addon"
	want := &workv1.SelectivelyOrphan{OrphaningRules: []workv1.OrphaningRule{{Resource: "namespaces", Name: namespace}}}
	if diff := cmp.Diff(want, work.Spec.DeleteOption.SelectivelyOrphan); diff != "" {
		t.Error(diff)
	}

	h.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
	var waiting []string
	for _, manifest := range work.Spec.Workload.Manifests {
		var o unstructured.Unstructured
		must(t, o.UnmarshalJSON(manifest.Raw))
		if err := h.client.Create(t.Context(), &o, client.FieldValidation("Strict")); apierrors.IsNotFound(err) {
			waiting = append(waiting, o.GetKind()+" in "+o.GetNamespace())
		} else {
			must(t, client.IgnoreAlreadyExists(err))
		}
	}
	slices.Sort(waiting) // the framework orders the manifests as it likes
	if diff := cmp.Diff([]string{"Role in openshift-gitops", "RoleBinding in openshift-gitops"}, waiting); diff != "" {
		t.Error(diff)
	}

	var deployment appsv1.Deployment
	must(t, h.client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "towline-agent"}, &deployment))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "agent"}, Spec: deployment.Spec.Template.Spec}
	must(t, h.client.Create(t.Context(), pod, client.DryRunAll))
	if got := pod.Spec.Volumes[0].Secret.SecretName; got != "towline-towline.io-agent-client-cert" {
		t.Errorf("mounts Secret %s, not the klusterlet's", got)
	}
}
