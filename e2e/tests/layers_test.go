//go:build e2e

package tests

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// confine gives the app an AppProject of its own name on the hub, for a team. By default it allows only the app's
// repository and namespace.
func (a *app) confine(team, spec string) {
	a.t.Helper()
	must(a.t, a.lab.Hub.Create(a.t.Context(), a.object(`
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: $APP, namespace: argocd}
spec: {sourceNamespaces: [`+team+`], sourceRepos: ["$REPO"], destinations: [{server: "*", namespace: $APP}]}
`, "spec: "+spec)))
}

// editProject merges YAML into the spec of the project that confine made.
func (a *app) editProject(spec string) {
	a.t.Helper()
	project := a.application()
	project.SetKind("AppProject")
	a.patch(a.lab.Hub, project, "spec: "+spec)
}

// settingsIn is a manifest that names its own namespace.
func settingsIn(namespace string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: $APP, namespace: '" + namespace + "'}}\n"
}

// deploy commits one manifest to a new path, and returns that path.
func (a *app) deploy(path, manifest string) string {
	a.t.Helper()
	a.commit(map[string]string{path + "/object.yaml": "---\n" + a.expand(manifest)})
	return "$APP/" + path
}

func noSettings(spoke *labtest.Cluster, namespace string) check {
	return func(a *app) error {
		return a.lacks(spoke, "ConfigMap", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.name}})
	}
}

func TestForbiddenRepository(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, "{sourceRepos: [https://git.invalid/shop]}")

	a.create("{template: {spec: {project: $APP}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerProject, "sourceRepos"), noApplication(spoke))

	// A commit needs no look-up on the hub, so here it is Argo CD that refuses.
	a.edit(`{template: {spec: {source: {targetRevision: "` + l.Git(t, "rev-parse", a.name) + `"}}}}`)
	a.await(failed(spoke.Name, v1alpha1.LayerProject, "not permitted in project"), noWorkload(spoke))

	a.editProject(`{sourceRepos: ["$REPO"]}`)
	a.await(healthy(1), runs(spoke, "v1"))
}

func TestForbiddenNamespace(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, "{}")
	a.deploy("stray", settingsIn("default"))
	a.create("{template: {spec: {project: $APP}}}")
	a.await(healthy(1))
	intact := a.intact(spoke)

	a.edit("{template: {spec: {source: {path: $APP/v2}, destination: {namespace: default}}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerProject, "destinations", `"default"`))
	a.expect(intact, hasPath(spoke, "v1"))

	a.edit("{template: {spec: {source: {path: $APP/stray}, destination: {namespace: $APP}}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerProject, "namespace default is not permitted"))
	a.expect(intact, noSettings(spoke, "default"))
}

func TestForbiddenClusterRole(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, "{}")
	path := a.deploy("role", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $APP}}")

	a.create("{template: {spec: {project: $APP, source: {path: " + path + "}}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerProject, "ClusterRole", "not permitted in project"))
	must(t, a.lacks(spoke, "ClusterRole", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.name}}))
}

// The lab's Argo CD may do anything, so this has it sync as a service account of the project.
func TestMissingPermission(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := newApp(t, l, spoke.Name)
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: "argocd-cm"}}
	a.patch(spoke, settings, `data: {application.sync.impersonation.enabled: "true"}`)
	defer a.patch(spoke, settings, `data: {application.sync.impersonation.enabled: null}`)
	a.confine(teamNamespace, `{destinationServiceAccounts: [{server: "*", namespace: $APP, defaultServiceAccount: deployer}]}`)

	a.create("{template: {spec: {project: $APP, syncPolicy: {retry: {limit: -1, backoff: {duration: 2s, factor: 1}}}}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerPermission, "forbidden"), noWorkload(spoke))

	spoke.Kubectl(t, strings.Fields(a.expand("create rolebinding deployer -n $APP --clusterrole=cluster-admin --serviceaccount=$APP:deployer"))...).Must(t)
	a.await(healthy(1), runs(spoke, "v1"))
}
