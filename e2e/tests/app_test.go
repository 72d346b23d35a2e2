//go:build e2e

package tests

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

const (
	teamNamespace   = "demo"
	argoCDNamespace = "argocd"
	agentNamespace  = "open-cluster-management-agent-addon"
	hubNamespace    = "towline-system"
)

// app is one test's FleetApplication. Its name is also that of its Placement, of the cluster label which that selects,
// of its Git branch and folder and of its destination namespace, so that tests never meet. The folder has the versions
// v1 and v2 of one Deployment.
type app struct {
	t    *testing.T
	lab  *labtest.Lab
	name string
	// hub is the FleetApplication as last read by a check, and nil if there was none.
	hub *v1alpha1.FleetApplication
}

// ship returns an app that is healthy at v1 on the clusters.
func ship(t *testing.T, l *labtest.Lab, clusters ...string) *app {
	t.Helper()
	a := newApp(t, l, clusters...)
	a.create()
	a.await(healthy(len(clusters)))
	return a
}

// newApp prepares all but the FleetApplication. What is left of the app is removed when the test ends.
func newApp(t *testing.T, l *labtest.Lab, clusters ...string) *app {
	t.Helper()
	test := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(t.Name(), "Test"), "/", "-"))
	a := &app{t: t, lab: l, name: fmt.Sprintf("%.40s-%.4s", test, strings.ToLower(rand.Text()))}
	t.Cleanup(a.clean)
	l.Git(t, "branch", a.name, "main")
	a.commit(map[string]string{"v1/web.yaml": deployment("v1"), "v2/web.yaml": deployment("v2")})
	for _, spoke := range l.Spokes { // CreateNamespace would double the cost of the first sync
		must(t, spoke.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.name}}))
	}
	a.join(clusters...)
	must(t, l.Hub.Create(t.Context(), a.placement()))
	return a
}

const unrenderable = "kind: Deployment\napiVersion: apps/v1\nmetadata: {name: [\n"

func deployment(version string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:` + version + `"}]}
`
}

func (a *app) placement() *clusterv1beta1.Placement {
	return &clusterv1beta1.Placement{
		ObjectMeta: a.meta(),
		Spec: clusterv1beta1.PlacementSpec{Predicates: []clusterv1beta1.ClusterPredicate{{
			RequiredClusterSelector: clusterv1beta1.ClusterSelector{
				LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{a.name: "in"}},
			},
		}}},
	}
}

func (a *app) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: teamNamespace, Name: a.name}
}

// id is how FleetClusters and the stream name the app.
func (a *app) id() string { return teamNamespace + "/" + a.name }

// expand fills in $APP and $REPO.
func (a *app) expand(text string) string {
	return strings.NewReplacer("$APP", a.name, "$REPO", a.lab.RepoURL).Replace(text)
}

// create makes the FleetApplication, with any YAML merged into its spec.
func (a *app) create(specs ...string) {
	a.t.Helper()
	must(a.t, a.lab.Hub.Create(a.t.Context(), a.object(`
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: $APP, namespace: demo}
spec:
  placementRef: {name: $APP}
  removal: {grace: 1s}
  template:
    spec:
      project: demo
      source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v1}
      destination: {namespace: $APP}
      syncPolicy: {automated: {prune: true, selfHeal: true}}
`, underSpec(specs)...)))
}

// object makes one from YAML, with more YAML merged into it.
func (a *app) object(text string, edits ...string) *unstructured.Unstructured {
	a.t.Helper()
	merged := a.json(text)
	for _, edit := range edits {
		var err error
		merged, err = jsonpatch.MergePatch(merged, a.json(edit))
		must(a.t, err)
	}
	object := &unstructured.Unstructured{}
	must(a.t, object.UnmarshalJSON(merged))
	return object
}

func underSpec(specs []string) (edits []string) {
	for _, spec := range specs {
		edits = append(edits, "spec: "+spec)
	}
	return edits
}

// json expands and converts YAML.
func (a *app) json(text string) []byte {
	a.t.Helper()
	converted, err := yaml.YAMLToJSON([]byte(a.expand(text)))
	must(a.t, err)
	return converted
}

// edit merges YAML into the FleetApplication's spec.
func (a *app) edit(spec string) {
	a.t.Helper()
	a.patch(a.lab.Hub, &v1alpha1.FleetApplication{ObjectMeta: a.meta()}, "spec: "+spec)
}

// usePath points the app at another path in its Git folder.
func (a *app) usePath(path string) {
	a.t.Helper()
	a.edit(fmt.Sprintf("{template: {spec: {source: {path: %q}}}}", "$APP/"+path))
}

var noFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))

// patch merges YAML into any object.
func (a *app) patch(c *labtest.Cluster, object client.Object, text string) {
	a.t.Helper()
	must(a.t, c.Patch(a.t.Context(), object, client.RawPatch(types.MergePatchType, a.json(text))))
}

// commit writes files to the app's Git folder, and returns the commit.
func (a *app) commit(files map[string]string) string {
	a.t.Helper()
	inFolder := map[string]string{}
	for path, content := range files {
		inFolder[a.name+"/"+path] = content
	}
	return a.lab.Commit(a.t, a.name, inFolder)
}

// join and leave relabel clusters, so that the Placement selects them or stops.
func (a *app) join(clusters ...string)  { a.t.Helper(); a.label("{$APP: in}", clusters...) }
func (a *app) leave(clusters ...string) { a.t.Helper(); a.label("{$APP: null}", clusters...) }

func (a *app) label(labels string, clusters ...string) {
	a.t.Helper()
	for _, name := range clusters {
		a.patch(a.lab.Hub, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}, "metadata: {labels: "+labels+"}")
	}
}

// towline runs a command of the CLI on the app.
func (a *app) towline(command string, flags ...string) labtest.Result {
	a.t.Helper()
	return a.lab.Towline(a.t, append([]string{command, a.name, "--namespace=" + teamNamespace}, flags...)...)
}

// application returns an empty object that names the app's Application on a spoke.
func (a *app) application() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("argoproj.io/v1alpha1")
	object.SetKind("Application")
	object.SetNamespace(argoCDNamespace)
	object.SetName(a.name)
	return object
}

// clean keeps the lab's load from growing with the number of tests.
func (a *app) clean() {
	ctx := context.Background() // the test's own has ended
	object := &v1alpha1.FleetApplication{}
	err := a.lab.Hub.Get(ctx, client.ObjectKey{Namespace: teamNamespace, Name: a.name}, object)
	switch {
	case err != nil:
	case a.t.Failed():
		status, _ := yaml.Marshal(object.Status)
		a.t.Logf("the status of %s in %s:\n%s", a.id(), a.lab.Dir, status)
		a.towline("delete", "--yes", "--approve-removal", "--timeout=1m") // its failure would add nothing
	default:
		a.towline("delete", "--yes", "--approve-removal").Must(a.t)
	}
	must(a.t, client.IgnoreNotFound(err))
	must(a.t, client.IgnoreNotFound(a.lab.Hub.Delete(ctx, a.placement())))
}
