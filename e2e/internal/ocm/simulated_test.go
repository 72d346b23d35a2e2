package ocm

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/internal/apitest"
)

func TestSimulatedClusterKeepsItsFilesUnlessCut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := newFixture(t, brief)
	f.must(JoinSimulated(t.Context(), server.Config, f.cluster, nil))
	var cut atomic.Bool
	f.run(func(ctx context.Context) error {
		return RunSimulated(ctx, SimulatedOptions{
			Names: []string{f.cluster}, Hub: server.Config, Dir: dir, CertLifetime: brief, APICut: func(string) bool { return cut.Load() },
		})
	})
	path := func(name string) string { return filepath.Join(dir, "certs", f.cluster, name) }
	awaitFile := func(name, want string) {
		t.Helper()
		apitest.Eventually(t, func() error {
			if got, err := os.ReadFile(path(name)); string(got) != want {
				return fmt.Errorf("%s has %q (%w), want %q", name, got, err, want)
			}
			return nil
		})
	}

	addon := f.addAddon()
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster, Name: "addon-demo-deploy-0"}}
	work.Spec.Workload.Manifests = manifests(f.configMap("other", "no"), f.configMap(hubCAConfigMap, "first"))
	f.must(f.Create(t.Context(), work))
	awaitFile("ca.crt", "first")

	csr := f.awaitRequest()
	if user, _ := KlusterletIdentity(f.cluster); csr.Spec.Username != user {
		t.Errorf("the request is from %s, want %s", csr.Spec.Username, user)
	}
	// No event follows this certificate, so only the clock can bring on its renewal.
	awaitFile("tls.crt", string(f.issue(csr, time.Now(), time.Now().Add(4*time.Second))))
	awaitFile("tls.crt", string(f.issue(f.awaitRequest(), time.Now(), time.Now().Add(day))))
	_, err := tls.LoadX509KeyPair(path("tls.crt"), path("tls.key"))
	f.must(err)

	cut.Store(true)
	f.edit(work, false, func() { work.Spec.Workload.Manifests = manifests(f.configMap(hubCAConfigMap, "second")) })
	f.awaitCluster(metav1.ConditionUnknown, clusterv1.ManagedClusterTaintUnreachable)
	awaitFile("ca.crt", "first")
	cut.Store(false)
	f.awaitCluster(metav1.ConditionTrue, "")
	awaitFile("ca.crt", "second")

	// Ageing the approval spares the wait for the cleaner, unless that has come already.
	csr.Status.Conditions[0].LastUpdateTime = metav1.NewTime(time.Now().Add(-time.Hour))
	f.must(client.IgnoreNotFound(f.SubResource("approval").Update(t.Context(), csr)))
	f.awaitGone(csr)
	f.must(f.Delete(t.Context(), addon))
	awaitFile("tls.crt", "")
}
