package lab

import (
	"context"
	"errors"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/manifests"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
`

// startHubCluster brings up all of the hub but Towline itself.
func (s *supervisor) startHubCluster(ctx context.Context) error {
	policy := s.hub.path("audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	err := s.startAPIServer(ctx, s.hub,
		"--audit-policy-file="+policy,
		"--audit-log-path="+s.dir.log("hub-audit"),
		"--audit-log-maxsize=4096", // in megabytes: a test that reads on from an offset must not meet a rotation
	)
	if err != nil {
		return err
	}
	towline, towlineErr := readCRDs(manifests.CRDs, "chart/crds/*.yaml")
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
	if err := s.hub.create(ctx, hubObjects(s.repoURL)...); err != nil {
		return err
	}
	s.progress("hub: Kubernetes is ready")
	return s.startOCMHub(ctx)
}

// hubObjects enrol every cluster, and let namespace demo deploy to all of them.
func hubObjects(repoURL string) []client.Object {
	const set = "global"
	binding := func(namespace string) client.Object {
		return &clusterv1beta2.ManagedClusterSetBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: set},
			Spec:       clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: set},
		}
	}
	return []client.Object{
		namespace(hubNamespace), namespace(argoCDNamespace), namespace(demoNamespace),
		&clusterv1beta2.ManagedClusterSet{
			ObjectMeta: metav1.ObjectMeta{Name: set},
			Spec: clusterv1beta2.ManagedClusterSetSpec{ClusterSelector: clusterv1beta2.ManagedClusterSelector{
				SelectorType:  clusterv1beta2.LabelSelector,
				LabelSelector: &metav1.LabelSelector{},
			}},
		},
		binding(hubNamespace), binding(demoNamespace),
		demoProject(repoURL),
		&clusterv1beta1.Placement{
			ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "lab"},
			Spec: clusterv1beta1.PlacementSpec{Tolerations: []clusterv1beta1.Toleration{
				{Key: clusterv1.ManagedClusterTaintUnreachable, Operator: clusterv1beta1.TolerationOpExists},
				{Key: clusterv1.ManagedClusterTaintUnavailable, Operator: clusterv1beta1.TolerationOpExists},
			}},
		},
		&v1alpha1.FleetEnrollment{
			ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "lab"},
			Spec: v1alpha1.FleetEnrollmentSpec{
				PlacementRef: v1alpha1.PlacementRef{Name: "lab"},
				ArgoCD:       v1alpha1.ArgoCD{Namespace: argoCDNamespace},
			},
		},
	}
}
