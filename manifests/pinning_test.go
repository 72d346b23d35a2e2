package manifests_test

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestHubOnlyReadsArgoCDsNamespace(t *testing.T) {
	t.Parallel()
	role := get[rbacv1.Role](t, render(t, "--set=argoCD.namespace=gitops"), "Role/towline-hub-argocd")
	if role.Namespace != "gitops" {
		t.Errorf("the Role is in %q", role.Namespace)
	}
	for _, rule := range role.Rules {
		if !slices.Equal(rule.Verbs, []string{"list", "watch"}) {
			t.Errorf("the Role grants %v", rule)
		}
	}
	off := render(t, "--set=pinning.enabled=false")
	args, rules := hubPod(t, off).Spec.Containers[0].Args, get[rbacv1.Role](t, off, "Role/towline-hub-argocd").Rules
	if len(rules) != 2 || rules[0].Resources[0] != "appprojects" || rules[1].Resources[0] != "secrets" || !slices.Contains(args, "--pinning=false") {
		t.Errorf("with pinning off, the hub gets %q and %v", args, rules)
	}
}
