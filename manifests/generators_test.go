package manifests_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

func TestGeneratorsOff(t *testing.T) {
	t.Parallel()
	all := render(t, "--set=argoCD.generators=false")
	for key := range all {
		if strings.Contains(key, "generator") {
			t.Errorf("the chart still has %s", key)
		}
	}
	if args := hubPod(t, all).Spec.Containers[0].Args; !slices.Contains(args, "--generators=false") {
		t.Errorf("the hub gets %q", args)
	}
}

func TestHubWritesOnlyItsOwnForGenerators(t *testing.T) {
	const namespace = "gitops"
	ctx, admin, hub := t.Context(), as(t, ""), as(t, hubAccount)
	must(t, admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	for key, object := range render(t, "--set=argoCD.namespace="+namespace) {
		if o := (&unstructured.Unstructured{Object: object}); strings.Contains(key, "generator") {
			o.SetName(o.GetName() + "-" + namespace) // another test installs the policy under its own name
			for _, path := range [][]string{{"roleRef", "name"}, {"spec", "policyName"}} {
				if _, found, _ := unstructured.NestedString(object, path...); found {
					must(t, unstructured.SetNestedField(object, o.GetName(), path...))
				}
			}
			must(t, admin.Create(ctx, o, client.FieldValidation("Strict")))
		}
	}
	secret := func(name, cluster string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster", v1alpha1.LabelCluster: cluster},
		}}
	}
	configMap := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	patch := func(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
	refused := func(err error) error {
		if err == nil || !strings.Contains(err.Error(), "Towline's hub may") {
			return errors.Join(errors.New("the policy did not refuse it"), err)
		}
		return nil
	}
	apitest.Eventually(t, func() error { return refused(hub.Create(ctx, configMap("argocd-rbac-cm"), client.DryRunAll)) })
	must(t, hub.Create(ctx, configMap("acm-placement")))

	own, theirs, taken, token := secret("a-towline-cluster", "a"), secret("theirs", "b"), secret("c-towline-cluster", "c"), secret("d-towline-cluster", "d")
	taken.StringData = map[string]string{"config": "{}"}
	token.Type, token.Annotations = corev1.SecretTypeServiceAccountToken, map[string]string{corev1.ServiceAccountNameKey: "argocd-server"}
	must(t, errors.Join(hub.Create(ctx, own), admin.Create(ctx, theirs), admin.Create(ctx, taken)))
	for what, err := range map[string]error{
		"make a token":        hub.Create(ctx, token),
		"add a credential":    hub.Patch(ctx, own, patch(`{"stringData": {"config": "{}"}}`)),
		"change the type":     hub.Patch(ctx, own, patch(`{"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}}`)),
		"drop a credential":   hub.Patch(ctx, taken, patch(`{"data": null}`)),
		"delete a credential": hub.Delete(ctx, taken),
		"change another's":    hub.Patch(ctx, theirs, patch(`{"stringData": {"name": "x"}}`)),
		"delete another's":    hub.Delete(ctx, theirs),
	} {
		if err := refused(err); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	must(t, hub.Patch(ctx, own, patch(`{"metadata": {"labels": {"env": "prod"}}, "stringData": {"name": "a"}}`)))
	must(t, hub.Delete(ctx, own))
}
