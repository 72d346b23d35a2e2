//go:build e2e

package tests

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

func anyFailed(s v1alpha1.FleetApplicationStatus) bool { return s.Summary.Failed > 0 }

func TestCutLinkIsStaleOnBothEnds(t *testing.T)    { testLostLink(t, "cut") }
func TestFrozenLinkIsStaleOnBothEnds(t *testing.T) { testLostLink(t, "freeze") }

func testLostLink(t *testing.T, verb string) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name, bystander)
	a.await(hubLink(spoke, "Connected"))
	intact := a.intact(spoke)
	a.never("failed", anyFailed)

	heal := l.Break(t, verb, spoke.Name)
	broken := time.Now()
	a.usePath("v2")
	a.await(
		stale(spoke.Name),
		counts(v1alpha1.Summary{Selected: 2, Updated: 1, Healthy: 1, Stale: 1}),
		clusterCondition(spoke.Name, v1alpha1.ConditionConnected, metav1.ConditionFalse, "StreamEnded"),
		clusterCondition(spoke.Name, v1alpha1.ConditionFresh, metav1.ConditionFalse, "LinkSilent"),
		hubLink(spoke, "Stale"))
	t.Logf("both ends were stale after %s", time.Since(broken).Round(time.Second))
	a.expect(intact, runs(spoke, "v1"))

	heal()
	a.await(healthy(2), runs(spoke, "v2"), hubLink(spoke, "Connected"))
}

func TestStoppedArgoCDIsStale(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)
	a.never("failed", anyFailed)

	resume := l.Suspend(t, "argocd-controller-"+spoke.Name)
	a.await(
		stale(spoke.Name, "Argo CD is not reconciling"),
		counts(v1alpha1.Summary{Selected: 1, Updated: 1, Stale: 1}),
		condition(v1alpha1.ConditionReady, metav1.ConditionUnknown, "ClustersStale"),
		clusterCondition(spoke.Name, v1alpha1.ConditionFresh, metav1.ConditionFalse, "ArgoCDNotReconciling"),
		clusterCondition(spoke.Name, v1alpha1.ConditionConnected, metav1.ConditionTrue, "StreamOpen"),
		hubLink(spoke, "Connected"))
	if r := a.towline("status"); r.Code == 0 {
		t.Errorf("status passes a stale app: %+v", r)
	}

	resume()
	a.await(healthy(1))
	a.expect(intact)
}
