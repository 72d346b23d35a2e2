package ocm

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1alpha1 "open-cluster-management.io/api/cluster/v1alpha1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/e2e/internal/relay"
	"towline.io/towline/internal/apitest"
)

const (
	day = 24 * time.Hour
	// brief is the certificate lifetime that gives the quickest pace.
	brief = 12 * time.Second
)

func (f fixture) awaitSecret(cert []byte) *corev1.Secret {
	f.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: "demo-example.com-agent-client-cert"}}
	f.await(secret, "the new certificate", func() bool { return bytes.Equal(secret.Data["tls.crt"], cert) })
	return secret
}

func TestCertificateIsRequestedRenewedAndRemoved(t *testing.T) {
	f := newFixture(t, day)
	f.runKlusterlet(day)
	addon := f.addAddon()

	csr := f.awaitRequest()
	request := parseRequest(t, csr)
	got := fmt.Sprint(csr.GenerateName, " ", csr.Spec.Username, csr.Spec.Groups, csr.Spec.Usages, request.Subject, request.DNSNames)
	want := strings.ReplaceAll("addon-C-demo- system:open-cluster-management:C:klusterlet"+
		"[system:open-cluster-management:C system:open-cluster-management:managed-clusters system:authenticated] "+
		"[digital signature key encipherment client auth] ", "C", f.cluster) + "CN=agent,O=agents [demo.addon.open-cluster-management.io]"
	if got != want {
		t.Errorf("request is\n%s, want\n%s", got, want)
	}

	// With a tenth of its life left, the first certificate is due as it arrives.
	first := f.awaitSecret(f.issue(csr, time.Now().Add(-9*time.Hour), time.Now().Add(time.Hour)))
	second := f.awaitSecret(f.issue(f.awaitRequest(), time.Now(), time.Now().Add(day)))
	if keys := slices.Sorted(maps.Keys(second.Data)); !slices.Equal(keys, []string{"cluster-name", "tls.crt", "tls.key"}) {
		t.Errorf("the secret has keys %v", keys)
	}
	if _, err := tls.X509KeyPair(second.Data["tls.crt"], second.Data["tls.key"]); err != nil || bytes.Equal(first.Data["tls.key"], second.Data["tls.key"]) {
		t.Errorf("the renewed certificate lacks a fresh key of its own: %v", err)
	}

	f.must(f.Delete(t.Context(), second))
	third := f.awaitSecret(f.issue(f.awaitRequest(), time.Now(), time.Now().Add(day)))
	if n := len(f.requests()); n != 3 {
		t.Errorf("%d requests for three certificates", n)
	}
	f.must(f.Delete(t.Context(), addon))
	f.awaitGone(third)
}

// indexless serves the requester's one indexed query from the API server, so that a test can take it a step at a time.
type indexless struct{ fixture }

func (c indexless) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*certificatesv1.CertificateSigningRequestList).Items = c.requests()
	return nil
}

func TestRequestsStall(t *testing.T) {
	f := newFixture(t, day)
	r := &requester{hub: indexless{f}, live: f, keeper: certFiles(t.TempDir())}
	h := &holding{credential: credential{cluster: f.cluster, addon: "demo", signer: "example.com/agent", user: "agent"}}
	step := func(when string, want int) {
		t.Helper()
		_, err := r.advance(t.Context(), h)
		f.must(err)
		if got := len(f.requests()); got != want {
			t.Fatalf("%s: %d requests, want %d", when, got, want)
		}
	}
	step("at first", 1)
	step("while one is pending", 1)
	denied := f.awaitRequest()
	f.decide(denied, certificatesv1.CertificateDenied)
	step("after a denial", 1)
	f.must(f.Delete(t.Context(), denied))
	step("once that is deleted", 1)
	for n := 2; n <= 11; n++ {
		f.issue(f.awaitRequest(), time.Now().Add(-day), time.Now().Add(-time.Hour))
		step("with an expired certificate", min(n, 10))
	}
	f.must(f.Delete(t.Context(), &f.requests()[0]))
	step("with room for one more", 10)
	f.awaitRequest()
}

func TestCutClusterIsTaintedAndReturns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, brief)
	link := f.runKlusterlet(brief)
	addon := f.addAddon()
	awaitAddon := func(status metav1.ConditionStatus, label string) {
		t.Helper()
		f.await(addon, "Available="+string(status), func() bool {
			return meta.IsStatusConditionPresentAndEqual(addon.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionAvailable, status)
		})
		c := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: f.cluster}}
		f.await(c, "the label "+label, func() bool { return c.Labels["feature.open-cluster-management.io/addon-demo"] == label })
	}
	f.must(f.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: addon.Name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
	}))
	f.awaitCluster(metav1.ConditionTrue, "")
	awaitAddon(metav1.ConditionTrue, "available")

	link.Set(relay.Cut)
	if c := f.awaitCluster(metav1.ConditionUnknown, clusterv1.ManagedClusterTaintUnreachable); c.Spec.Taints[0].TimeAdded.IsZero() {
		t.Error("the taint has no timeAdded")
	}
	awaitAddon(metav1.ConditionUnknown, "unreachable")
	f.must(f.Create(t.Context(), &clusterv1alpha1.ClusterClaim{
		ObjectMeta: metav1.ObjectMeta{Name: f.cluster}, Spec: clusterv1alpha1.ClusterClaimSpec{Value: "eu"},
	}))

	link.Set(relay.Open)
	c := f.awaitCluster(metav1.ConditionTrue, "")
	f.await(c, "the claim", func() bool {
		return slices.Contains(c.Status.ClusterClaims, clusterv1.ManagedClusterClaim{Name: f.cluster, Value: "eu"})
	})
	awaitAddon(metav1.ConditionTrue, "available")
}

func TestAReturningClusterSpeaksForItsAddons(t *testing.T) {
	f := newFixture(t, day)
	f.must(Join(t.Context(), server.Config, f.cluster, nil))
	addon, c := f.addAddon(), &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: f.cluster}}
	f.edit(addon, true, func() { meta.SetStatusCondition(&addon.Status.Conditions, addonAvailable) })
	f.edit(c, true, func() { setJoined(&c.Status, clusterSilent) })

	apitest.Eventually(t, func() error {
		_, err := registrar{f, f, paceFor(day)}.reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c)})
		return err
	})
	f.must(f.Get(t.Context(), client.ObjectKeyFromObject(addon), addon))
	if !meta.IsStatusConditionTrue(addon.Status.Conditions, addonAvailable.Type) {
		t.Errorf("the hub overruled a klusterlet that renews its Lease: %+v", addon.Status.Conditions)
	}
}

func TestWorkIsAppliedPrunedAndDeletedWithItsCluster(t *testing.T) {
	f := newFixture(t, day)
	f.runKlusterlet(day)
	addon := f.addAddon()
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: f.cluster}}
	work.Spec.Workload.Manifests = manifests(f.configMap("kept", "1"), f.configMap("orphan", "1"), f.configMap("dropped", "1"))
	work.Spec.DeleteOption = &workv1.DeleteOption{
		PropagationPolicy: workv1.DeletePropagationPolicyTypeSelectivelyOrphan,
		SelectivelyOrphan: &workv1.SelectivelyOrphan{OrphaningRules: []workv1.OrphaningRule{{Resource: "configmaps", Namespace: f.cluster, Name: "orphan"}}},
	}
	awaitApplied := func(status metav1.ConditionStatus, message string) {
		t.Helper()
		f.await(work, "Applied="+string(status), func() bool {
			c := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied)
			return c != nil && c.Status == status && c.ObservedGeneration == work.Generation && strings.Contains(c.Message, message)
		})
	}
	configMap := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: name}}
	}

	// Nothing aggregates roles on this server, so "admin" is empty and the agent may not write a ConfigMap.
	f.must(f.Create(t.Context(), work))
	awaitApplied(metav1.ConditionFalse, "forbidden")
	here := metav1.ObjectMeta{Namespace: f.cluster, Name: "configmaps"}
	f.must(create(t.Context(), f,
		&rbacv1.Role{ObjectMeta: here, Rules: []rbacv1.PolicyRule{allow("", "configmaps", "*")}},
		&rbacv1.RoleBinding{ObjectMeta: here, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: here.Name}, Subjects: []rbacv1.Subject{user(WorkAgentUser)}}))
	awaitApplied(metav1.ConditionTrue, "")
	f.await(configMap("dropped"), "it to exist", func() bool { return true })

	f.edit(work, false, func() { work.Spec.Workload.Manifests = manifests(f.configMap("kept", "2"), f.configMap("orphan", "2")) })
	awaitApplied(metav1.ConditionTrue, "")
	f.awaitGone(configMap("dropped"))
	kept, orphan := configMap("kept"), configMap("orphan")
	f.await(kept, "the edit", func() bool { return kept.Data["ca.crt"] == "2" })

	cluster := f.awaitCluster(metav1.ConditionTrue, "")
	f.must(f.Delete(t.Context(), cluster))
	for _, o := range []client.Object{cluster, addon, work, kept} {
		f.awaitGone(o)
	}
	f.await(orphan, "no owner", func() bool { return len(orphan.OwnerReferences) == 0 })
}
