//go:build e2e && long

package tests

import (
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

// Ten finished certificate requests stop OCM from asking again, so twenty rounds show that they are cleaned up.
func TestLongTwentyEnrolmentsAndThenNoHub(t *testing.T) {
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
	must(t, mentions(l.Towline(t, "uninstall").Must(t), "no enrolment, app or cluster"))
	a.await(noAgent(spoke))
	a.hold(intact)
}
