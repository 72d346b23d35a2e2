package addon

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

func parseConfigs(t *testing.T, specs ...string) *deploymentConfig {
	var sum deploymentConfig
	for _, text := range specs {
		var spec addonv1beta1.AddOnDeploymentConfigSpec
		must(t, yaml.UnmarshalStrict([]byte(text), &spec))
		sum.add(spec)
	}
	return &sum
}

func TestMirrors(t *testing.T) {
	const noted = `{"registries":[{"source":"a.example","mirror":"noted.example"}]}`
	for _, c := range []struct{ registries, annotation, want string }{
		{"[]", "{}", "a.example/towline/agent:1"},
		{"[{source: a.example/towline, mirror: m.example/t/}]", noted, "m.example/t/agent:1"},
		{"[{source: a.example, mirror: first.example}, {source: a.example, mirror: last.example}]", "{}", "last.example/towline/agent:1"},
		{"[{mirror: m.example/all}]", "{}", "m.example/all/agent:1"},
		{"[{source: a.example, mirror: ''}]", "{}", "a.example/towline/agent:1"},
		{"[{source: b.example, mirror: m.example}]", noted, "noted.example/towline/agent:1"},
		{"[]", "not JSON", ""},
	} {
		cluster := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clusterv1.ClusterImageRegistriesAnnotationKey: c.annotation}}}
		got, err := parseConfigs(t, "registries: "+c.registries).mirror("a.example/towline/agent:1", cluster)
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestLaterConfigOverridesOnlyWhatItSets(t *testing.T) {
	c := parseConfigs(t, `
proxyConfig: {httpsProxy: proxy.example}
nodePlacement: {nodeSelector: {role: infra}}
resourceRequirements: [{containerID: "*:*:*", resources: {limits: {memory: 1Gi}}}]`, `
resourceRequirements:
- {containerID: "deployments:towline-agent:*", resources: {limits: {memory: 2Gi}}}
- {containerID: "deployments:other:*", resources: {limits: {memory: 3Gi}}}`)
	if got := c.resources().Limits; got.Memory().String() != "2Gi" || c.ProxyConfig.HTTPSProxy == "" || c.NodePlacement == nil {
		t.Errorf("limits %v of %+v", got, c)
	}
}

func TestLogOptions(t *testing.T) {
	first := "customizedVariables: [{name: logLevel, value: warn}, {name: logFormat, value: json}, {name: other, value: x}]"
	o, err := parseConfigs(t, first, "customizedVariables: [{name: logLevel, value: debug}]").logOptions()
	must(t, err)
	if args := (installation{log: o}).pod().Containers[0].Args; !slices.Contains(args, "--log-level=debug") || !slices.Contains(args, "--log-format=json") {
		t.Errorf("the agent gets %q", args)
	}
	if _, err := parseConfigs(t, "customizedVariables: [{name: logLevel, value: loud}]").logOptions(); err == nil {
		t.Error("a level that stops the agent passed")
	}
}

func TestProxyFiles(t *testing.T) {
	ca, _, err := certutil.GenerateSelfSignedCertKey("proxy.example", nil, nil)
	must(t, err)
	type config = addonv1beta1.ProxyConfig
	for _, c := range []struct {
		config
		url, problem string
	}{
		{config: config{HTTPProxy: "http://plain.example"}},
		{config: config{HTTPSProxy: " proxy.example:3128\r\n"}, url: "http://proxy.example:3128"},
		{config: config{HTTPSProxy: "https://u:hunter2@proxy.example", CABundle: ca}, url: "https://u:hunter2@proxy.example:443"},
		{config: config{HTTPSProxy: "https://proxy.example", CABundle: []byte("\uFEFF" + strings.ReplaceAll(string(ca), "\n", "\r\n"))}, url: "https://proxy.example:443"},
		{config: config{HTTPSProxy: "proxy.example", NoProxy: "10.0.0.0/8, .svc"}, url: "http://proxy.example:80"},
		{config: config{HTTPSProxy: "proxy.example", NoProxy: "10.0.0.0/8, .example.com"}},
		{config: config{HTTPSProxy: "https://proxy.example", CABundle: []byte("hunter2")}, problem: "caBundle"},
		{config: config{HTTPSProxy: "socks5://u:hunter2@proxy.example"}, problem: "http://"},
		{config: config{HTTPSProxy: "http://u:hunter2/x@proxy.example"}, problem: "percent-encode"},
		{config: config{HTTPSProxy: "http://u:12#hunter2@proxy.example"}, problem: "percent-encode"},
	} {
		files, err := (&deploymentConfig{ProxyConfig: c.config}).proxyFiles("hub.example.com:443")
		if text := fmt.Sprint(err); string(files["url"]) != c.url || (err != nil) != (c.problem != "") ||
			!strings.Contains(text, c.problem) || strings.Contains(text, "hunter2") {
			t.Errorf("%q, not for %q: got %q, %v", c.HTTPSProxy, c.NoProxy, files["url"], err)
		}
	}
}

func (h *hub) merge(o client.Object, text string) {
	h.Helper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	must(h.T, err)
	must(h.T, h.client.Patch(h.Context(), o, client.RawPatch(types.MergePatchType, patch)))
}

// newConfig returns an AddOnDeploymentConfig, and a list that refers to it.
func (h *hub) newConfig(name, spec string) (client.Object, string) {
	config := &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name}}
	must(h.T, yaml.UnmarshalStrict([]byte(spec), &config.Spec))
	h.create(config)
	return config, fmt.Sprintf("[{group: addon.open-cluster-management.io, resource: addondeploymentconfigs, namespace: %s, name: %s}]", h.namespace, name)
}

func addonOf(cluster string) *addonv1beta1.ManagedClusterAddOn {
	return &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: Name}}
}

// awaitRefusal returns the addon once it says why its manifests are left as they are.
func (h *hub) awaitRefusal(cluster, fragment string) *addonv1beta1.ManagedClusterAddOn {
	h.Helper()
	addon := addonOf(cluster)
	h.await(addon, func() bool {
		c := meta.FindStatusCondition(addon.Status.Conditions, addonv1beta1.ManagedClusterAddOnManifestApplied)
		return c != nil && strings.Contains(c.Message, fragment)
	})
	return addon
}

func agentPod(t *testing.T, work *workv1.ManifestWork) corev1.PodSpec {
	for _, manifest := range work.Spec.Workload.Manifests {
		var deployment appsv1.Deployment
		if must(t, json.Unmarshal(manifest.Raw, &deployment)); deployment.Kind == "Deployment" {
			return deployment.Spec.Template.Spec
		}
	}
	t.Fatal("the work has no Deployment")
	return corev1.PodSpec{}
}

func TestWorkFollowsDeploymentConfigs(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	enrollment := h.enrol(cluster)
	_, defaults := h.newConfig("fleet", "nodePlacement: {nodeSelector: {role: fleet-default}}")
	h.merge(h.definition(), "spec: {defaultConfigs: "+defaults+"}")
	defer h.merge(h.definition(), "spec: {defaultConfigs: null}")
	h.awaitRefusal(cluster, "spec.agentConfigs")
	h.merge(enrollment, "spec: {agentConfigs: [{name: fleet}]}")
	h.awaitWork(cluster, "fleet-default")

	config, own := h.newConfig("own", `
agentInstallNamespace: edge
nodePlacement: {nodeSelector: {role: infra}, tolerations: [{key: infra, operator: Exists}]}
registries: [{source: example.com, mirror: mirror.example}]
proxyConfig: {httpsProxy: "http://u:hunter2@proxy.example:3128"}
resourceRequirements: [{containerID: "*:*:agent", resources: {limits: {memory: 1Gi}}}]`)
	h.merge(addonOf(cluster), "spec: {configs: "+own+"}")
	work := h.awaitWork(cluster, "--namespace=edge")
	pod := agentPod(t, work)
	agent := pod.Containers[0]
	if pod.NodeSelector["role"] != "infra" || len(pod.Tolerations) != 1 || agent.Resources.Limits.Memory().String() != "1Gi" ||
		agent.Image != "mirror.example/agent:1" || agent.Env[0].Value != "example.com/agent:1" ||
		!slices.Contains(agent.Args, "--proxy-dir="+proxyDir) || strings.Contains(pod.String(), "hunter2") {
		t.Errorf("got %s", &pod)
	}

	h.merge(config, `spec: {proxyConfig: {httpsProxy: "http://u:hunter2/@proxy.example"}}`)
	if status := h.awaitRefusal(cluster, "httpsProxy").Status; strings.Contains(fmt.Sprint(status), "hunter2") {
		t.Errorf("the password is in %+v", status)
	}
	must(t, h.client.Delete(t.Context(), config))
	h.awaitRefusal(cluster, "not found")
	if diff := cmp.Diff(work.Spec, h.awaitWork(cluster, "").Spec); diff != "" {
		t.Errorf("a broken or missing config changed the work: %s", diff)
	}
}

func TestHubsOwnClusterGetsTheAgentOutsideTheHubsNamespace(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	h.merge(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster}}, "metadata: {labels: {local-cluster: 'true'}}")
	argoCD := h.newNamespace("argocd-")
	h.merge(h.enrol(cluster), "spec: {argoCD: {namespace: "+argoCD+"}}")
	h.awaitWork(cluster, "--argocd-namespace="+argoCD)

	config, own := h.newConfig("own", "agentInstallNamespace: "+h.namespace)
	h.merge(addonOf(cluster), "spec: {configs: "+own+"}")
	if got := h.awaitRefusal(cluster, "cannot share").Status.Namespace; got == h.namespace {
		t.Error("the certificate is sent to the hub's namespace")
	}

	h.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "beside-the-hub"}})
	h.merge(config, "spec: {agentInstallNamespace: beside-the-hub}")
	for _, manifest := range h.awaitWork(cluster, "--namespace=beside-the-hub").Spec.Workload.Manifests {
		var o unstructured.Unstructured
		must(t, o.UnmarshalJSON(manifest.Raw))
		must(t, h.client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(&o), client.FieldOwner("work-agent")))
		if o.GetNamespace() == h.namespace {
			t.Errorf("%s %s is in the hub's namespace", o.GetKind(), o.GetName())
		}
	}
}

// restore makes an enrollment anew from a backup, as if on another hub. The hub must be stopped.
func (h *hub) restore(backup *v1alpha1.FleetEnrollment) *v1alpha1.FleetEnrollment {
	must(h.T, h.client.Delete(h.Context(), backup))
	e := &v1alpha1.FleetEnrollment{Spec: backup.Spec, ObjectMeta: metav1.ObjectMeta{Namespace: backup.Namespace, Name: backup.Name, Annotations: backup.Annotations}}
	must(h.T, h.client.Create(h.Context(), e))
	return e
}

func TestRestoreKeepsTheFleetsConfig(t *testing.T) {
	const spec = "{agentInstallNamespace: edge, proxyConfig: {httpsProxy: proxy.example}, registries: [{source: example.com, mirror: mirror.example}]}"
	h := startHub(t)
	cluster := h.join()
	enrollment := h.enrol(cluster)
	config, _ := h.newConfig("fleet", spec)
	h.merge(enrollment, "spec: {agentConfigs: [{name: fleet}]}")
	before := h.awaitWork(cluster, "--namespace=edge")

	// The config is the last to come back, and the ClusterManagementAddOn never does.
	h.stop()
	must(t, h.client.Delete(t.Context(), h.definition()))
	must(t, h.client.Delete(t.Context(), config))
	h.restore(enrollment)
	h.restart("example.com/agent:1")
	if got := h.awaitRefusal(cluster, `"fleet" not found`).Status.Namespace; got != "edge" {
		t.Errorf("the certificate is sent to %s", got)
	}
	if diff := cmp.Diff(before.Spec, h.awaitWork(cluster, "").Spec); diff != "" {
		t.Errorf("the work changed without its config: %s", diff)
	}

	// On another hub the addon has neither a status nor a work.
	h.stop()
	must(t, h.client.Delete(t.Context(), before))
	must(t, h.client.Status().Patch(t.Context(), addonOf(cluster), client.RawPatch(types.MergePatchType, []byte(`{"status": null}`))))
	h.restart("example.com/agent:1")
	h.awaitRefusal(cluster, `"fleet" not found`)
	h.newConfig("fleet", spec)
	after := h.awaitWork(cluster, "")
	if diff := cmp.Diff(agentPod(t, before), agentPod(t, after)); diff != "" || after.Generation != 1 {
		t.Errorf("in generation %d: %s", after.Generation, diff)
	}
}
