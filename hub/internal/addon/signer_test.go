package addon

import (
	"fmt"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

func (h *hub) awaitGone(csr *certificatesv1.CertificateSigningRequest) {
	h.Helper()
	apitest.Eventually(h.T, func() error {
		if err := h.client.Get(h.Context(), client.ObjectKeyFromObject(csr), csr); !apierrors.IsNotFound(err) {
			return fmt.Errorf("request %s is not gone: %v", csr.Name, err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func TestRenewalWaitsOutRevocationAndReplacesTheLastRequest(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	h.enrol(cluster)
	revoke := func(revoked bool) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"revoked": %t}}`, revoked))
		must(t, h.client.Patch(t.Context(), &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}}, patch))
	}
	first := h.ask(cluster, cluster)
	h.await(first, func() bool { return len(first.Status.Certificate) > 0 })

	revoke(true)
	// A request that is made before the hub's cache has the revocation may still pass.
	var renewal *certificatesv1.CertificateSigningRequest
	for renewal == nil || len(renewal.Status.Certificate) > 0 {
		renewal = h.ask(cluster, cluster)
		h.await(renewal, func() bool { return h.refusals(renewal, "revoked") > 0 || len(renewal.Status.Certificate) > 0 })
		if h.refusals(renewal, "revoked") == 0 && time.Since(first.CreationTimestamp.Time) > time.Minute {
			t.Fatal("a revoked cluster goes on renewing")
		}
	}
	revoke(false)
	h.await(renewal, func() bool { return len(renewal.Status.Certificate) > 0 })
	h.awaitGone(first)
}

func TestDeniedRequestIsDeletedInTime(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	csr := h.ask(cluster, cluster)
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateDenied, Status: corev1.ConditionTrue}}
	must(t, h.client.SubResource("approval").Update(t.Context(), csr))

	s, denied := &signer{client: h.client}, csr.Status.Conditions[0].LastUpdateTime.Time
	result, err := s.cleanUp(t.Context(), csr, denied.Add(time.Minute))
	must(t, err)
	must(t, h.client.Get(t.Context(), client.ObjectKeyFromObject(csr), csr))
	_, err = s.cleanUp(t.Context(), csr, denied.Add(time.Minute+result.RequeueAfter))
	must(t, err)
	h.awaitGone(csr)
}

func TestRegistrationFollowsTheCAThatSigns(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	h.enrol(cluster)
	addon, seen := addonOf(cluster), ""
	changes := func() {
		t.Helper()
		unit := func() string { return addon.Status.Registrations[0].CustomSigner.Subject.OrganizationUnits[0] }
		h.await(addon, func() bool { return len(addon.Status.Registrations) > 0 && unit() != seen })
		seen = unit()
	}
	changes()
	first, secret := seen, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: "towline-ca"}}
	h.await(secret, func() bool { return true })
	backup := secret.Data

	h.stop()
	must(t, h.client.Delete(t.Context(), secret))
	h.restart("example.com/agent:1")
	changes()

	// The client CA alone, which changes no manifest.
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: "towline-ca"}}
	h.await(secret, func() bool { return true })
	secret.Data["client-ca.crt"], secret.Data["client-ca.key"] = backup["client-ca.crt"], backup["client-ca.key"]
	must(t, h.client.Update(t.Context(), secret))
	if changes(); seen != first {
		t.Errorf("the unit is %s under the CA that had %s", seen, first)
	}
}
