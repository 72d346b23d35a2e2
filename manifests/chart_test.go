package manifests_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/internal/toolcache"
)

const openShift = "--api-versions=route.openshift.io/v1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tool returns what a program printed, or an error with what it complained of.
func tool(t *testing.T, name string, args ...string) (string, error) {
	t.Helper()
	path, err := toolcache.Bin(name)
	must(t, err)
	var complaint strings.Builder
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(complaint.String()))
	}
	return string(output), nil
}

func template(t *testing.T, flags ...string) (string, error) {
	t.Helper()
	return tool(t, "helm", append([]string{"template", "towline", "chart", "--namespace=towline-system"}, flags...)...)
}

// objects are keyed by kind/name.
type objects map[string]map[string]any

func render(t *testing.T, flags ...string) objects {
	t.Helper()
	text, err := template(t, flags...)
	must(t, err)
	return parse(t, text)
}

func parse(t *testing.T, text string) objects {
	t.Helper()
	all := objects{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var u unstructured.Unstructured
		err := decoder.Decode(&u.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		if u.Object != nil {
			all[u.GetKind()+"/"+u.GetName()] = u.Object
		}
	}
}

// get refuses a field that the type lacks.
func get[T any](t *testing.T, all objects, key string) *T {
	t.Helper()
	if all[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	object := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key], object, true))
	return object
}

func hubPod(t *testing.T, all objects) corev1.PodTemplateSpec {
	t.Helper()
	return get[appsv1.Deployment](t, all, "Deployment/towline-hub").Spec.Template
}

func TestBadValuesAreRefused(t *testing.T) {
	for value, why := range map[string]string{
		"replica=3":                                  "'replica' not allowed",
		"replicas=two":                               "/replicas",
		"image.repository=towline-hub:v1":            "/image/repository",
		"agent.image.digest=abc":                     "/agent/image/digest",
		"agent.certLifetime=30d":                     "/agent/certLifetime",
		"agent.certLifetime=59s":                     "/agent/certLifetime",
		"pinning.interval=500ms":                     "/pinning/interval",
		"argoCD.namespace=a.b":                       "/argoCD/namespace",
		"expose.type=Ingress":                        "/expose/type",
		"expose.address=hub.example.com":             "/expose/address",
		"expose.address=https://hub.example.com:443": "/expose/address",
		"expose.address=hub.example.com:65536":       "/expose/address",
		"expose.type=NodePort":                       "set expose.address",
		"expose.route.host=hub.example.com":          "set expose.type to Route",
		"logging.level=trace":                        "/logging/level",
		"monitoring.alerts.runbookURL=runbook.md":    "/monitoring/alerts/runbookURL",
		"placement.clusterSets=global":               "/placement/clusterSets",
		"placement.labelSelector.env=prod":           "'env' not allowed",
	} {
		t.Run(value, func(t *testing.T) {
			t.Parallel()
			if _, err := template(t, "--set="+value); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want a refusal with %q", err, why)
			}
		})
	}
}

func TestExposure(t *testing.T) {
	for name, c := range map[string]struct {
		flags   []string
		service corev1.ServiceType
		route   bool
		arg     string
	}{
		"OpenShift":              {[]string{openShift}, "ClusterIP", true, "--advertise-route=towline-hub"},
		"elsewhere":              {nil, "LoadBalancer", false, "--advertise-service=towline-hub"},
		"OpenShift, no Route":    {[]string{openShift, "--set=expose.type=LoadBalancer"}, "LoadBalancer", false, "--advertise-service=towline-hub"},
		"an address":             {[]string{openShift, "--set=expose.address=[2001:db8::1]:443"}, "ClusterIP", false, "--advertise-address=[2001:db8::1]:443"},
		"a Route and an address": {[]string{"--set=expose.type=Route,expose.address=a.example:8443"}, "ClusterIP", true, "--advertise-address=a.example:8443"},
		"a node port":            {[]string{"--set=expose.type=NodePort,expose.address=a.example:30443"}, "NodePort", false, "--advertise-address=a.example:30443"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := render(t, c.flags...)
			if got := get[corev1.Service](t, all, "Service/towline-hub").Spec.Type; got != c.service {
				t.Errorf("the Service is a %s, want %s", got, c.service)
			}
			if got := all["Route/towline-hub"] != nil; got != c.route {
				t.Errorf("has a Route: %t, want %t", got, c.route)
			}
			args := slices.DeleteFunc(hubPod(t, all).Spec.Containers[0].Args, func(a string) bool { return !strings.HasPrefix(a, "--advertise") })
			if !slices.Equal(args, []string{c.arg}) {
				t.Errorf("the hub gets %q, want %q", args, c.arg)
			}
		})
	}
}

func TestValuesReachTheirFields(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	values := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(values, []byte("\ufeff"+strings.ReplaceAll(`# As an editor on Windows saves it.
image: {repository: "mirror.example:5000/hub", tag: "1.10"}
imagePullSecrets: [{name: pull}]
agent: {image: {tag: v2, digest: "`+digest+`"}}
placement: {name: "123", clusterSets: ["no", east], labelSelector: {matchLabels: {gitops: "true"}}}
podLabels: {app.kubernetes.io/name: other, team: platform}
podAnnotations: {note: "a: b\n{{ c }}"}
nodeSelector: {infra: ""}
tolerations: [{key: infra, operator: Exists}]
priorityClassName: high
servingCertSecret: own
`, "\n", "\r\n")), 0o600))
	all := render(t, "--values="+values)
	pod := hubPod(t, all)
	placement := get[clusterv1beta1.Placement](t, all, "Placement/123").Spec
	for _, c := range [][2]any{
		{pod.Spec.Containers[0].Image, "mirror.example:5000/hub:1.10"},
		{pod.Spec.Containers[0].Env[1], corev1.EnvVar{Name: "RELATED_IMAGE_AGENT", Value: "towline-agent@" + digest}},
		{pod.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "pull"}}},
		{pod.Labels, map[string]string{"app.kubernetes.io/name": "towline", "app.kubernetes.io/component": "hub", "team": "platform"}},
		{pod.Annotations["note"], "a: b\n{{ c }}"},
		{pod.Spec.NodeSelector, map[string]string{"infra": ""}},
		{pod.Spec.Tolerations, []corev1.Toleration{{Key: "infra", Operator: "Exists"}}},
		{slices.Contains(pod.Spec.Containers[0].Args, "--serving-cert-secret=own"), true},
		{pod.Spec.PriorityClassName, "high"},
		{placement.ClusterSets, []string{"no", "east"}},
		{placement.Predicates[0].RequiredClusterSelector.LabelSelector.MatchLabels, map[string]string{"gitops": "true"}},
		{all["ManagedClusterSetBinding/no"]["spec"], map[string]any{"clusterSet": "no"}},
	} {
		if diff := cmp.Diff(c[1], c[0]); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestNoRoleIsBroad(t *testing.T) {
	t.Parallel()
	all := render(t, openShift)
	for key := range all {
		kind, _, _ := strings.Cut(key, "/")
		if kind != "Role" && kind != "ClusterRole" {
			continue
		}
		for _, rule := range get[rbacv1.ClusterRole](t, all, key).Rules {
			words := slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs)
			for _, word := range []string{"*", rbacv1.GroupName, "escalate", "bind", "impersonate"} {
				if slices.Contains(words, word) {
					t.Errorf("%s grants %q: %v", key, word, rule)
				}
			}
			if kind == "ClusterRole" && slices.Contains(words, "secrets") && len(rule.ResourceNames) == 0 {
				t.Errorf("%s reaches every Secret: %v", key, rule)
			}
		}
	}
}

func TestPlainYAMLIsTheChart(t *testing.T) {
	for folder, flags := range map[string][]string{"openshift": {openShift}, "kubernetes": nil} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			text, err := tool(t, "kustomize", "build", filepath.Join("kustomize", folder))
			must(t, err)
			plain := parse(t, text)
			get[corev1.Namespace](t, plain, "Namespace/towline-system")
			delete(plain, "Namespace/towline-system")
			if diff := cmp.Diff(render(t, append(flags, "--include-crds")...), plain); diff != "" {
				t.Errorf("run `make generate` (-chart +plain):\n%s", diff)
			}
		})
	}
}
