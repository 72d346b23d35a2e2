package addon

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	monitoringNamespace = "openshift-monitoring"
	// accountDir is in every Pod. OpenShift adds the CA of its Services' certificates.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// checkArgs are the agent's flags for the apps' checks.
func (in installation) checkArgs() (args []string) {
	if in.checks.Tunnel != "" {
		args = append(args, "--check-tunnel="+in.checks.Tunnel)
	}
	prometheus := in.checks.Prometheus
	if prometheus == nil {
		return args
	}
	args = append(args, "--prometheus-url="+prometheus.URL)
	if prometheus.OpenShiftMonitoring {
		args = append(args, "--prometheus-token-file="+accountDir+"/token", "--prometheus-ca-file="+accountDir+"/service-ca.crt")
	}
	return args
}

// checkRights are what the proxy in front of thanos-querier asks of a GET. The usual role, cluster-monitoring-view, grants more.
func (in installation) checkRights() []runtime.Object {
	if prometheus := in.checks.Prometheus; prometheus == nil || !prometheus.OpenShiftMonitoring {
		return nil
	}
	query := permit("monitoring.coreos.com", "prometheuses/api", "get")
	query.ResourceNames = []string{"k8s"}
	return in.gitOps().grant("metrics", monitoringNamespace, []rbacv1.PolicyRule{query})
}
