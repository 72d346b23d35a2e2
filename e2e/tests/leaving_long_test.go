//go:build e2e && long

package tests

import (
	"errors"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// This is all that Towline asks of OCM. With TOWLINE_OCM_BIN set, OCM's own programs answer.
func TestLongLifeOfAnOnlyCluster(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=1", "--ocm-bin="+os.Getenv("TOWLINE_OCM_BIN"))
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name)

	agent := l.Pid(t, "agent-"+spoke.Name)
	forcedCAChange(a, []string{spoke.Name})
	if l.Pid(t, "agent-"+spoke.Name) != agent {
		t.Error("the change of CAs restarted the agent")
	}
	a.await(runs(spoke, "v2"))
	intact := a.intact(spoke)

	// Without its last cluster the Placement is empty, as a broken one would be.
	a.deselect(spoke)
	a.await(enrollmentHeld("PlacementEmpty"))
	a.hold(enrollmentHeld("PlacementEmpty"), healthy(1))
	l.Towline(t, "approve-removal", "--enrollment", a.labEnrollment().Name, "--namespace="+hubNamespace, "--yes").Must(t)
	a.await(noAgent(spoke), noWorkOrCertificate(spoke))
	a.hold(intact, releasedOn(spoke))

	a.enrolAgain(spoke)
	a.expect(intact)
	a.usePath("v1")
	a.await(healthy(1), runs(spoke, "v1"))
}

func enrollmentHeld(reason string) check {
	return func(a *app) error {
		return hasCondition(a.labEnrollment().Status.Conditions, v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, reason)
	}
}

func noWorkOrCertificate(spoke *labtest.Cluster) check {
	return func(a *app) error {
		work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: spoke.Name, Name: "addon-towline-deploy-0"}}
		certificate := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "towline-towline.io-agent-client-cert"}}
		return errors.Join(a.lacks(a.lab.Hub, "ManifestWork", work), a.lacks(spoke, "certificate", certificate))
	}
}

// Ten finished certificate requests stop OCM from asking again, so twenty rounds show that they are cleaned up.
func TestLongTwentyEnrollmentsAndThenNoHub(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=1", "--simulated=1")
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)
	for range 20 {
		a.unenrol(spoke)
		a.expect(intact, releasedOn(spoke))
		a.enrolAgain(spoke)
	}

	l.Suspend(t, "hub-1")
	labtest.Eventually(t, func() error { return mentions(l.Towline(t, "uninstall", "--dry-run").Must(t), "no hub is running") })
	must(t, mentions(l.Towline(t, "uninstall", "--yes").Must(t), "Not reached: sim-00001, "+spoke.Name))
	l.Hub.Kubectl(t, "delete", "clustermanagementaddon", "towline").Must(t)
	l.Hub.Kubectl(t, "delete", "crd", "fleetapplications.towline.io", "fleetclusters.towline.io", "fleetenrollments.towline.io", "fleetrollouts.towline.io").Must(t)
	must(t, mentions(l.Towline(t, "uninstall").Must(t), "no enrollment, app or cluster"))
	a.await(noAgent(spoke))
	a.hold(intact)
}
