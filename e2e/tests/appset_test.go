//go:build e2e

package tests

import (
	"context"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/e2e/internal/labtest"
)

// appSet is one test's ApplicationSet, in place of its app's FleetApplication. It has a Placement in Argo CD's namespace.
type appSet struct{ *app }

// newAppSet prepares all but the ApplicationSet, which is deleted when the test ends.
func newAppSet(t *testing.T, l *labtest.Lab, clusters ...string) appSet {
	t.Helper()
	s := appSet{newApp(t, l, clusters...)}
	placement := s.placement()
	placement.Namespace = argoCDNamespace
	must(t, l.Hub.Create(t.Context(), placement))
	t.Cleanup(func() {
		ctx, set := context.Background(), s.object() // the test's own has ended
		if t.Failed() && l.Hub.Get(ctx, client.ObjectKeyFromObject(set), set) == nil {
			status, _ := yaml.Marshal(set.Object["status"])
			t.Logf("the status of ApplicationSet %s in %s:\n%s", s.name, l.Dir, status)
		}
		must(t, client.IgnoreNotFound(l.Hub.Delete(ctx, set)))
		must(t, client.IgnoreNotFound(l.Hub.Delete(ctx, placement)))
	})
	awaitDecision(t, l, s.name)
	return s
}

// awaitDecision is for a generator, which fails without one. Its controller then tries again only after three minutes.
func awaitDecision(t *testing.T, l *labtest.Lab, placement string) {
	t.Helper()
	labtest.Eventually(t, func() error {
		var decisions clusterv1beta1.PlacementDecisionList
		err := l.Hub.List(t.Context(), &decisions, client.InNamespace(argoCDNamespace), client.MatchingLabels{clusterv1beta1.PlacementLabel: placement})
		if err == nil && len(decisions.Items) == 0 {
			return fmt.Errorf("no decision for Placement %s", placement)
		}
		return err
	})
}

// onPlacement is the generator of the test's Placement.
const onPlacement = `{clusterDecisionResource: {
  configMapRef: acm-placement, requeueAfterSeconds: 2,
  labelSelector: {matchLabels: {cluster.open-cluster-management.io/placement: $APP}}}}`

// create makes the ApplicationSet as for RHACM's pull model, with any YAML merged into its spec.
func (s appSet) create(specs ...string) {
	s.t.Helper()
	object := s.app.object(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: $APP
  namespace: argocd
  # The repo-server's cached refs may lack the test's branch, which would fail a git generator for three minutes.
  annotations: {argocd.argoproj.io/application-set-refresh: "true"}
spec:
  generators: [`+onPlacement+`]
  template:
    metadata:
      name: $APP-{{name}}
      labels:
        apps.open-cluster-management.io/pull-to-ocm-managed-cluster: "true"
      annotations:
        apps.open-cluster-management.io/ocm-managed-cluster: "{{name}}"
        argocd.argoproj.io/skip-reconcile: "true"
        towline.io/removal-grace: 1s
        towline.io/removal-budget: 100%
    spec:
      project: demo
      source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v1}
      destination: {server: "{{server}}", namespace: $APP}
      syncPolicy: {automated: {prune: true, selfHeal: true}}
`, underSpec(specs)...)
	must(s.t, s.lab.Hub.Create(s.t.Context(), object, client.FieldValidation(metav1.FieldValidationStrict)))
}

// edit merges YAML into the ApplicationSet's spec.
func (s appSet) edit(spec string) {
	s.t.Helper()
	s.patch(s.lab.Hub, s.object(), "spec: "+spec)
}

// object returns an empty object that names the ApplicationSet.
func (s appSet) object() *unstructured.Unstructured {
	object := s.application()
	object.SetKind("ApplicationSet")
	return object
}

// generated returns an empty object that names Application $APP-suffix, on the hub or on a spoke.
func (a *app) generated(suffix string) *unstructured.Unstructured {
	object := a.application()
	object.SetName(a.name + "-" + suffix)
	return object
}

// reported checks the status of Application $APP-suffix on the hub.
func reported(suffix, sync, health string) check {
	return func(a *app) error {
		object := a.generated(suffix)
		if err := a.read(a.lab.Hub, object); err != nil {
			return err
		}
		gotSync, _, _ := unstructured.NestedString(object.Object, "status", "sync", "status")
		gotHealth, _, _ := unstructured.NestedString(object.Object, "status", "health", "status")
		if gotSync != sync || gotHealth != health {
			return fmt.Errorf("%s on the hub is not %s and %s: %v", object.GetName(), sync, health, object.Object["status"])
		}
		return nil
	}
}

// generates checks that the ApplicationSet owns just these Applications, by their suffixes in order.
func generates(suffixes ...string) check {
	return func(a *app) error {
		var all metav1.PartialObjectMetadataList
		all.SetGroupVersionKind(a.application().GroupVersionKind().GroupVersion().WithKind("ApplicationList"))
		if err := a.lab.Hub.List(a.t.Context(), &all, client.InNamespace(argoCDNamespace)); err != nil {
			return err
		}
		var got []string
		for _, object := range all.Items {
			if owner := metav1.GetControllerOf(&object); owner != nil && owner.Name == a.name {
				got = append(got, object.Name)
			}
		}
		if !slices.EqualFunc(got, suffixes, func(name, suffix string) bool { return name == a.name+"-"+suffix }) {
			return fmt.Errorf("the ApplicationSet has %v, want those for %v", got, suffixes)
		}
		return nil
	}
}
