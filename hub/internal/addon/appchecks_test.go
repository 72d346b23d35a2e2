package addon

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

const thanos = "https://thanos-querier.openshift-monitoring.svc:9091"

func TestOnlyOpenShiftMonitoringGetsATokenAndARight(t *testing.T) {
	for name, c := range map[string]struct {
		checks v1alpha1.CheckSettings
		args   []string
		rules  []rbacv1.PolicyRule
	}{
		"default": {},
		"plain": {
			checks: v1alpha1.CheckSettings{Tunnel: "gateway:3128", Prometheus: &v1alpha1.Prometheus{URL: thanos}},
			args:   []string{"--check-tunnel=gateway:3128", "--prometheus-url=" + thanos},
		},
		"OpenShift": {
			checks: v1alpha1.CheckSettings{Prometheus: &v1alpha1.Prometheus{URL: thanos, OpenShiftMonitoring: true}},
			args: []string{
				"--prometheus-url=" + thanos,
				"--prometheus-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token",
				"--prometheus-ca-file=/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt",
			},
			rules: []rbacv1.PolicyRule{{
				APIGroups: []string{"monitoring.coreos.com"}, Resources: []string{"prometheuses/api"}, ResourceNames: []string{"k8s"}, Verbs: []string{"get"},
			}},
		},
	} {
		in := installation{namespace: "agent", argoCD: v1alpha1.ArgoCD{Namespace: "argocd"}, checks: c.checks}
		var rules []rbacv1.PolicyRule
		for _, manifest := range in.manifests() {
			switch m := manifest.(type) {
			case *rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding:
				t.Errorf("%s: the agent gets a %T", name, m)
			case *rbacv1.Role:
				if m.Namespace == monitoringNamespace {
					rules = m.Rules
				}
			}
		}
		args := slices.DeleteFunc(in.pod().Containers[0].Args, func(arg string) bool {
			return !strings.HasPrefix(arg, "--check-") && !strings.HasPrefix(arg, "--prometheus-")
		})
		if diff := cmp.Diff(c.rules, rules); diff != "" || !slices.Equal(args, c.args) {
			t.Errorf("%s: flags %q, want %q; rules:\n%s", name, args, c.args, diff)
		}
	}
}

func TestCheckSettingsAreValidatedAndReachTheCluster(t *testing.T) {
	h := startHub(t)
	try := func(checks v1alpha1.CheckSettings, refusal string) {
		t.Helper()
		e := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: "trial"}}
		e.Spec.PlacementRef.Name, e.Spec.Checks = "all", checks
		err := h.client.Create(t.Context(), e, client.DryRunAll)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%q %+v: got %v, want the refusal %q", checks.Tunnel, checks.Prometheus, err, refusal)
		}
	}
	at := func(url string, openShift bool) v1alpha1.CheckSettings {
		return v1alpha1.CheckSettings{Prometheus: &v1alpha1.Prometheus{URL: url, OpenShiftMonitoring: openShift}}
	}
	try(at("http://prometheus:9090/prefix/", false), "")
	try(at("http://prometheus:9090", true), "must be https")
	for _, url := range []string{"", "prometheus:9090", "ftp://a", "http://", "http://u:p@a", "http://a?b", "http://a/#b", "http://a/$(B)", "http://a:b", "http://a\n"} {
		try(at(url, false), "http or https URL")
	}
	try(v1alpha1.CheckSettings{Tunnel: "gateway.mesh.svc:65535"}, "")
	for _, address := range []string{"gateway", ":80", "a:0", "a:65536", "http://a:80", "u:p@a:80"} {
		try(v1alpha1.CheckSettings{Tunnel: address}, "must be host:port")
	}

	cluster := h.join()
	enrollment := h.enrol(cluster)
	h.awaitWork(cluster, "--hub=")
	h.merge(enrollment, `{spec: {checks: {prometheus: {url: "`+thanos+`", openShiftMonitoring: true}}}}`)
	h.awaitWork(cluster, "--prometheus-url="+thanos)
	h.awaitWork(cluster, "prometheuses/api")
}
