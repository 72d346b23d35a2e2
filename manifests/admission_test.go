package manifests_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

const (
	hubNamespace = "towline-system"
	hubAccount   = "system:serviceaccount:towline-system:towline-hub"
)

// as returns the client of a user, or of the administrator if the name is empty.
func as(t *testing.T, user string) client.Client {
	t.Helper()
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{})
	must(t, err)
	return c
}

// installRights applies the chart's roles and policy, and gives each user of the test their rights.
func installRights(t *testing.T) {
	admin := as(t, "")
	for _, name := range []string{hubNamespace, "shop", "other"} {
		must(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	for _, object := range render(t) {
		o := &unstructured.Unstructured{Object: object}
		ours := o.GetNamespace() == "" || o.GetNamespace() == hubNamespace
		if ours && (strings.Contains(o.GetKind(), "Role") || strings.Contains(o.GetKind(), "Admission")) {
			must(t, admin.Create(t.Context(), o, client.FieldValidation("Strict")))
		}
	}
	usual := []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
	for name, rule := range map[string]rbacv1.PolicyRule{
		"everything":     {Resources: []string{"*"}, Verbs: usual},
		"enrollments":    {Resources: []string{"fleetenrollments"}, Verbs: usual},
		"statuses":       {Resources: []string{"fleetapplications/status", "fleetenrollments/status"}, Verbs: usual},
		"approve-orders": {Resources: []string{"fleetapplications"}, ResourceNames: []string{"orders"}, Verbs: []string{"approve"}},
	} {
		rule.APIGroups = []string{"towline.io"}
		must(t, admin.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{rule}}))
	}
	for i, grant := range [][3]string{
		{"admin", "towline-admin", "shop"}, {"admin", "towline-admin", hubNamespace}, {"admin", "enrollments", hubNamespace},
		{"editor", "towline-edit", "shop"}, {"editor", "statuses", "shop"}, {"editor", "towline-admin", "other"},
		{"editor", "enrollments", hubNamespace}, {"editor", "statuses", hubNamespace},
		{"local", "everything", "shop"},
		{"owner", "towline-edit", "shop"}, {"owner", "approve-orders", "shop"},
		{"backup", "everything", "shop"}, {"backup", "everything", hubNamespace},
	} {
		must(t, admin.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: grant[2], Name: fmt.Sprint("grant-", i)},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: grant[1]}, Subjects: []rbacv1.Subject{{Kind: "User", Name: grant[0]}},
		}))
	}
	// The server takes up the policy and the roles in the background.
	editor, backup := as(t, "editor"), as(t, "backup")
	apitest.Eventually(t, func() error {
		if err := backup.Create(t.Context(), approved("FleetEnrollment", "probe", v1alpha1.AnnotationApproveRemoval), client.DryRunAll); err != nil {
			return err
		}
		return needsApproval(editor.Create(t.Context(), approved("FleetApplication", "probe", v1alpha1.AnnotationPromote), client.DryRunAll))
	})
}

// approved returns an object with some annotations set to "a".
func approved(kind, name string, keys ...string) *unstructured.Unstructured {
	spec := map[string]any{"placementRef": map[string]any{"name": "prod"}}
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "towline.io/v1alpha1", "kind": kind, "spec": spec}}
	o.SetName(name)
	o.SetNamespace(hubNamespace)
	if kind == "FleetApplication" {
		spec["template"] = map[string]any{"spec": map[string]any{"project": "shop"}}
		o.SetNamespace("shop")
	}
	for _, key := range keys {
		o.SetAnnotations(map[string]string{key: "a"})
	}
	return o
}

func needsApproval(err error) error {
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `needs the verb "approve"`) {
		return fmt.Errorf("got %v, want the policy's refusal", err) //nolint:errorlint // it may be nil
	}
	return nil
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func annotate(key, value string) client.Patch {
	return merge(fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, value))
}

func TestApprovingTakesItsOwnVerb(t *testing.T) {
	installRights(t)
	admin, editor, hub, backup := as(t, "admin"), as(t, "editor"), as(t, hubAccount), as(t, "backup")
	for i, c := range []struct{ kind, key string }{
		{"FleetApplication", v1alpha1.AnnotationPromote},
		{"FleetApplication", v1alpha1.AnnotationApproveRemoval},
		{"FleetEnrollment", v1alpha1.AnnotationApproveRemoval},
	} {
		t.Run(c.kind+" "+c.key, func(t *testing.T) {
			ctx, name := t.Context(), fmt.Sprint("object-", i)
			must(t, needsApproval(editor.Create(ctx, approved(c.kind, name, c.key))))
			must(t, admin.Create(ctx, approved(c.kind, name, c.key), client.DryRunAll))
			must(t, backup.Create(ctx, approved(c.kind, name, c.key), client.DryRunAll))

			o := approved(c.kind, name)
			must(t, editor.Create(ctx, o))
			must(t, needsApproval(editor.Patch(ctx, o, annotate(c.key, `"a"`))))
			applied := client.ApplyConfigurationFromUnstructured(approved(c.kind, name, c.key))
			must(t, needsApproval(editor.Apply(ctx, applied, client.FieldOwner("test"))))
			if err := editor.Status().Patch(ctx, o, annotate(c.key, `"a"`)); err != nil {
				must(t, needsApproval(err))
			}
			if must(t, editor.Get(ctx, client.ObjectKeyFromObject(o), o)); len(o.GetAnnotations()) > 0 {
				t.Fatalf("a write to the status stored %v", o.GetAnnotations())
			}

			must(t, admin.Patch(ctx, o, annotate(c.key, `"a"`)))
			must(t, needsApproval(editor.Patch(ctx, o, annotate(c.key, `"b"`))))
			must(t, editor.Patch(ctx, o, merge(`{"spec": {"placementRef": {"name": "next"}}}`)))
			must(t, editor.Patch(ctx, o, annotate(v1alpha1.AnnotationAbort, `"a"`)))
			must(t, hub.Patch(ctx, o, merge(`{"metadata": {"finalizers": ["towline.io/removal"]}}`)))
			must(t, hub.Status().Update(ctx, o))
			must(t, backup.Patch(ctx, o, annotate(c.key, `"restored"`)))
			must(t, editor.Patch(ctx, o, annotate(c.key, "null")))
		})
	}
	t.Run("the verb can be given for one app", func(t *testing.T) {
		owner := as(t, "owner")
		must(t, owner.Create(t.Context(), approved("FleetApplication", "orders", v1alpha1.AnnotationPromote)))
		must(t, needsApproval(owner.Create(t.Context(), approved("FleetApplication", "billing", v1alpha1.AnnotationPromote))))
	})
	t.Run("writing ledgers counts only in Towline's namespace", func(t *testing.T) {
		must(t, needsApproval(as(t, "local").Create(t.Context(), approved("FleetApplication", "billing", v1alpha1.AnnotationPromote))))
	})
}
