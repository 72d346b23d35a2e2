package manifests_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const monitored = "--set=monitoring.enabled=true"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// names returns what the pattern's group matches in a file, sorted and once each.
func names(t *testing.T, path, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, path), -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	if _, err := tool(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"); err != nil {
		t.Error(err)
	}
	alerts := names(t, "chart/files/alerts.yaml", `- alert: (\w+)`)
	for path, pattern := range map[string]string{"testdata/alerts_test.yaml": `- alertname: (\w+)`, "../docs/runbook.md": `(?m)^## (\w+)$`} {
		if diff := cmp.Diff(alerts, names(t, path, pattern)); diff != "" {
			t.Errorf("(-alerts +%s):\n%s", path, diff)
		}
	}
}

func TestChartShipsTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	all := render(t, monitored)
	if diff := cmp.Diff(parse(t, read(t, "chart/files/alerts.yaml"))["/"], all["PrometheusRule/towline-hub"]["spec"]); diff != "" {
		t.Errorf("(-file +chart):\n%s", diff)
	}
	dashboard := get[corev1.ConfigMap](t, all, "ConfigMap/towline-grafana-dashboard")
	if dashboard.Data["towline.json"] != read(t, "chart/files/grafana.json") || dashboard.Labels["grafana_dashboard"] != "1" {
		t.Errorf("Grafana would not get the dashboard from a ConfigMap with the labels %v", dashboard.Labels)
	}
}

func TestAlertsCanBeLinkedAndLeftOut(t *testing.T) {
	t.Parallel()
	text, err := template(t, monitored, "--set=monitoring.alerts.disabled={TowlineAppFailing},monitoring.alerts.runbookURL=https://wiki.example/runbook")
	must(t, err)
	if strings.Contains(text, "TowlineAppFailing") || !strings.Contains(text, "runbook_url: https://wiki.example/runbook#towlineappstalled\n") {
		t.Errorf("got %v", parse(t, text)["PrometheusRule/towline-hub"])
	}
	if _, err := template(t, monitored, "--set=monitoring.alerts.disabled={AppFailing}"); err == nil || !strings.Contains(err.Error(), "no such alert") {
		t.Errorf("a misspelt alert: got %v", err)
	}
}

func TestServiceMonitorReachesTheHub(t *testing.T) {
	t.Parallel()
	all := render(t, monitored, "--set=monitoring.allowedNamespaces={watchers},monitoring.labels.release=stack")
	monitor := get[struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            struct {
			Selector  metav1.LabelSelector `json:"selector"`
			Endpoints []map[string]string  `json:"endpoints"`
		} `json:"spec"`
	}](t, all, "ServiceMonitor/towline-hub")
	service, pod := get[corev1.Service](t, all, "Service/towline-hub-metrics"), hubPod(t, all)
	policy, hub := get[networkingv1.NetworkPolicy](t, all, "NetworkPolicy/towline-hub-metrics").Spec, pod.Spec.Containers[0]
	selects := func(selector, target labels.Set) bool { return selector.AsSelector().Matches(target) }
	for claim, holds := range map[string]bool{
		"the monitor has the extra label":   monitor.Metadata.Labels["release"] == "stack",
		"it selects the Service":            selects(monitor.Spec.Selector.MatchLabels, service.Labels),
		"it leaves out the agents' Service": !selects(monitor.Spec.Selector.MatchLabels, get[corev1.Service](t, all, "Service/towline-hub").Labels),
		"it names the Service's port":       monitor.Spec.Endpoints[0]["port"] == service.Spec.Ports[0].Name,
		"the Service selects the hub":       selects(service.Spec.Selector, pod.Labels),
		"the hub has its port":              slices.Contains(hub.Ports, corev1.ContainerPort{Name: service.Spec.Ports[0].TargetPort.StrVal, ContainerPort: 8080}),
		"the hub serves there":              slices.Contains(hub.Args, "--metrics-address=:8080"),
		"the policy selects the hub":        selects(policy.PodSelector.MatchLabels, pod.Labels),
		"it leaves the other ports open":    len(policy.Ingress[0].From) == 0 && len(policy.Ingress[0].Ports) == len(hub.Ports)-1,
		"it admits the named namespaces":    slices.Equal(policy.Ingress[1].From[0].NamespaceSelector.MatchExpressions[0].Values, []string{"watchers"}),
	} {
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
}
