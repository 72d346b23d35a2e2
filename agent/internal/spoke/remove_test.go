package spoke

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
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
	c.becomes(cascading)
	if live := c.live(); live.Status.OperationState.Phase != "Terminating" {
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

func withProject(t *testing.T) *cluster {
	c := newCluster(t)
	_, err := c.user.AppProjects.Create(t.Context(), &argo.AppProject{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{})
	c.must(err)
	c.restart()
	return c
}

func TestWhoeverBrokeTheGlassCanKeepTheWorkloadsFromARemoval(t *testing.T) {
	c := withProject(t)
	c.deploy()
	c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":""}}}`)
	c.orderRemoval(orders, 2, true)
	c.reports(orders, 2, skipped)
	writes := c.countWrites()
	c.deleteLocally()
	if c.reports(orders, 2, removed); writes.Load() > 0 {
		t.Errorf("%d writes", writes.Load())
	}
}

// Argo CD deletes the workloads of an Application that is being deleted and has its finalizer.
func TestDeletingAtBothEndsAtOnceLeavesNothing(t *testing.T) {
	c := withProject(t)
	for round := range int64(24) {
		sequence := 2*round + 1
		c.order(orders, sequence, spec("v1"))
		c.reports(orders, sequence, progressing)
		switch round % 4 {
		case 1: // as Argo CD's own CLI deletes
			c.edit(`{"metadata":{"finalizers":["` + resourcesFinalizer + `"]}}`)
		case 2: // the deletion outlasts the order's arrival, and can take no finalizer
			c.edit(`{"metadata":{"finalizers":["example.com/theirs"]}}`)
		case 3: // the agent cannot put it back before the order comes
			c.Settle(&pb.ClusterSettings{Suspended: true})
			c.reports(orders, sequence, skipped)
		}
		c.deleteLocally()
		c.orderRemoval(orders, sequence+1, true)
		switch round % 4 {
		case 2:
			c.reports(orders, sequence+1, removing)
			c.edit(`{"metadata":{"finalizers":null}}`)
		case 3:
			c.reports(orders, sequence+1, skipped)
			c.Settle(&pb.ClusterSettings{})
		}
		c.becomes(func(live *argo.Application) bool { return cascading(live) && live.Annotations[annotationCascade] != "" })
		if live := c.live(); round%4 >= 2 && strings.Contains(string(live.Spec), "automated") {
			t.Fatalf("round %d: it was made again to sync: %s", round, live.Spec)
		}
		c.reports(orders, sequence+1, removing)
		c.edit(`{"metadata":{"finalizers":null}}`)
		c.reports(orders, sequence+1, removed)
		if live := c.live(); live != nil {
			t.Fatalf("round %d left %+v", round, live)
		}
	}
}

func TestADeletionThatIgnoresTheNewFinalizerLeavesNothing(t *testing.T) {
	c := withProject(t)
	c.deploy()
	uid, ordered := c.live().UID, time.Now()
	// The API server looks for finalizers first, and then deletes whatever version is there.
	overtake := sync.OnceValue(func() error {
		if waited := time.Since(ordered); waited < time.Second/2 {
			t.Errorf("a deletion in flight was given only %s", waited)
		}
		_, err := c.user.Applications.Patch(t.Context(), "orders", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		return errors.Join(err, c.user.Applications.Delete(t.Context(), "orders", metav1.DeleteOptions{}))
	})
	c.beforeDelete(overtake)
	c.orderRemoval(orders, 2, true)
	c.becomes(func(live *argo.Application) bool { return live.UID != uid && cascading(live) })
	c.reports(orders, 2, removing)
	c.edit(`{"metadata":{"finalizers":null}}`)
	c.reports(orders, 2, removed)
}

func TestACascadeThatMayNoLongerBeginGivesUpItsFinalizer(t *testing.T) {
	for name, interrupt := range map[string]func(*cluster){
		"an order that is refused": func(c *cluster) { c.order(orders, 3, "[]") },
		"broken glass":             func(c *cluster) { c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":""}}}`) },
		"a suspension":             func(c *cluster) { c.Settle(&pb.ClusterSettings{Suspended: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.deploy()
			c.beforeDelete(func() error { return errors.New("the deletion does not arrive") })
			c.orderRemoval(orders, 2, true)
			c.becomes(func(live *argo.Application) bool { return slices.Contains(live.Finalizers, resourcesFinalizer) })
			interrupt(c)
			c.becomes(func(live *argo.Application) bool {
				return len(live.Finalizers) == 0 && live.Annotations[annotationCascade] == ""
			})
		})
	}
}

func TestACopyUnderAnotherNameIsTheClustersOwn(t *testing.T) {
	for name, before := range map[string]func(*cluster){
		"owned":    func(*cluster) {},
		"released": (*cluster).releaseAll,
		"without the hash": func(c *cluster) {
			c.stop()
			c.edit(`{"metadata":{"annotations":{"` + annotationNameHash + `":null}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.deploy()
			before(c)
			live := c.live()
			copied, err := c.user.Applications.Create(t.Context(), &argo.Application{
				ObjectMeta: metav1.ObjectMeta{Name: "orders-debug", Annotations: live.Annotations}, Spec: live.Spec,
			}, metav1.CreateOptions{})
			c.must(err)
			c.restart()
			c.order(orders, 1, spec("v1"))
			c.becomes(func(live *argo.Application) bool { return Owner(live) == orders })
			c.orderRemoval(orders, 2, true)
			c.becomes(cascading)
			c.edit(`{"metadata":{"finalizers":null}}`)
			c.reports(orders, 2, removed)
			c.releaseAll()
			after, err := c.user.Applications.Get(t.Context(), copied.Name, metav1.GetOptions{})
			if err != nil || after.ResourceVersion != copied.ResourceVersion {
				t.Fatalf("the copy was written to: %+v, %v", after, err)
			}

			c.stop()
			var reported *argo.Application
			c.OnLocal(func(_ string, live *argo.Application) { reported = live })
			if c.tell(nil, after); reported != after {
				t.Error("the copy is hidden from the inventory")
			}
		})
	}
}
