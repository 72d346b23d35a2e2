package spoke

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
)

func cascading(live *argo.Application) bool {
	return live.DeletionTimestamp != nil && slices.Contains(live.Finalizers, resourcesFinalizer)
}

func TestACascadeStopsTheSyncAndWaitsForArgoCD(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.edit(`{"operation":{"sync":{}},"status":{"operationState":{"phase":"Running","operation":{},"startedAt":"2026-01-01T00:00:00Z"}}}`)
	c.orderRemoval(orders, 2, true)
	c.reports(orders, 2, removing)
	c.restart()
	c.reports(orders, 2, removing)
	if live := c.live(); !cascading(live) || live.Status.OperationState.Phase != "Terminating" {
		t.Fatalf("the Application: %+v", live)
	}
	c.edit(`{"metadata":{"finalizers":null}}`)
	c.reports(orders, 2, removed)

	c.restart()
	c.order(orders, 1, spec("v1"))
	c.until(func() (any, bool) { r := c.report(orders); return r, r.GetRefused() != nil })
	if c.live() != nil {
		t.Error("a late order brought the Application back")
	}
}

func TestAnOrderDuringACascadeWaitsForItsEnd(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.orderRemoval(orders, 2, true)
	c.becomes(cascading)
	c.order(orders, 3, spec("v3"))
	c.reports(orders, 3, progressing)
	if live := c.live(); !cascading(live) {
		t.Fatalf("the Application: %+v", live)
	}
	c.edit(`{"metadata":{"finalizers":null}}`)
	c.runs(spec("v3"))
}

func TestOrphaningLeavesArgoCDNothingToDelete(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.edit(`{"metadata":{"finalizers":["` + resourcesFinalizer + `","` + postDeleteFinalizer + `/cleanup","example.com/theirs"]}}`)
	c.orderRemoval(orders, 2, false)
	c.becomes(func(live *argo.Application) bool { return live.DeletionTimestamp != nil })
	if got := c.live().Finalizers; !slices.Equal(got, []string{"example.com/theirs"}) {
		t.Errorf("finalizers: %v", got)
	}
	c.edit(`{"metadata":{"finalizers":null}}`)
	c.reports(orders, 2, removed)
}

func TestALostRecordRemovesNothing(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	uid := c.live().UID
	loseRecords := func() {
		c.must(c.user.ConfigMaps.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	loseRecords()
	c.until(func() (any, bool) {
		list, err := c.user.ConfigMaps.List(t.Context(), metav1.ListOptions{})
		return list, err == nil && len(list.Items) == 1
	})

	c.stop()
	loseRecords()
	c.restart()
	c.order(orders, 1, spec("v1"))
	c.reports(orders, 1, healthy)
	if c.live().UID != uid {
		t.Error("the Application was made again")
	}
}
