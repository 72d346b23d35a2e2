package command

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

func TestApproveRemoval(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	f.run(1, "approve-removal", "orders").logs("nothing to approve")

	f.report(app, held)
	f.run(1, "approve-removal", "orders", "--id", "older").logs("the held set is abc123")
	f.run(1, "approve-removal", "orders", "--id", "").logs("nothing was approved")
	f.terminal = "\n"
	f.run(1, "approve-removal", "orders").prints("edge-1, edge-2 and 1 more").logs("its workloads. Approve? [y/N]", "not confirmed")
	f.wantAnnotation(app, v1alpha1.AnnotationApproveRemoval, "")

	f.run(0, "approve-removal", "orders", "--id", "abc123").prints("OverBudget: too many", "Approved set abc123")
	f.wantAnnotation(app, v1alpha1.AnnotationApproveRemoval, "abc123")
	if app.Generation != 1 {
		t.Errorf("the approval changed the spec: %+v", app.Spec)
	}
	f.run(1, "status", "orders").prints("It is approved")
	f.run(0, "approve-removal", "orders", "--yes")
}

func TestApproveRemovalOfEnrollment(t *testing.T) {
	f := newFixture(t)
	e := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "all"}}
	e.Spec.PlacementRef.Name = "all"
	f.create(e)
	e.Status.HeldRemoval = &v1alpha1.HeldRemoval{ID: "def456", Count: 1, Clusters: []string{"edge-1"}}
	f.must(f.api.Status().Update(t.Context(), e))
	f.run(0, "approve-removal", "--enrollment", "all", "--namespace=").prints("their workloads keep running")
	f.wantAnnotation(e, v1alpha1.AnnotationApproveRemoval, "def456")
}

func TestApproveRemovalOfApplicationSet(t *testing.T) {
	f := newFixture(t)
	ledger := &v1alpha1.FleetRollout{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "set"}, Spec: v1alpha1.FleetRolloutSpec{
		Application: v1alpha1.ApplicationRef{Kind: v1alpha1.KindApplicationSet, Namespace: f.ns, Name: "orders"}, Format: 1, Payload: []byte("x"),
		HeldRemoval: &v1alpha1.HeldApplications{Message: "too many", HeldRemoval: v1alpha1.HeldRemoval{ID: "abc123", Count: 1, Clusters: []string{"edge-1"}}},
	}}
	f.create(ledger)
	f.run(1, "approve-removal", "application:orders").logs("nothing to approve", f.ns+"/applicationset:orders")
	f.run(1, "approve-removal", "applicationset:orders", "--id", "older").logs("the held set is abc123")
	f.wantAnnotation(ledger, v1alpha1.AnnotationApproveRemoval, "")
	f.run(0, "approve-removal", f.ns+"/applicationset:orders").prints("too many", "edge-1", "Approved set abc123")
	f.wantAnnotation(ledger, v1alpha1.AnnotationApproveRemoval, "abc123")
	f.run(1, "status", "application:orders").logs("argocd app get " + f.ns + "/orders")
}

func TestDeleteWaitsForEveryCluster(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	f.terminal = "no\n"
	f.run(1, "delete", "orders").prints("3 clusters will lose", "policy Delete").logs("not confirmed")
	if f.refresh(app); app.DeletionTimestamp != nil {
		t.Fatal("deleted without consent")
	}

	f.terminal = "Y\r\n"
	run := f.start("delete", "orders")
	run.awaitLog("has not yet ordered the removal")
	f.report(app, `{summary: {leaving: 1}, clusters: [{name: edge-2, state: Stale}]}`)
	run.awaitLog("towline forget edge-2")
	f.timesOut("1 cluster not confirmed", "delete", "orders").logs("is not gone after", "The deletion carries on")
	run.omits("Deleted")
	f.release(app)
	run.exits(0).prints("Deleted " + f.ns + "/orders.")
}

func TestDeleteWithoutWaiting(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	app.Spec.Removal.Policy = v1alpha1.RemovalOrphan
	f.must(f.api.Update(t.Context(), app))
	f.run(0, "delete", "orders", "--wait=false").prints("leaves its workloads running", "may be out of date", "Deletion has begun")
	if f.refresh(app); app.DeletionTimestamp == nil {
		t.Error("not deleted")
	}
}

func TestDeleteKeepsToTheBudget(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", `{heldRemoval: {id: earlier, count: 1}}`)
	approving := f.app("billing", `{heldRemoval: {id: earlier, count: 1}}`)

	run := f.start("delete", "orders")
	run.awaitLog("Waiting")
	f.report(app, held)
	run.exits(1).logs("its budget holds the removal", "--id abc123")
	f.wantAnnotation(app, v1alpha1.AnnotationApproveRemoval, "")

	run = f.start("delete", "billing", "--approve-removal")
	run.awaitLog("Waiting")
	f.wantAnnotation(approving, v1alpha1.AnnotationApproveRemoval, "")
	f.report(approving, held)
	apitest.Eventually(t, func() error { return run.out.holds("Approved the removal") })
	f.wantAnnotation(approving, v1alpha1.AnnotationApproveRemoval, "abc123")
	f.release(approving)
	run.exits(0)
}

func TestForget(t *testing.T) {
	f := newFixture(t)
	up, down := f.cluster("up", connected), f.cluster("down", silent)
	f.run(0, "forget", down.Name).prints("keeps running")
	f.wantAnnotation(down, v1alpha1.AnnotationForget, "7")
	f.run(0, "get", "cluster", down.Name).prints("Forgotten")

	f.run(1, "forget", up.Name).logs("is connected")
	f.killHub()
	f.run(1, "forget", up.Name).logs("was connected when its hub replica stopped")
	f.wantAnnotation(up, v1alpha1.AnnotationForget, "")
}

func TestResume(t *testing.T) {
	f := newFixture(t)
	const stalled = `{epoch: e1, conditions: [{type: Stalled, status: "True", reason: %s}]}`
	app := f.app("orders", fmt.Sprintf(stalled, "InvalidTemplate"))
	f.run(1, "resume", "orders").logs("nothing to resume")
	f.wantAnnotation(app, v1alpha1.AnnotationTakeOver, "")

	f.report(app, fmt.Sprintf(stalled, v1alpha1.ReasonHubBehind))
	f.run(1, "status", "orders").prints("towline resume orders")
	f.run(0, "resume", "orders").prints("Resumed")
	f.wantAnnotation(app, v1alpha1.AnnotationTakeOver, "e1")
}
