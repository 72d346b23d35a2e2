package v1alpha1_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const installing = `{kind: FleetEnrollment, metadata: {name: installing, namespace: default},
  spec: {placementRef: {name: all}, argoCD: {install: {deployTo: {namespaces: [shop]}}}}}`

func TestArgoCDInstall(t *testing.T) {
	const install, deployTo = "spec.argoCD.install", "spec.argoCD.install.deployTo"
	run(t, installing,
		maxLength(install+".channel", "%", 63),
		maxLength(install+".source", "%", 253),
		maxLength(install+".sourceNamespace", "%", 63),
		maxLength(deployTo, "{clusterRole: %}", 128),
		maxLength(deployTo, "{namespaces: [%]}", 63),
		maxItems(deployTo, "{namespaces: [%]}", "n#", 100),
		[]check{
			{deployTo, "null", "deployTo: Required"},
			{deployTo, "{}", "either namespaces, or clusterRole"},
			{deployTo, "{namespaces: [a], clusterRole: admin}", "either namespaces, or clusterRole"},
			{deployTo, "{namespaces: []}", "at least 1"},
			{deployTo, "{namespaces: [a, a]}", "Duplicate"},
			{deployTo, "{namespaces: ['*']}", "should match"},
			{deployTo, "{namespaces: ['a,b']}", "should match"},
			{deployTo, "{clusterRole: ''}", "should match"},
			{deployTo, "{clusterRole: 'shop:deployer'}", ""},
			{install + ".channel", "''", "should match"},
			{install + ".channel", "$(HOME)", "should match"}, // the kubelet would expand it in an argument
			{install + ".approval", "manual", "Unsupported value"},
			{install + ".approvedCSV", "openshift-gitops-operator.v1.21.1", ""},
			{install + ".approvedCSV", "v1.21.1", "must name a ClusterServiceVersion"},
			{install, "{approval: Automatic, deployTo: {clusterRole: admin}}", ""},
			{install, "{approval: Automatic, approvedCSV: openshift-gitops-operator.v1.21.1, deployTo: {clusterRole: admin}}", "needs approval: Manual"},
		},
	)
}

func TestAnInstallIsPinnedAndManualByDefault(t *testing.T) {
	got := object(t, installing)
	create(t, connect(t), got)
	want := parse(t, `{placementRef: {name: all}, argoCD: {namespace: openshift-gitops, install: {channel: gitops-1.21, approval: Manual,
  source: redhat-operators, sourceNamespace: openshift-marketplace, deployTo: {namespaces: [shop]}}}}`)
	if diff := cmp.Diff(want.(map[string]any)["argoCD"], got.Object["spec"].(map[string]any)["argoCD"]); diff != "" {
		t.Error(diff)
	}
}
