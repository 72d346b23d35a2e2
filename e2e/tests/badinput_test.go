//go:build e2e

package tests

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

func TestAPIServerRefusesWhatItCanSee(t *testing.T) {
	l := calm.Join(t)
	r := l.Hub.ApplyYAML(t, `
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: refused, namespace: demo}
spec:
  placementRef: {name: any}
  template: {spec: {project: demo}}
  removal: {grace: soon, budget: 150%}
`)
	if err := mentions(r.Stderr, "spec.removal.grace", "such as 90s", "spec.removal.budget", "0% to 100%"); r.Code == 0 || err != nil {
		t.Errorf("exit status %d: %v", r.Code, err)
	}
}

func TestTemplateErrorKeepsWhatRuns(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	a.usePath("{{ .cluster.name")
	a.await(condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "InvalidTemplate", "spec.source.path"))
	a.hold(intact, hasPath(spoke, "v1"))

	a.usePath("v2")
	a.await(healthy(1), runs(spoke, "v2"))
}

func TestMissingLabelFailsOnlyThatCluster(t *testing.T) {
	l := calm.Join(t)
	has, lacks := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, has.Name, lacks.Name)
	intact := a.intact(lacks)
	a.label("{track: v2}", has.Name)
	a.label("{track: null}", lacks.Name)

	a.usePath("{{ .cluster.labels.track }}")
	a.await(failed(lacks.Name, v1alpha1.LayerTemplate, "spec.source.path", "track"), counts(v1alpha1.Summary{Selected: 2, Updated: 1, Healthy: 1, Failed: 1}))
	a.expect(runs(has, "v2"), intact, hasPath(lacks, "v1"))

	a.label("{track: v2}", lacks.Name)
	a.await(healthy(2), runs(lacks, "v2"))
}

func TestUnknownFieldNamesTheRightOne(t *testing.T) {
	l := calm.Join(t)
	good, bad := l.Spokes[0], l.Spokes[1]
	a, other := ship(t, l, good.Name, bad.Name), newApp(t, l, bad.Name)
	intact := a.intact(bad)

	a.edit(`{
  template: {spec: {source: {path: $APP/v2}}},
  overrides: [{
    selector: {matchLabels: {name: ` + bad.Name + `}},
    patch: {spec: {syncPolicy: {ignoreDifferences: [{kind: Deployment, jsonPointers: [/spec/replicas]}]}}}}]}`)
	a.await(
		failed(bad.Name, v1alpha1.LayerSpec, "spec.syncPolicy.ignoreDifferences", "use spec.ignoreDifferences"),
		runs(good, "v2"))
	other.create()
	other.await(healthy(1))
	a.expect(intact, hasPath(bad, "v1"))

	a.edit("{overrides: null}")
	a.await(healthy(2), runs(bad, "v2"))
}

func TestMissingPlacementNamesTheNamespace(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	// There is a Placement of this name, in Towline's own namespace.
	a.edit("{placementRef: {name: lab}}")
	a.await(
		condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "PlacementNotFound", `"lab"`, `namespace "demo"`),
		condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, "PlacementNotFound"))
	a.hold(intact, noApplication(l.Spokes[1]))

	a.edit("{placementRef: {name: $APP}}")
	a.await(healthy(1))
}
