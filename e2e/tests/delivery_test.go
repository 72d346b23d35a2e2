//go:build e2e

package tests

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"towline.io/towline/api/v1alpha1"
)

func TestEditsAndCommitsReachEverySpoke(t *testing.T) {
	l := calm.Join(t)
	one, two := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, one.Name, two.Name)
	a.expect(runs(one, "v1"), runs(two, "v1"))

	a.usePath("v2")
	a.towline("status", "--watch", "--timeout=3m").Must(t)
	a.expect(runs(one, "v2"), runs(two, "v2"))

	a.commit(map[string]string{"v2/web.yaml": deployment("v3")})
	a.await(runs(one, "v3"), runs(two, "v3"), healthy(2))
}

func TestRelabelledClusterJoinsAndLeaves(t *testing.T) {
	l := calm.Join(t)
	stays, moves := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, stays.Name)
	intact := a.intact(stays)
	a.expect(noApplication(moves))

	a.join(moves.Name)
	a.await(healthy(2))
	a.expect(runs(moves, "v1"))

	a.leave(moves.Name)
	a.await(healthy(1))
	a.expect(noApplication(moves), noWorkload(moves), intact)
}

// Argo CD itself goes on calling such an Application Healthy.
func TestCommitThatDoesNotRenderIsNeverHealthy(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	a.commit(map[string]string{"v1/web.yaml": unrenderable, "v2/web.yaml": unrenderable})
	a.await(failed(spoke.Name, v1alpha1.LayerRender), counts(v1alpha1.Summary{Selected: 1, Updated: 1, Failed: 1}))
	stop := a.never("healthy", func(s v1alpha1.FleetApplicationStatus) bool { return s.Summary.Healthy > 0 })
	if r := a.towline("status"); r.Code == 0 || mentions(r.Stdout, spoke.Name, "Render") != nil {
		t.Errorf("status hides the failure: %+v", r)
	}

	a.usePath("v2")
	a.await(hasPath(spoke, "v2"), failed(spoke.Name, v1alpha1.LayerRender), counts(v1alpha1.Summary{Selected: 1, Updated: 1, Failed: 1}))
	a.hold(intact)
	stop()

	a.commit(map[string]string{"v2/web.yaml": deployment("v2")})
	a.await(healthy(1), runs(spoke, "v2"))
}

func TestForeignApplicationIsNeverTouched(t *testing.T) {
	l := calm.Join(t)
	taken, free := l.Spokes[0], l.Spokes[1]
	a := newApp(t, l, taken.Name, free.Name)
	a.createLocal(taken, "null")
	a.patch(taken, a.application(), "{metadata: {labels: {team: local}}, spec: {source: {path: $APP/v2}, syncPolicy: {automated: {}}}}")
	a.await(runs(taken, "v2"))
	before, after, intact := a.application(), a.application(), a.intact(taken)
	must(t, a.read(taken, before))

	a.create()
	a.await(failed(taken.Name, v1alpha1.LayerConflict, "not Towline's"), counts(v1alpha1.Summary{Selected: 2, Updated: 2, Healthy: 1, Failed: 1}))
	a.towline("delete", "--yes").Must(t)
	a.expect(deleted, noApplication(free))
	a.hold(intact)

	must(t, a.read(taken, after))
	if !equality.Semantic.DeepEqual(before.Object["spec"], after.Object["spec"]) || len(after.GetFinalizers()) > 0 ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
		t.Errorf("the Application changed from\n%v\nto\n%v", before, after)
	}
}
