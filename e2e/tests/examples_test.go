//go:build e2e

package tests

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
)

// The examples' folders go into Git and their other files to the hub, as their comments say.
func TestEveryExampleApplies(t *testing.T) {
	l := calm.Join(t)
	examples := os.DirFS("../../manifests/examples")
	// With the default grace, an ApplicationSet's Applications would outlive the test by minutes.
	const skip = "argocd.argoproj.io/skip-reconcile:"
	forLab := strings.NewReplacer("REPO_URL", l.RepoURL, skip, "towline.io/removal-grace: 1s\n        "+skip)
	forGit, forHub := map[string]string{}, map[string]string{}
	must(t, fs.WalkDir(examples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
			return err
		}
		text, err := fs.ReadFile(examples, name)
		if path.Dir(name) == "." {
			forHub[name] = forLab.Replace(string(text))
		} else {
			forGit[name] = string(text)
		}
		return err
	}))
	if len(forHub) == 0 {
		t.Fatal("found no example")
	}
	l.Commit(t, "main", forGit)
	l.Hub.Kubectl(t, "label", "managedcluster", l.Spokes[0].Name, "ring=canary").Must(t)

	for name, text := range forHub {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var applied unstructured.UnstructuredList
			must(t, applied.UnmarshalJSON([]byte(l.Hub.ApplyYAML(t, text, "--output=json").Must(t))))
			for _, object := range applied.Items {
				awaitServed(t, l, &object)
			}
			for _, object := range slices.Backward(applied.Items) {
				l.Hub.Kubectl(t, "delete", object.GetKind(), object.GetName(), "--namespace="+object.GetNamespace()).Must(t)
			}
		})
	}
}

// awaitServed waits until an app is ready. The enrollment selects none of the lab's clusters, so it only has to be read.
func awaitServed(t *testing.T, l *labtest.Lab, object *unstructured.Unstructured) {
	t.Helper()
	switch object.GetKind() {
	case "FleetApplication":
		l.Towline(t, "status", object.GetNamespace()+"/"+object.GetName(), "--timeout=3m").Must(t)
	case "ApplicationSet":
		awaitDecision(t, l, object.GetName())
		l.Hub.Kubectl(t, "annotate", "applicationset", object.GetName(), "--namespace="+argoCDNamespace, "argocd.argoproj.io/application-set-refresh=true").Must(t)
		for _, spoke := range l.Spokes {
			(&app{t: t, lab: l, name: object.GetName()}).await(reported(spoke.Name, "Synced", "Healthy"))
		}
	case "FleetEnrollment":
		labtest.Eventually(t, func() error {
			err := l.Hub.Get(t.Context(), client.ObjectKeyFromObject(object), object)
			if observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); err == nil && observed != object.GetGeneration() {
				return fmt.Errorf("the hub has not read the enrollment: %v", object.Object["status"])
			}
			return err
		})
	}
}
