package inspect

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/gitopsupgrade"
)

// Upgrade says what an upgrade of OpenShift GitOps would break on this cluster.
func Upgrade(ctx context.Context, s *Subject) (any, error) {
	return gitopsupgrade.Scan(ctx, func(ctx context.Context, kind schema.GroupVersionResource, namespace, selector string) ([]gitopsupgrade.Object, error) {
		path := "/apis/" + kind.GroupVersion().String()
		if kind.Group == "" {
			path = "/api/" + kind.Version
		}
		return kube.NewResource[gitopsupgrade.Object](s.Kube, path, kind.Resource).List(ctx, namespace, metav1.ListOptions{LabelSelector: selector})
	}, s.ArgoCDNamespace, "set spec.argoCD.reportOperator in the FleetEnrollment to give them to the agent"), nil
}
