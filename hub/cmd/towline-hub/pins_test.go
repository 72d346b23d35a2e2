package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/pin"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/render"
	"towline.io/towline/internal/toolcache"
)

func TestArgoCDMayComeAfterTowline(t *testing.T) {
	admin := hubtest.Client(t, server.Config)
	namespace := hubtest.Namespace(t, admin)
	argoCD := namespace + "-argocd"
	release := []string{"towline", chart, "--namespace=" + namespace, "--skip-crds", "--set=argoCD.namespace=" + argoCD}
	hubtest.Must(t, helm(t, append([]string{"install"}, release...)...))
	t.Cleanup(func() { hubtest.Must(t, helm(t, "uninstall", "towline", "--namespace="+namespace)) })

	var deployment appsv1.Deployment
	hubtest.Must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "towline-hub"}, &deployment))
	var o options
	hubtest.Must(t, newCommand(&o).ParseFlags(deployment.Spec.Template.Spec.Containers[0].Args))
	cfg := rest.CopyConfig(server.Config)
	cfg.Impersonate.UserName = "system:serviceaccount:" + namespace + ":towline-hub"
	mgr := hubtest.Manager(t, cfg, namespace)
	projects, err := project.Setup(mgr, argoCD)
	hubtest.Must(t, err)
	secrets, err := pin.SetupSecrets(mgr, argoCD)
	hubtest.Must(t, err)
	pins, err := setupPins(mgr, o, projects, secrets)
	hubtest.Must(t, err)
	hubtest.Start(t, mgr)

	charts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "entries: {orders: [{version: 1.2.3}]}")
	}))
	defer charts.Close()
	resolvesTo := func(text string) {
		t.Helper()
		apitest.Eventually(t, func() error {
			resolve, done := pins.Begin(&v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: argoCD, Name: "orders"}})
			defer done()
			found := resolve(render.Source{Project: "default", RepoURL: charts.URL, Chart: "orders", Revision: "1.*"})
			if !strings.Contains(fmt.Sprint(found), text) {
				return fmt.Errorf("got %v, want %q", found, text)
			}
			return nil
		})
	}
	resolvesTo("may not read appprojects.argoproj.io in namespace " + argoCD)

	crds, err := toolcache.CRDs("argocd")
	hubtest.Must(t, err)
	_, err = envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{
		Paths: []string{crds + "/appproject-crd.yaml"}, MaxTime: server.Env.CRDInstallOptions.MaxTime, ErrorIfPathMissing: true,
	})
	hubtest.Must(t, err)
	hubtest.Must(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: argoCD}}))
	hubtest.Must(t, hubtest.Client(t, server.Config).Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": map[string]any{"namespace": argoCD, "name": "default"},
		"spec": map[string]any{"sourceRepos": []any{"*"}},
	}}))
	hubtest.Must(t, helm(t, append([]string{"upgrade"}, release...)...))
	resolvesTo("1.2.3")
}

func TestPinningOff(t *testing.T) {
	if pins, err := setupPins(hubtest.Manager(t, server.Config, "default"), options{}, nil, nil); pins != nil || err != nil {
		t.Errorf("got %v, %v; want neither", pins, err)
	}
}
