//go:build e2e

package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestAutonomousAppIsMirrored(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := newApp(t, l, spoke.Name)
	a.makeAutonomous(spoke)
	first := a.commit(map[string]string{"v1/web.yaml": deployment("first")})
	a.createLocal(spoke, "{automated: {}}")
	a.await(mirrors(spoke, first), shownLocal(spoke, "Healthy"))
	intact := a.intact(spoke)

	a.patch(l.Hub, a.mirror(spoke), "{operation: {sync: {}}, spec: {source: {path: $APP/v2}}}")
	a.await(mirrors(spoke, first))
	must(t, l.Hub.Delete(t.Context(), a.mirror(spoke)))
	a.await(mirrors(spoke, first))
	a.expect(intact, hasPath(spoke, "v1"))

	heal := l.Break(t, "cut", spoke.Name)
	cut := time.Now()
	second := a.commit(map[string]string{"v1/web.yaml": deployment("second")})
	a.await(runs(spoke, "second"), shownLocal(spoke, "Unknown"), mirrorHas(spoke, "Unknown", "status", "health", "status"))
	a.expect(mirrorHas(spoke, first, "status", "sync", "revision"), func(*app) error {
		mirror := a.mirror(spoke)
		must(t, a.read(l.Hub, mirror))
		since, err := time.Parse(time.RFC3339, mirror.GetAnnotations()["towline.io/stale-since"])
		// A busy hub reads the last message late, but well before it could notice the silence.
		if err == nil && since.After(cut.Add(15*time.Second)) {
			err = fmt.Errorf("the mirror is stale since %s, and the link was cut at %s", since, cut)
		}
		return err
	})

	heal()
	a.await(mirrors(spoke, second), shownLocal(spoke, "Healthy"))
	must(t, spoke.Delete(t.Context(), a.application()))
	a.await(noMirror(spoke), shownLocal(spoke, ""))
}

func TestMirrorSurvivesAHubRestart(t *testing.T) {
	l := rough.Own(t)
	spoke := l.Spokes[0]
	a := newApp(t, l, spoke.Name)
	a.makeAutonomous(spoke)
	first := a.commit(map[string]string{"v1/web.yaml": deployment("first")})
	a.createLocal(spoke, "{automated: {}}")
	a.await(mirrors(spoke, first))
	before := a.mirror(spoke)
	must(t, a.read(l.Hub, before))

	reconnected := a.newStream(spoke)
	l.Do(t, "restart", "hub")
	a.await(reconnected)
	a.hold(mirrorHas(spoke, before.GetResourceVersion(), "metadata", "resourceVersion"), shownLocal(spoke, "Healthy"))
	a.await(mirrors(spoke, a.commit(map[string]string{"v1/web.yaml": deployment("second")})))
}

func TestSwitchingModesKeepsWorkloads(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)
	a.never("failed", anyFailed)
	a.expect(shownLocal(spoke, ""), noMirror(spoke))

	for range 2 {
		manage := a.makeAutonomous(spoke)
		a.await(skippedOne, shownLocal(spoke, "Healthy"), mirrorHas(spoke, "Healthy", "status", "health", "status"), showsProject(spoke, "demo"))
		a.expect(intact)

		manage()
		a.await(healthy(1), inMode(spoke.Name, v1alpha1.ModeManaged, false), shownLocal(spoke, ""), noMirror(spoke))
		a.expect(intact)
	}
}

func TestManagedClusterShowsWhatItDoesNotOwn(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := newApp(t, l, spoke.Name)
	a.createLocal(spoke, "{automated: {}}")
	a.await(shownLocal(spoke, "Healthy"))
	a.expect(noMirror(spoke))
}

// makeAutonomous lasts until manage is called or the test ends.
func (a *app) makeAutonomous(spoke *labtest.Cluster) (manage func()) {
	a.t.Helper()
	manage = a.alter(spoke, "spec: {mode: Autonomous}", "spec: {mode: null}")
	a.await(inMode(spoke.Name, v1alpha1.ModeAutonomous, false))
	return manage
}

// mirror returns an empty object that names the hub's mirror of the app's Application on a spoke.
func (a *app) mirror(spoke *labtest.Cluster) *unstructured.Unstructured {
	object := a.application()
	object.SetNamespace(spoke.Name)
	return object
}

// mirrors checks that the mirror is inert and unedited, and shows a finished sync of a commit.
func mirrors(spoke *labtest.Cluster, commit string) check {
	return func(a *app) error {
		mirror := a.mirror(spoke)
		if err := a.read(a.lab.Hub, mirror); err != nil {
			return err
		}
		var got strings.Builder
		fields := jsonpath.New("mirror").AllowMissingKeys(true)
		must(a.t, fields.Parse(
			`{.metadata.annotations.argocd\.argoproj\.io/skip-reconcile}{.metadata.finalizers}{.operation} {.spec.destination.name} {.spec.source.path} `+
				`{.status.sync.status} {.status.sync.revision} {.status.health.status} {.status.operationState.phase} {.status.resources[*].kind}`))
		must(a.t, fields.Execute(&got, mirror.Object))
		if want := fmt.Sprintf("true mirror:%s %s/v1 Synced %s Healthy Succeeded Deployment", spoke.Name, a.name, commit); got.String() != want {
			return fmt.Errorf("the mirror has %q, want %q", &got, want)
		}
		return nil
	}
}

func mirrorHas(spoke *labtest.Cluster, want string, field ...string) check {
	return func(a *app) error {
		mirror := a.mirror(spoke)
		if err := a.read(a.lab.Hub, mirror); err != nil {
			return err
		}
		if got, _, _ := unstructured.NestedString(mirror.Object, field...); got != want {
			return fmt.Errorf("the mirror has %v %q, want %q", field, got, want)
		}
		return nil
	}
}

func noMirror(spoke *labtest.Cluster) check {
	return func(a *app) error { return a.lacks(a.lab.Hub, "mirror", a.mirror(spoke)) }
}

// shownLocal checks the health that a FleetCluster gives for the app's Application as one of its own. Empty is not listed.
func shownLocal(spoke *labtest.Cluster, want string) check {
	return onCluster(spoke.Name, func(a *app, s v1alpha1.FleetClusterStatus) error {
		got := ""
		for _, local := range s.Local.Applications {
			if local.Name == a.name {
				got = local.Health
			}
		}
		if got != want {
			return fmt.Errorf("the local Application is %q, want %q", got, want)
		}
		return nil
	})
}

func showsProject(spoke *labtest.Cluster, name string) check {
	return onCluster(spoke.Name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		if !slices.ContainsFunc(s.Local.Projects, func(p v1alpha1.LocalProject) bool { return p.Name == name && len(p.SourceRepos) > 0 }) {
			return fmt.Errorf("the projects are %+v, want %s", s.Local.Projects, name)
		}
		return nil
	})
}
