package pin

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/render"
)

var apiServer apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &apiServer, "argocd") }

// TestSettingsTakeEffectAtOnce makes a pass only when woken, and never lives to see a poll.
func TestSettingsTakeEffectAtOnce(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit := repo.commit()
	server, ca := serveTLS(t, withPassword("ci", repo.handler()))
	source := render.Source{Project: "shop", RepoURL: server.URL + "/orders", Revision: "main"}
	admin := hubtest.Client(t, apiServer.Config)
	namespace := hubtest.Namespace(t, admin)
	mgr := hubtest.Manager(t, apiServer.Config, namespace)
	projects, err := project.Setup(mgr, namespace)
	hubtest.Must(t, err)
	secrets, err := SetupSecrets(mgr, namespace)
	hubtest.Must(t, err)
	pins, err := Setup(mgr, Options{ArgoCDNamespace: namespace, Projects: projects, Secrets: secrets, Interval: time.Hour})
	hubtest.Must(t, err)

	var mu sync.Mutex
	seen := pass(pins, newApp("orders"), source)
	if seen != (rollout.Resolution{Pending: true}) {
		t.Fatalf("before the settings are read: %+v", seen)
	}
	pins.Subscribe(func(types.NamespacedName) {
		mu.Lock()
		defer mu.Unlock()
		seen = pass(pins, newApp("orders"), source)
	})
	comesTo := func(pin string, layer v1alpha1.Layer, why string) {
		t.Helper()
		apitest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if seen.Pending || seen.Pin != pin || seen.Layer != layer || !strings.Contains(fmt.Sprint(seen.Err), why) {
				return fmt.Errorf("got %+v, want %q, %q, %q", seen, pin, layer, why)
			}
			return nil
		})
	}
	create := func(object kube.Object) {
		object.SetNamespace(namespace)
		hubtest.Must(t, admin.Create(t.Context(), object))
	}
	project := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": map[string]any{"name": "shop"},
		"spec": map[string]any{"sourceNamespaces": []any{"shop"}},
	}}
	setRepos := func(pattern string) {
		hubtest.Must(t, admin.Patch(t.Context(), project, kube.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"sourceRepos": [%q]}}`, pattern))))
	}

	hubtest.Start(t, mgr)
	comesTo("", v1alpha1.LayerProject, `no AppProject "shop"`)
	create(project)
	comesTo("", v1alpha1.LayerProject, "not among the sourceRepos")
	setRepos(server.URL + "/*")
	comesTo("", v1alpha1.LayerRepository, certificatesName)
	create(argoSecret("theirs", "repository", "url="+source.RepoURL, "project=bank", "username=ci", "password="+password))
	create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: certificatesName}, Data: ca.certificates})
	comesTo("", v1alpha1.LayerRepository, "401")
	shared := argoSecret("shared", "repo-creds", "url="+server.URL, "username=ci", "password="+password)
	create(shared)
	comesTo(commit, "", "<nil>")
	hubtest.Must(t, admin.Delete(t.Context(), shared))
	comesTo(commit, v1alpha1.LayerRepository, "401")
	setRepos(server.URL + "/other")
	comesTo("", v1alpha1.LayerProject, "not among the sourceRepos")
	create(argoSecret("ours", "repository", "url="+source.RepoURL, "project=shop", "username=ci", "password="+password))
	comesTo(commit, "", "<nil>")
	if got := pass(pins, &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "bank"}}, source); got.Pin != "" || got.Layer != v1alpha1.LayerProject {
		t.Errorf("an app of another namespace got %+v", got)
	}
	hubtest.Must(t, admin.Delete(t.Context(), project))
	comesTo("", v1alpha1.LayerProject, `no AppProject "shop"`)
}
