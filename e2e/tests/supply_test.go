//go:build e2e

package tests

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// appProject returns an empty object that names the project which confine makes.
func (a *app) appProject() *unstructured.Unstructured {
	object := a.application()
	object.SetKind("AppProject")
	return object
}

// projectSays looks in the JSON of the spec of the app's project on a spoke.
func projectSays(spoke *labtest.Cluster, fragments ...string) check {
	return func(a *app) error {
		object := a.appProject()
		if err := a.read(spoke, object); err != nil {
			return err
		}
		spec, err := json.Marshal(object.Object["spec"])
		if err != nil {
			return err
		}
		return mentions(string(spec), fragments...)
	}
}

func noProject(spoke *labtest.Cluster) check {
	return func(a *app) error { return a.lacks(spoke, "AppProject", a.appProject()) }
}

// holdsPasswords compares those of a spoke's Secrets for the app's project.
func holdsPasswords(spoke *labtest.Cluster, want ...string) check {
	return func(a *app) error {
		var secrets corev1.SecretList
		if err := spoke.List(a.t.Context(), &secrets, client.InNamespace(argoCDNamespace)); err != nil {
			return err
		}
		var got []string
		for _, secret := range secrets.Items {
			if string(secret.Data["project"]) == a.name {
				got = append(got, string(secret.Data["password"]))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has the passwords %q, want %q", spoke.Name, got, want)
		}
		return nil
	}
}

func TestProjectTravelsFollowsAndIsTakenBack(t *testing.T) {
	l := calm.Join(t)
	spoke, other := l.Spokes[0], l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, `{description: first, destinations: [{name: `+spoke.Name+`, namespace: $APP}], roles: [{name: ci, jwtTokens: [{iat: 1}]}]}`)
	a.create("{template: {spec: {project: $APP}}}")
	a.await(healthy(1), projectSays(spoke, "first", `"roles":[{"name":"ci"}]`), noProject(other))

	a.editProject("{description: second, namespaceResourceWhitelist: []}")
	edited := projectSays(spoke, "second", `"namespaceResourceWhitelist":[]`)
	a.await(edited)
	a.editProject("{description: third, namespaceResourceWhitelist: null}")
	a.await(projectSays(spoke, "third"))
	a.patch(spoke, a.appProject(), "spec: {description: local}")
	a.await(projectSays(spoke, "third"))

	must(t, l.Hub.Delete(t.Context(), a.appProject()))
	a.hold(projectSays(spoke, "third"), runs(spoke, "v1"))

	a.towline("delete", "--yes", "--approve-removal").Must(t)
	a.await(noWorkload(spoke), noProject(spoke))
}

func TestSpokesOwnProjectIsUsedOnlyIfTheHubAllows(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, "{}")
	spoke.ApplyYAML(t, a.expand(`
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: $APP, namespace: argocd}
spec: {description: mine, sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}
`)).Must(t)
	a.create("{template: {spec: {project: $APP}}}")
	a.await(failed(spoke.Name, v1alpha1.LayerConflict, "its own AppProject"), noApplication(spoke))

	a.patch(l.Hub, a.appProject(), `metadata: {annotations: {`+v1alpha1.AnnotationAllowLocalProject+`: "true"}}`)
	a.await(healthy(1), projectSays(spoke, "mine"))
}

func TestPasswordTravelsAndRotates(t *testing.T) {
	l := calm.Join(t)
	spoke, other := l.Spokes[1], l.Spokes[0]
	text, err := os.ReadFile(filepath.Join(l.Dir, "private.url"))
	must(t, err)
	url := strings.TrimSpace(string(text))
	first, second := rand.Text(), rand.Text()
	accept := func(passwords ...string) {
		next := filepath.Join(l.Dir, "state", "passwords") // renamed, so that no request finds it empty
		must(t, os.WriteFile(next, []byte(strings.Join(passwords, "\n")), 0o600))
		must(t, os.Rename(next, filepath.Join(l.Dir, "private.passwords")))
	}
	accept(first)

	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, `{sourceRepos: ["`+url+`"]}`)
	secret := &corev1.Secret{StringData: map[string]string{"url": strings.TrimSuffix(url, "repo.git"), "project": a.name, "username": "ci", "password": first}}
	secret.Namespace, secret.Name = argoCDNamespace, a.name
	secret.Labels = map[string]string{"argocd.argoproj.io/secret-type": "repo-creds"}
	must(t, l.Hub.Create(t.Context(), secret))
	a.create(`{template: {spec: {project: $APP, source: {repoURL: "` + url + `"}}}}`)
	a.await(failed(spoke.Name, v1alpha1.LayerRepository), projectSays(spoke), holdsPasswords(spoke))

	a.patch(l.Hub, secret, `metadata: {labels: {`+v1alpha1.LabelTravel+`: "true"}}`)
	a.await(holdsPasswords(spoke, first), holdsPasswords(other))
	a.commit(map[string]string{"v1/web.yaml": deployment("v2")})
	a.await(healthy(1), runs(spoke, "v2"))

	accept(first, second)
	a.patch(l.Hub, secret, "stringData: {password: "+second+"}")
	a.await(holdsPasswords(spoke, second))
	accept(second)
	a.commit(map[string]string{"v1/web.yaml": deployment("v3")})
	a.await(healthy(1), runs(spoke, "v3"))

	for place, text := range everythingShown(t, l, spoke) {
		for _, password := range []string{first, second} {
			if strings.Contains(text, password) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(password))) {
				t.Errorf("a password is in %s", place)
			}
		}
	}

	a.towline("delete", "--yes", "--approve-removal").Must(t)
	a.await(noWorkload(spoke), holdsPasswords(spoke), noProject(spoke))
}

// everythingShown returns the lab's logs, and the objects in which a password could turn up, by where they are.
func everythingShown(t *testing.T, l *labtest.Lab, spoke *labtest.Cluster) map[string]string {
	t.Helper()
	shown := map[string]string{
		"the hub's objects":   l.Hub.Kubectl(t, "get", "fleetapplications,fleetclusters,fleetrollouts,manifestworks,events", "--all-namespaces", "--output=json").Must(t),
		"the spoke's objects": spoke.Kubectl(t, "get", "applications,appprojects,configmaps,events", "--all-namespaces", "--output=json").Must(t),
	}
	logs, err := os.ReadDir(filepath.Join(l.Dir, "logs"))
	must(t, err)
	for _, log := range logs {
		shown[log.Name()] = l.Log(t, strings.TrimSuffix(log.Name(), ".log"))
	}
	must(t, mentions(shown["agent-"+spoke.Name+".log"], "wrote a supply"))
	return shown
}
