package main

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"towline.io/towline/hub/internal/address"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/apitest"
)

// installed is a release of the chart, and the address that a hub finds with its arguments and its rights.
type installed struct {
	*address.Address
	t       *testing.T
	admin   client.Client
	meta    metav1.ObjectMeta
	changes chan string
}

func install(t *testing.T) *installed {
	t.Helper()
	i := &installed{t: t, admin: hubtest.Client(t, server.Config), changes: make(chan string, 16)}
	namespace := hubtest.Namespace(t, i.admin)
	i.meta = metav1.ObjectMeta{Namespace: namespace, Name: "towline-hub"}
	hubtest.Must(t, helm(t, "install", "towline", chart, "--namespace="+namespace, "--skip-crds"))
	t.Cleanup(func() { hubtest.Must(t, helm(t, "uninstall", "towline", "--namespace="+namespace)) })

	deployment := &appsv1.Deployment{ObjectMeta: i.meta}
	hubtest.Must(t, i.admin.Get(t.Context(), client.ObjectKeyFromObject(deployment), deployment))
	pod := deployment.Spec.Template.Spec
	var o options
	hubtest.Must(t, newCommand(&o).ParseFlags(append(pod.Containers[0].Args, "--namespace="+namespace)))
	hubtest.Must(t, o.validate())

	cfg := rest.CopyConfig(server.Config)
	cfg.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + pod.ServiceAccountName
	hubtest.Must(t, preflight(cfg, requirements(o)))
	mgr := hubtest.Manager(t, cfg, namespace)
	var err error
	i.Address, err = findAddress(mgr, o)
	hubtest.Must(t, err)
	i.OnChange(func() { i.changes <- i.Get() })
	hubtest.Start(t, mgr)
	return i
}

func (i *installed) setStatus(object client.Object, status string) {
	i.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	hubtest.Must(i.t, err)
	hubtest.Must(i.t, i.admin.Status().Patch(i.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

func (i *installed) waitsBecause(why string) {
	i.t.Helper()
	apitest.Eventually(i.t, func() error { return says(i.Ready(nil), why) })
}

// changesTo also fails if the address has had another value since the last call.
func (i *installed) changesTo(want string) {
	i.t.Helper()
	apitest.Eventually(i.t, func() error {
		if len(i.changes) == 0 {
			return fmt.Errorf("the address is still %q, want %q", i.Get(), want)
		}
		return nil
	})
	if got := <-i.changes; got != want {
		i.t.Fatalf("the address changed to %q, want %q", got, want)
	}
	hubtest.Must(i.t, i.Ready(nil))
}

func TestHubFindsItsLoadBalancer(t *testing.T) {
	hub := install(t)
	service := &corev1.Service{ObjectMeta: hub.meta}
	hub.waitsBecause("has no load balancer yet")
	hub.setStatus(service, `{loadBalancer: {ingress: [{ip: "2001:db8::1"}]}}`)
	hub.changesTo("[2001:db8::1]:443")
	hub.setStatus(service, `{loadBalancer: {ingress: [{ip: "2001:db8::1"}, {ip: 192.0.2.2}, {ip: 192.0.2.1}]}}`)
	hub.changesTo("192.0.2.1:443")

	hub.setStatus(service, `{loadBalancer: {ingress: [{ip: 192.0.2.1}, {ip: 192.0.2.2}]}}`)
	hub.setStatus(service, `{loadBalancer: {ingress: []}}`)
	hub.setStatus(service, `{loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: lb.example}]}}`)
	hub.changesTo("lb.example:443")
}

// serveRoutes stands in for OpenShift's Route API, with no schema and no router.
func serveRoutes(t *testing.T) {
	t.Helper()
	crd := &apiextensionsv1.CustomResourceDefinition{}
	hubtest.Must(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: routes.route.openshift.io}
spec:
  group: route.openshift.io
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`), crd))
	routes := envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, MaxTime: server.Env.CRDInstallOptions.MaxTime}
	_, err := envtest.InstallCRDs(server.Config, routes)
	hubtest.Must(t, err)
	t.Cleanup(func() {
		hubtest.Must(t, envtest.UninstallCRDs(server.Config, routes))
		apitest.Eventually(t, func() error {
			return says(preflight(server.Config, requirements(options{advertiseRoute: "any"})), "not OpenShift")
		})
	})
}

func TestHubFindsItsRoute(t *testing.T) {
	serveRoutes(t)
	hub := install(t)
	route := &unstructured.Unstructured{}
	route.SetAPIVersion("route.openshift.io/v1")
	route.SetKind("Route")
	route.SetNamespace(hub.meta.Namespace)
	route.SetName(hub.meta.Name)
	setSpec := func(spec string) {
		hubtest.Must(t, hub.admin.Patch(t.Context(), route, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`))))
	}
	const admitted = `conditions: [{type: Admitted, status: "True"}]`

	hub.waitsBecause("has not been admitted")
	hub.setStatus(route, `{ingress: [{host: taken.example, conditions: [{type: Admitted, status: "False", reason: HostAlreadyClaimed}]}]}`)
	hub.waitsBecause("was refused by a router (HostAlreadyClaimed)")
	setSpec(`{"tls": {"termination": "edge"}}`)
	hub.setStatus(route, `{ingress: [{host: b.example, `+admitted+`}, {host: a.example, `+admitted+`}]}`)
	hub.waitsBecause("set its spec.tls.termination to passthrough")
	setSpec(`{"tls": {"termination": "passthrough"}}`)
	hub.changesTo("a.example:443")
	setSpec(`{"host": "b.example"}`)
	hub.changesTo("b.example:443")

	hubtest.Must(t, hub.admin.Delete(t.Context(), route))
	route.SetResourceVersion("")
	hubtest.Must(t, hub.admin.Create(t.Context(), route))
	hub.setStatus(route, `{ingress: [{host: c.example, `+admitted+`}]}`)
	hub.changesTo("c.example:443")
}
