//go:build e2e

package tests

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

var skippedOne = counts(v1alpha1.Summary{Selected: 1, Skipped: 1})

func TestAdoptionIsOptInAndVisible(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.createLocal(spoke, "{automated: {}}")
	a.await(runs(spoke, "v1"))
	intact := a.intact(spoke)

	a.create()
	a.await(failed(spoke.Name, v1alpha1.LayerConflict, "adopt"))
	a.edit("{adopt: true}")
	a.await(failed(spoke.Name, v1alpha1.LayerConflict, "project"))

	a.patch(spoke, a.application(), "spec: {project: demo}")
	a.await(counts(v1alpha1.Summary{Selected: 1, Updated: 1, Healthy: 1, Adopted: 1}))
	a.expect(intact)
	must(t, mentions(a.towline("status").Must(t), "1 adopted"))
	must(t, mentions(spoke.Kubectl(t, "get", "application", a.name, "-n", argoCDNamespace, "-o", "yaml").Must(t), "towline.io/adopted"))
}

func TestBrokenGlassHoldsWithTheHubAway(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	heal := l.Break(t, "cut", spoke.Name)
	a.patch(spoke, a.application(), "{metadata: {annotations: {towline.io/break-glass: incident 42}}, spec: {source: {path: $APP/v2}}}")
	a.await(runs(spoke, "v2"))
	l.Do(t, "restart", "agent/"+spoke.Name)
	a.hold(hasPath(spoke, "v2"))

	heal()
	a.await(skippedOne, listed(spoke.Name, v1alpha1.AppSkipped, "", []string{"incident 42"}))
	must(t, mentions(a.towline("status").Stdout, "1 skipped", "incident 42"))
	refusal(t, a.towline("sync"), "did not succeed")
	a.expect(hasPath(spoke, "v2"), commandIs(spoke.Name, v1alpha1.CommandRefused))

	a.patch(spoke, a.application(), "metadata: {annotations: {towline.io/break-glass: null}}")
	a.await(healthy(1), runs(spoke, "v1"))
}

func TestSuspendedClusterIsLeftAlone(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	lift := a.alter(spoke, "spec: {suspended: true}", "spec: {suspended: null}")
	a.await(skippedOne, agentSays(spoke, "suspended", "true"))
	must(t, mentions(l.Towline(t, "get", "clusters", spoke.Name).Must(t), "Managed,Suspended"))

	a.patch(spoke, a.application(), "spec: {source: {path: elsewhere}}")
	a.usePath("v2")
	refusal(t, a.towline("sync"), "did not succeed")
	a.await(skippedOne)
	a.hold(runs(spoke, "v1"), func(*app) error {
		return mentions(spoke.Kubectl(t, "get", "application", a.name, "-n", argoCDNamespace, "-o", "jsonpath={.spec.source.path}").Stdout, "elsewhere")
	})

	lift()
	a.await(healthy(1), runs(spoke, "v2"))
}

func TestOwnersLockOverrulesTheHub(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	a.configure(spoke, "{mode: Managed}")
	a.await(inMode(spoke.Name, v1alpha1.ModeManaged, true))
	a.alter(spoke, "spec: {mode: Autonomous}", "spec: {mode: null}")
	a.usePath("v2")
	a.await(healthy(1), runs(spoke, "v2"), inMode(spoke.Name, v1alpha1.ModeManaged, true))
	intact := a.intact(spoke)

	a.configure(spoke, "{mode: Autonomous}")
	a.alter(spoke, "spec: {mode: Managed}", "spec: {mode: null}")
	a.await(skippedOne, inMode(spoke.Name, v1alpha1.ModeAutonomous, true))
	must(t, mentions(l.Towline(t, "get", "clusters", spoke.Name).Must(t), "Autonomous,Locked"))
	a.usePath("v1")
	a.await(skippedOne)
	a.hold(intact, hasPath(spoke, "v2"), inMode(spoke.Name, v1alpha1.ModeAutonomous, true))
}

// alter merges YAML into a FleetCluster, until restore is called or the test ends.
func (a *app) alter(spoke *labtest.Cluster, change, back string) (restore func()) {
	a.t.Helper()
	cluster := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: spoke.Name}}
	a.patch(a.lab.Hub, cluster, change)
	restore = func() {
		must(a.t, a.lab.Hub.Patch(context.Background(), cluster, client.RawPatch(types.MergePatchType, a.json(back))))
	}
	a.t.Cleanup(restore)
	return restore
}

// configure sets what a spoke's owner tells its agent, until the test ends.
func (a *app) configure(spoke *labtest.Cluster, data string) {
	a.t.Helper()
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "towline-agent-config"}}
	must(a.t, client.IgnoreAlreadyExists(spoke.Create(a.t.Context(), config)))
	a.patch(spoke, config, "data: "+data)
	a.t.Cleanup(func() {
		ctx := context.Background() // the test's own has ended
		must(a.t, client.IgnoreNotFound(spoke.Delete(ctx, config)))
		labtest.Eventually(a.t, func() error {
			var cluster v1alpha1.FleetCluster
			if err := a.lab.Hub.Get(ctx, client.ObjectKey{Name: spoke.Name}, &cluster); err != nil || !cluster.Status.ModeLocked {
				return err
			}
			return fmt.Errorf("the mode of %s is still locked", spoke.Name)
		})
	})
}

func inMode(cluster string, mode v1alpha1.Mode, locked bool) check {
	return onCluster(cluster, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		if s.Mode != mode || s.ModeLocked != locked {
			return fmt.Errorf("the mode is %q, locked %t; want %s, %t", s.Mode, s.ModeLocked, mode, locked)
		}
		return nil
	})
}

func agentSays(spoke *labtest.Cluster, key, want string) check {
	return func(a *app) error {
		status := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "towline-agent-status"}}
		if err := a.read(spoke, status); err != nil || status.Data[key] == want {
			return err
		}
		return fmt.Errorf("the agent of %s says %v, want %s for %s", spoke.Name, status.Data, want, key)
	}
}
