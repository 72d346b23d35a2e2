package addon

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"towline.io/towline/api/v1alpha1"
)

const (
	argoGroup = "argoproj.io"
	olmGroup  = "operators.coreos.com"

	updaterGroup      = "argocd-image-updater.argoproj.io"
	operatorNamespace = "openshift-gitops-operator"
	// The operator names the account after the instance that the agent makes.
	controllerAccount = "towline-argocd-application-controller"
)

// gitOps is the part of a cluster's manifests that is about Argo CD.
//
// The Subscription and the instance are not in it. The work agent would overwrite one of the same name, and add a
// second beside one of another name, so the agent makes them after it has looked.
type gitOps struct {
	v1alpha1.ArgoCD
	agentNamespace string
}

// args are the agent's flags.
func (g gitOps) args() []string {
	args := []string{"--argocd-namespace=" + g.Namespace}
	if g.ReportOperator {
		args = append(args, "--report-operator")
	}
	install := g.Install
	if install == nil {
		return args
	}
	args = append(args,
		"--install-channel="+install.Channel,
		"--install-approval="+string(install.Approval),
		"--install-source="+install.Source,
		"--install-source-namespace="+install.SourceNamespace,
	)
	if install.ApprovedCSV != "" {
		args = append(args, "--install-approved-csv="+install.ApprovedCSV)
	}
	if install.DeployTo.ClusterRole != "" {
		return append(args, "--install-cluster-scoped")
	}
	return append(args, "--install-deploy-to="+strings.Join(install.DeployTo.Namespaces, ","))
}

// manifests are what Argo CD needs, and the agent's rights over it. Where Argo CD's namespace is missing and not
// to be installed, the Role there fails to apply; the work agent goes on to the rest, and retries.
func (g gitOps) manifests() []runtime.Object {
	return slices.Concat(
		g.lasting(),
		g.grant("argocd", g.Namespace, g.instanceRules()),
		g.grant("operator", operatorNamespace, g.operatorRules()),
		g.grant("operator", metav1.NamespaceAll, g.clusterRules()),
	)
}

// lasting are the objects that Argo CD and its workloads depend on. They outlive the addon.
func (g gitOps) lasting() (objects []runtime.Object) {
	if g.Install == nil {
		return nil
	}
	orphan := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Annotations: map[string]string{addonv1beta1.DeletionOrphanAnnotationKey: ""}}
	}
	namespaces := append([]string{operatorNamespace, g.Namespace}, g.Install.DeployTo.Namespaces...)
	slices.Sort(namespaces)
	for _, name := range slices.Compact(namespaces) {
		if name != g.agentNamespace { // a ManifestWork may hold an object only once
			objects = append(objects, &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: orphan(name)})
		}
	}
	if name := g.Install.DeployTo.ClusterRole; name != "" {
		objects = append(objects, &rbacv1.ClusterRoleBinding{
			TypeMeta:   rbacKind("ClusterRoleBinding"),
			ObjectMeta: orphan("towline-argocd:" + g.Namespace + ":" + name), // a binding's role cannot be changed
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: g.Namespace, Name: controllerAccount}},
		})
	}
	return objects
}

func (g gitOps) instanceRules() []rbacv1.PolicyRule {
	custody := permit("coordination.k8s.io", "leases", "get", "patch")
	custody.ResourceNames = []string{agentName}
	rules := []rbacv1.PolicyRule{
		permit(argoGroup, "applications", "get", "list", "watch", "create", "update", "patch", "delete"),
		permit(argoGroup, "appprojects", "get", "list", "watch", "create", "update", "delete"),
		permit("", "secrets", "get", "list", "watch", "create", "update", "delete"),
		permit("", "events", "list"),
		permit(argoGroup, "argocds", "list"),
		permit(argoGroup, "applicationsets", "list"),
		permit(updaterGroup, "imageupdaters", "list"),
		permit("apps", "statefulsets", "list"),
		permit("apps", "deployments", "list"),
		permit("coordination.k8s.io", "leases", "create"),
		custody,
	}
	if g.Install != nil {
		rules = append(rules, permit(argoGroup, "argocds", "create"))
	}
	if g.Settings != nil {
		settings := permit("", "configmaps", "get", "patch")
		settings.ResourceNames = []string{"argocd-cm"}
		rules = append(rules, settings, permit(argoGroup, "argocds", "get", "patch"))
	}
	return rules
}

// operatorRules cannot change or delete a Subscription or an OperatorGroup.
func (g gitOps) operatorRules() []rbacv1.PolicyRule {
	if g.Install == nil {
		return nil
	}
	rules := []rbacv1.PolicyRule{permit(olmGroup, "subscriptions", "create"), permit(olmGroup, "operatorgroups", "list", "create")}
	if g.Install.ApprovedCSV != "" {
		rules = append(rules, permit(olmGroup, "installplans", "patch"))
	}
	return rules
}

func (g gitOps) clusterRules() []rbacv1.PolicyRule {
	if g.Install == nil && !g.ReportOperator {
		return nil
	}
	rules := []rbacv1.PolicyRule{
		permit(olmGroup, "subscriptions", "list"),
		permit(olmGroup, "installplans", "get"),
		permit(olmGroup, "clusterserviceversions", "get"),
		// An upgrade of the operator reaches every instance.
		permit(argoGroup, "argocds", "list"),
		permit(argoGroup, "applicationsets", "list"),
		permit(updaterGroup, "imageupdaters", "list"),
	}
	if g.Install == nil {
		return rules
	}
	if names := g.Install.DeployTo.Namespaces; len(names) > 0 {
		label := permit("", "namespaces", "get", "patch")
		label.ResourceNames = names
		rules = append(rules, label)
	}
	return rules
}

// grant gives the agent rules in one namespace, or in all.
func (g gitOps) grant(purpose, namespace string, rules []rbacv1.PolicyRule) []runtime.Object {
	if len(rules) == 0 {
		return nil
	}
	meta := objectMeta(namespace, agentName+"-"+purpose)
	agent := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: g.agentNamespace, Name: agentName}}
	ref := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name}
	}
	if namespace == metav1.NamespaceAll {
		return []runtime.Object{
			&rbacv1.ClusterRole{TypeMeta: rbacKind("ClusterRole"), ObjectMeta: meta, Rules: rules},
			&rbacv1.ClusterRoleBinding{TypeMeta: rbacKind("ClusterRoleBinding"), ObjectMeta: meta, RoleRef: ref("ClusterRole"), Subjects: agent},
		}
	}
	return []runtime.Object{
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: meta, Rules: rules},
		&rbacv1.RoleBinding{TypeMeta: rbacKind("RoleBinding"), ObjectMeta: meta, RoleRef: ref("Role"), Subjects: agent},
	}
}

func permit(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}
