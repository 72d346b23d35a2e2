//go:build e2e

package tests

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
)

// may checks the answer to a question such as "update fleetapplications.towline.io/status", which may end in a name.
func may(t *testing.T, l *labtest.Lab, user, namespace, question string, want bool) error {
	words := append(strings.Fields(question), "")
	kind, subresource, _ := strings.Cut(words[1], "/")
	resource, group, _ := strings.Cut(kind, ".")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, Groups: []string{"system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: words[0], Group: group, Resource: resource, Subresource: subresource, Name: words[2],
		},
	}}
	if err := l.Hub.Create(t.Context(), review); err != nil {
		return err
	}
	if review.Status.Allowed != want {
		return fmt.Errorf("%s may %s in namespace %q: %t, want %t", user, question, namespace, review.Status.Allowed, want)
	}
	return nil
}

func TestTeamRoles(t *testing.T) {
	l := calm.Join(t)
	const team = "team-roles"
	must(t, l.Hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}}))
	for _, role := range []string{"admin", "edit", "view"} {
		l.Hub.Kubectl(t, "create", "rolebinding", role, "-n", team, "--clusterrole="+role, "--user=team-"+role).Must(t)
	}
	for _, c := range []struct{ namespace, question, allowed string }{
		{team, "watch fleetapplications.towline.io", "admin edit view"},
		{team, "create fleetapplications.towline.io", "admin edit"},
		{team, "patch fleetapplications.towline.io", "admin edit"},
		{team, "delete fleetapplications.towline.io", "admin edit"},
		{team, "list placements.cluster.open-cluster-management.io", "admin edit view"},
		{team, "create placements.cluster.open-cluster-management.io", "admin"},
		{team, "update fleetapplications.towline.io/status", ""},
		{team, "create managedclustersetbindings.cluster.open-cluster-management.io", ""},
		{team, "update placementdecisions.cluster.open-cluster-management.io/status", ""},
		{team, "create fleetinspections.towline.io", "admin edit"},
		{team, "get fleetinspections.towline.io", "admin edit"},
		{team, "update fleetinspections.towline.io/status", ""},
		{"demo", "list fleetapplications.towline.io", ""},
		{"", "list fleetclusters.towline.io", ""},
		{hubNamespace, "list fleetrollouts.towline.io", ""},
		{hubNamespace, "list leases.coordination.k8s.io", "admin edit view none"},
		{hubNamespace, "update leases.coordination.k8s.io", ""},
	} {
		for _, role := range []string{"admin", "edit", "view", "none"} {
			labtest.Eventually(t, func() error {
				return may(t, l, "team-"+role, c.namespace, c.question, strings.Contains(c.allowed, role))
			})
		}
	}
}

func TestHubHasOnlyItsOwnRights(t *testing.T) {
	l := calm.Join(t)
	for _, c := range []struct {
		namespace, question string
		allowed             bool
	}{
		{hubNamespace, "get secrets", true},
		{"spoke-1", "get secrets", false},
		{"", "sign signers.certificates.k8s.io towline.io/agent", true},
		{"", "approve signers.certificates.k8s.io kubernetes.io/kube-apiserver-client", false},
		{"spoke-1", "delete managedclusteraddons.addon.open-cluster-management.io towline", true},
		{"spoke-1", "delete managedclusteraddons.addon.open-cluster-management.io other", false},
		{"", "patch managedclusters.cluster.open-cluster-management.io", false},
		{"demo", "delete fleetapplications.towline.io", false},
	} {
		if err := may(t, l, labtest.HubUser, c.namespace, c.question, c.allowed); err != nil {
			t.Error(err)
		}
	}
}

func TestHubPodIsRestricted(t *testing.T) {
	l := calm.Join(t)
	var deployment appsv1.Deployment
	must(t, l.Hub.Get(t.Context(), client.ObjectKey{Namespace: hubNamespace, Name: "towline-hub"}, &deployment))
	strict := metav1.ObjectMeta{Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	spec := deployment.Spec.Template.Spec
	must(t, l.Hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: strict}))
	must(t, l.Hub.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: strict.Name, Name: spec.ServiceAccountName}}))
	admit := func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: strict.Name, Name: "hub"}, Spec: *spec.DeepCopy()}
		return l.Hub.Create(t.Context(), pod, client.DryRunAll)
	}
	must(t, admit())
	// OpenShift's restricted SCC also refuses an id from outside the namespace's range.
	if s := spec.SecurityContext; s.RunAsUser != nil || s.FSGroup != nil || spec.Containers[0].SecurityContext.RunAsUser != nil {
		t.Error("the Pod names a user or a group")
	}

	spec.SecurityContext = nil
	if err := mentions(fmt.Sprint(admit()), "violates PodSecurity"); err != nil {
		t.Errorf("the namespace admits anything, so it proves nothing: %v", err)
	}
}
