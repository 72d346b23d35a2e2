package addon

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"
)

func TestCachedWorksShareOnlyTheManifestsThatAreEqual(t *testing.T) {
	share := shareManifests()
	cached := func(texts ...string) []workv1.Manifest {
		work := &workv1.ManifestWork{}
		for _, text := range texts {
			work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(text)}})
		}
		if _, err := share(work); err != nil {
			t.Fatal(err)
		}
		return work.Spec.Workload.Manifests
	}
	a, b := cached("common", "a"), cached("common", "b")
	if &a[0].Raw[0] != &b[0].Raw[0] {
		t.Error("an equal manifest is held twice")
	}
	if string(b[0].Raw) != "common" || string(a[1].Raw) != "a" || string(b[1].Raw) != "b" {
		t.Errorf("the manifests changed: %q, %q, %q", b[0].Raw, a[1].Raw, b[1].Raw)
	}
}
