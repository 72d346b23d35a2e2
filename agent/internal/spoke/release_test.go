package spoke

import (
	"errors"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

func (c *cluster) releaseAll() {
	c.Helper()
	c.Release()
	c.until(func() (any, bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.apps), !c.releasing
	})
	records, err := c.user.ConfigMaps.List(c.Context(), metav1.ListOptions{})
	c.must(err)
	if len(records.Items) > 0 || c.report(orders) != nil {
		c.Fatalf("still held: %v, %v", records.Items, c.report(orders))
	}
}

func TestAReleasedApplicationIsLeftAloneAndTakenBack(t *testing.T) {
	c := newCluster(t)
	c.deploy(func(a *pb.Apply) { a.Labels = map[string]string{"team": "shop"} })
	before := c.live()
	_, err := c.user.ConfigMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "unreadable", Labels: map[string]string{"towline.io/record": "app"},
	}}, metav1.CreateOptions{})
	c.must(err)
	c.releaseAll()
	live := c.live()
	if keys := slices.Collect(maps.Keys(live.Annotations)); !slices.Equal(keys, []string{annotationReleased}) ||
		live.Labels["team"] != "shop" || !argo.SameSpec(live.Spec, before.Spec) {
		t.Fatalf("the Application: %+v", live)
	}

	c.edit(`{"spec":{"source":{"path":"local"}}}`)
	c.restart()
	c.order("other/orders", 1, spec("theirs"))
	c.reports("other/orders", 1, failed)
	c.runs(spec("local"))

	c.order(orders, 1, spec("v1"))
	c.runs(spec("v1"))
	if live := c.live(); live.UID != before.UID || Owner(live) != orders || live.Annotations[annotationReleased] != "" || len(live.Labels) > 0 {
		t.Errorf("the Application: %+v", live)
	}
}

func TestTheNoteKeepsAnOlderHubOut(t *testing.T) {
	c := newCluster(t)
	c.order(orders, 5, spec("v5"))
	c.becomes(func(*argo.Application) bool { return len(c.owned(orders)) > 0 })
	c.releaseAll()
	restored := &pb.Order{App: orders, Version: &pb.Version{Epoch: "restored", Sequence: 9},
		Action: &pb.Order_Apply{Apply: &pb.Apply{Name: "orders", Spec: []byte(spec("v1")), Digest: "old"}}}
	c.order(orders, 4, spec("v4"))
	c.Accept([]*pb.Order{restored})
	c.mu.Lock()
	obeyed := len(c.apps)
	c.mu.Unlock()
	if obeyed > 0 {
		t.Fatal("an older order was obeyed")
	}
	restored.TakeOver = true
	c.Accept([]*pb.Order{restored})
	c.runs(spec("v1"))
}

func TestAReleaseNeedsNoRecordAndLeavesNoCascade(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.stop()
	c.must(c.user.ConfigMaps.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	c.edit(`{"metadata":{"finalizers":["` + resourcesFinalizer + `","example.com/theirs"]}}`)
	c.restart()
	c.releaseAll()
	if live := c.live(); Owner(live) != "" || !slices.Equal(live.Finalizers, []string{"example.com/theirs"}) {
		t.Errorf("the Application: %+v", live)
	}
}

func TestAnOrderedCascadeOutlastsARelease(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.orderRemoval(orders, 2, true)
	c.becomes(cascading)
	c.releaseAll()
	if live := c.live(); !cascading(live) {
		t.Errorf("the Application: %+v", live)
	}
}

func TestAnOrderUndoesAHalfDoneRelease(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.beforeDelete(func() error { return errors.New("the API server is away") })
	c.Release()
	c.becomes(func(live *argo.Application) bool { return Owner(live) == "" })
	c.order(orders, 1, spec("v1"))
	c.becomes(func(live *argo.Application) bool { return Owner(live) == orders })
}

func TestARefusedCommandStaysRefusedOverARelease(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	syncs := c.onSync(deliver)
	c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":"incident 7"}}}`)
	c.give(1, spec("v1"), syncCommand(10))
	c.answers(10, commandRefused, "incident 7")
	c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":null}}}`)
	c.configure(map[string]string{"mode": "Autonomous"})
	c.holdsNothing()
	c.configure(nil)
	c.restart()
	c.Settle(&pb.ClusterSettings{Mode: managed})
	c.give(1, spec("v1"), syncCommand(10))
	c.becomes((*argo.Application).Refreshing)
	c.refresh()
	c.reports(orders, 1, healthy)
	c.answers(10, commandRefused, "incident 7")
	if syncs.Load() > 0 {
		t.Errorf("%d syncs", syncs.Load())
	}
	c.give(1, spec("v1"), syncCommand(11))
	c.answers(11, commandRunning, "")
}
