//go:build e2e

package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

const (
	compositeCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: xdatabases.platform.example.io}
spec:
  group: platform.example.io
  scope: Namespaced
  names: {kind: XDatabase, plural: xdatabases}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	composite = `{apiVersion: platform.example.io/v1, kind: XDatabase, metadata: {name: db}, spec: {size: small}}`
	consumer  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: consumer, annotations: {argocd.argoproj.io/sync-wave: "1"}}, data: {a: b}}`
)

// The test plays Crossplane's part.
func TestSettingsReachCanariesFirstAndJudgeComposites(t *testing.T) {
	l := rough.Own(t)
	first, second := l.Spokes[0], l.Spokes[1]
	a := newCompositeApp(t, l, first, second)
	a.patch(first, argoCDConfig(), "data: {ui.bannercontent: ours}")
	a.editArgoCD(`{settings: {compareOptions: {ignoreAggregatedRoles: true}},
		settingsRollout: {canarySelector: {matchLabels: {name: spoke-1}}, soak: 1h}}`)
	a.await(hasKeys(first, "resource.compareoptions", "ui.bannercontent"))
	a.editArgoCD(`{settings: null}`)
	a.await(hasKeys(first, "ui.bannercontent"))

	a.editArgoCD(`{settings: {presets: [{name: Crossplane, groups: [platform.example.io]}]},
		settingsRollout: {canarySelector: {matchLabels: {name: spoke-1}}, soak: 1h}}`)
	a.await(settingsAre("Soaking", first.Name))
	a.expect(hasKeys(first, "resource.customizations", "ui.bannercontent"), hasKeys(second))

	a.create(`{template: {spec: {source: {path: $APP/db}}},
		rollout: {waves: [{name: first, selector: {matchLabels: {name: spoke-1}}}, {name: rest}]}}`)
	a.await(compositeIs(first, "Progressing"))
	a.expect(noConsumer(first), noApplication(second))

	conditions := func(text string) { a.patch(first, a.composite(), "status: {conditions: "+text+"}") }
	conditions(`[{type: Synced, status: "True"}, {type: Ready, status: "True", reason: Available}]`)
	a.await(compositeIs(first, "Healthy"), healthy(2))
	must(t, a.read(first, a.consumer()))

	conditions(`[{type: Synced, status: "False", message: no such composition}, {type: Ready, status: "True"}]`)
	a.await(compositeIs(first, "Degraded"), failed(first.Name, v1alpha1.LayerWorkload))
	a.editArgoCD(`{settingsRollout: {soak: 0s}}`)
	a.await(settingsAre("Halted", a.id(), first.Name, "revert the spec"))
	a.expect(hasKeys(second))

	conditions(`[{type: Synced, status: "True"}, {type: Ready, status: "True"}]`)
	a.await(settingsAre("RolledOut"))
	a.expect(hasKeys(second, "resource.customizations"))

	a.editArgoCD(`{settings: {healthChecks: [{kind: Service, lua: "if then"}]}}`)
	a.await(settingsAre("Invalid", "healthChecks[0]", "line:1"))
	a.expect(hasKeys(first, "resource.customizations", "ui.bannercontent"))

	a.removeSettings()
	a.expect(hasKeys(first, "ui.bannercontent"), hasKeys(second))
	a.patch(first, argoCDConfig(), "data: {ui.bannercontent: null}")
}

func newCompositeApp(t *testing.T, l *labtest.Lab, spokes ...*labtest.Cluster) *app {
	t.Helper()
	a := newApp(t, l)
	for _, spoke := range spokes {
		spoke.ApplyYAML(t, compositeCRD).Must(t)
		a.join(spoke.Name)
	}
	a.commit(map[string]string{"db/db.yaml": composite, "db/consumer.yaml": consumer})
	return a
}

// editArgoCD merges YAML into the spec.argoCD of the lab's enrollment.
func (a *app) editArgoCD(text string) {
	a.t.Helper()
	a.patch(a.lab.Hub, a.labEnrollment(), "spec: {argoCD: "+text+"}")
}

// removeSettings removes all settings from the clusters, and then from the enrollment.
func (a *app) removeSettings() {
	a.t.Helper()
	a.editArgoCD(`{settings: {presets: null, healthChecks: null, ignoreDifferences: null, knownTypeFields: null, compareOptions: null, trackingMethod: null}}`)
	a.await(settingsAre("RolledOut"))
	a.editArgoCD(`{settings: null, settingsRollout: null}`)
}

func settingsAre(reason string, fragments ...string) check {
	status := metav1.ConditionFalse
	if reason == "RolledOut" {
		status = metav1.ConditionTrue
	}
	return func(a *app) error {
		enrollment := a.labEnrollment()
		current := slices.DeleteFunc(enrollment.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != enrollment.Generation })
		return hasCondition(current, v1alpha1.ConditionSettingsUpToDate, status, reason, fragments...)
	}
}

func argoCDConfig() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: "argocd-cm"}}
}

func hasKeys(spoke *labtest.Cluster, want ...string) check {
	return func(a *app) error {
		config := argoCDConfig()
		if err := a.read(spoke, config); err != nil {
			return err
		}
		if got := slices.Sorted(maps.Keys(config.Data)); !slices.Equal(got, want) {
			return fmt.Errorf("argocd-cm on %s has the keys %q, want %q", spoke.Name, got, want)
		}
		return nil
	}
}

func (a *app) composite() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	must(a.t, object.UnmarshalJSON(a.json(composite)))
	object.SetNamespace(a.name)
	return object
}

func (a *app) consumer() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: "consumer"}}
}

func noConsumer(spoke *labtest.Cluster) check {
	return func(a *app) error {
		if err := a.read(spoke, a.consumer()); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the next sync wave did not wait"), err)
		}
		return nil
	}
}

// compositeIs checks the health that Argo CD gives the composite resource.
func compositeIs(spoke *labtest.Cluster, want string) check {
	return func(a *app) error {
		object := a.application()
		if err := a.read(spoke, object); err != nil {
			return err
		}
		resources, _, _ := unstructured.NestedSlice(object.Object, "status", "resources")
		for _, resource := range resources {
			resource := resource.(map[string]any)
			if health, _, _ := unstructured.NestedString(resource, "health", "status"); resource["kind"] == "XDatabase" && health == want {
				return nil
			}
		}
		return fmt.Errorf("the composite resource on %s is not %s: %v", spoke.Name, want, resources)
	}
}
