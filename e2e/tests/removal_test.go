//go:build e2e

package tests

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

func TestDeleteTakesTheWorkloads(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := ship(t, l, spoke.Name)

	a.towline("delete", "--yes").Must(t)
	a.expect(deleted, noApplication(spoke), noWorkload(spoke))
}

func TestOrphanLeavesTheWorkloads(t *testing.T) {
	l := calm.Join(t)
	one, two := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, one.Name, two.Name)
	keptOne, keptTwo := a.sameWorkload(one), a.sameWorkload(two)
	a.edit("{removal: {policy: Orphan}}")
	a.await(healthy(2))

	a.leave(two.Name)
	a.await(healthy(1))
	a.towline("delete", "--yes").Must(t)
	a.hold(deleted, noApplication(one), noApplication(two), keptOne, keptTwo)
}

func TestRemovalOverBudgetWaitsForApproval(t *testing.T) {
	l := calm.Join(t)
	stays, leaves := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, stays.Name, leaves.Name)
	stayed, waiting := a.intact(stays), a.intact(leaves)
	a.edit("{removal: {budget: 0}}")
	a.await(healthy(2))

	a.leave(leaves.Name)
	held := condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, "BudgetExceeded", "1 of 2 clusters", "towline approve-removal "+a.name)
	a.await(held)
	if r := a.towline("approve-removal", "--id=another"); r.Code == 0 {
		t.Errorf("an approval of another set passed: %+v", r)
	}
	a.hold(held, waiting)

	must(t, mentions(a.towline("approve-removal", "--id="+a.hub.Status.HeldRemoval.ID).Must(t), leaves.Name))
	a.await(healthy(1), condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionFalse, "NothingHeld"))
	a.expect(noApplication(leaves), noWorkload(leaves), stayed)

	// The approval is spent, and deleting the app does not get round the budget.
	if r := a.towline("delete", "--yes"); r.Code == 0 || mentions(r.Stderr, "approve-removal") != nil {
		t.Errorf("delete did not stop at the budget: %+v", r)
	}
	a.hold(stayed)
	a.towline("approve-removal").Must(t)
	a.await(deleted, noApplication(stays), noWorkload(stays))
}

func TestEmptyPlacementRemovesNothing(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	a.leave(spoke.Name)
	a.await(condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, "PlacementEmpty"))
	a.hold(intact)

	a.join(spoke.Name)
	a.await(healthy(1), condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionFalse, "NothingHeld"))
	a.expect(intact)
}
