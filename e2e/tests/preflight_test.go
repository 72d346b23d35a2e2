//go:build e2e

package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

func wantCheck(t *testing.T, got labtest.Result, code int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, text) {
			t.Errorf("%s: want exit status %d and %q, got %d:\n%s%s", got.Command, code, text, got.Code, got.Stdout, got.Stderr)
		}
	}
}

func TestPreflightPassesARunningHub(t *testing.T) {
	got := calm.Join(t).Towline(t, "check")
	// Other tests' apps come and go with their Placements, so only the installation is judged.
	wantCheck(t, got, min(got.Code, 1), "Checked: apis, hub, rbac, address, certificates, placements, cluster-secrets, default-project")
	for _, text := range []string{"[apis]", "[hub]", "[rbac]", "[address]", "[certificates]", "towline-system/lab:"} {
		if strings.Contains(got.Stdout, text) {
			t.Errorf("%s is in:\n%s", text, got.Stdout)
		}
	}
}

func TestPreflightOfAFileSetsTheExitCode(t *testing.T) {
	l, file := calm.Join(t), filepath.Join(t.TempDir(), "placement.yaml")
	check := func(spec string, flags ...string) labtest.Result {
		must(t, os.WriteFile(file, []byte("apiVersion: cluster.open-cluster-management.io/v1beta1\nkind: Placement\nmetadata: {name: prod}\nspec: "+spec), 0o600))
		return l.Towline(t, append([]string{"check", "--kubeconfig", file + ".missing", "-f", file}, flags...)...)
	}
	wantCheck(t, check("{}"), 0, file+":4: warning: Placement prod: spec.tolerations: ", "0 errors, 1 warning")
	wantCheck(t, check("{}", "--strict", "-o", "json"), 1, `"rule": "tolerations"`, `"line": 4`)
	wantCheck(t, check("{clusterSet: stores}"), 1, "spec.clusterSet: unknown field")
	wantCheck(t, check("{}", file+".missing"), 2, "no such file")
}

const imageUpdaters = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: imageupdaters.argocd-image-updater.argoproj.io}
spec:
  group: argocd-image-updater.argoproj.io
  scope: Namespaced
  names: {plural: imageupdaters, kind: ImageUpdater}
  versions:
  - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestPreflightOfAnUpgradeAsksEveryCluster(t *testing.T) {
	l := calm.Join(t)
	wantCheck(t, l.Towline(t, "check", "--gitops-upgrade", "1.22"), 2, "knows those of 1.21")
	wantCheck(t, l.Towline(t, "check", "--gitops-upgrade", "1.21"), 2,
		"spoke-1, spoke-2: unknown: only namespace argocd was scanned", "Checked: hub, spoke-1, spoke-2")

	spoke := l.Spokes[1]
	spoke.ApplyYAML(t, imageUpdaters).Must(t)
	const updater = `{apiVersion: argocd-image-updater.argoproj.io/v1alpha1, kind: ImageUpdater, metadata: {name: images, namespace: argocd}, spec: {namespace: argocd}}`
	labtest.Eventually(t, func() error { // until the kind is served
		return mentions(spoke.ApplyYAML(t, "---\n"+updater, "--validate=false").Stdout, "/images")
	})
	t.Cleanup(func() { spoke.Kubectl(t, "delete", "imageupdater", "images", "-n", "argocd").Must(t) })
	wantCheck(t, l.Towline(t, "check", "--gitops-upgrade", "1.21"), 1, "\nspoke-2: error: ImageUpdater argocd/images: spec.namespace: ")
}
