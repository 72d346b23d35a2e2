package lab

import (
	"context"
	"errors"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/manifests"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
- level: Metadata
  users: ["` + HubUser + `"]
`

// IsWrite tells the audit log's mutating requests from the hub's reads.
func IsWrite(verb string) bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, verb)
}

// startHubCluster brings up all of the hub but Towline itself.
func (s *supervisor) startHubCluster(ctx context.Context) error {
	policy := s.hub.path("audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	err := s.startAPIServer(ctx, s.hub,
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as on OpenShift, where an owner reference needs rights
		"--audit-policy-file="+policy,
		"--audit-log-path="+s.dir.log("hub-audit"),
		"--audit-log-maxsize=4096", // in megabytes: a test that reads on from an offset must not meet a rotation
	)
	if err != nil {
		return err
	}
	towline, towlineErr := readCRDs(manifests.Chart, "chart/crds/*.yaml")
	ocm, ocmErr := cachedCRDs("ocm", "*.yaml")
	argoCD, argoCDErr := cachedCRDs("argocd", "*.yaml")
	if err := errors.Join(towlineErr, ocmErr, argoCDErr); err != nil {
		return err
	}
	if err := s.installCRDs(ctx, s.hub, slices.Concat(towline, ocm, argoCD)); err != nil {
		return err
	}
	err = s.startControllerManager(s.hub, "certificatesigningrequest-signing-controller", "certificatesigningrequest-cleaner-controller")
	if err != nil {
		return err
	}
	objects := hubObjects(s.repoURL)
	if s.ApplicationSets {
		objects = append(objects, hubArgoCDObjects()...)
	}
	if err := s.hub.create(ctx, objects...); err != nil {
		return err
	}
	s.progress("hub: Kubernetes is ready")
	return s.startOCMHub(ctx)
}

// hubObjects are the set of every cluster, which RHACM would have made, and a namespace that may deploy to it.
func hubObjects(repoURL string) []client.Object {
	return []client.Object{
		namespace(hubNamespace), namespace(argoCDNamespace), namespace(demoNamespace),
		&clusterv1beta2.ManagedClusterSet{
			ObjectMeta: metav1.ObjectMeta{Name: globalSet},
			Spec: clusterv1beta2.ManagedClusterSetSpec{ClusterSelector: clusterv1beta2.ManagedClusterSelector{
				SelectorType:  clusterv1beta2.LabelSelector,
				LabelSelector: &metav1.LabelSelector{},
			}},
		},
		globalBinding(demoNamespace),
		demoProject(repoURL),
	}
}

func globalBinding(namespace string) *clusterv1beta2.ManagedClusterSetBinding {
	return &clusterv1beta2.ManagedClusterSetBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: globalSet},
		Spec:       clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: globalSet},
	}
}

func demoProject(repoURL string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1",
		"kind":       "AppProject",
		"metadata":   map[string]any{"namespace": argoCDNamespace, "name": "demo"},
		"spec": map[string]any{
			"sourceNamespaces":         []any{demoNamespace},
			"sourceRepos":              []any{repoURL},
			"destinations":             []any{map[string]any{"server": "*", "namespace": "*"}},
			"clusterResourceWhitelist": []any{map[string]any{"group": "*", "kind": "*"}},
		},
	}}
}
