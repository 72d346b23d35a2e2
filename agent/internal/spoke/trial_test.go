package spoke

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

// try gives an order that a rollout waits on.
func (c *cluster) try(sequence int64, spec string, edits ...func(*pb.Order)) {
	order := &pb.Order{
		App: orders, Version: &pb.Version{Epoch: "e", Sequence: sequence}, Trial: &pb.Trial{TimeoutMillis: time.Hour.Milliseconds()},
		Action: &pb.Order_Apply{Apply: &pb.Apply{Name: "orders", Spec: []byte(spec), Digest: spec}},
	}
	for _, edit := range edits {
		edit(order)
	}
	c.Heard()
	c.Accept([]*pb.Order{order})
}

func soak(d time.Duration) func(*pb.Order) {
	return func(o *pb.Order) { o.Trial.SoakMillis = d.Milliseconds() }
}

func timeout(d time.Duration) func(*pb.Order) {
	return func(o *pb.Order) { o.Trial.TimeoutMillis = d.Milliseconds() }
}

// says waits for a report whose message has the text.
func (c *cluster) says(sequence int64, state pb.State, text string) (report *pb.Report) {
	c.Helper()
	c.until(func() (any, bool) {
		report = c.report(orders)
		return report, report.GetVersion().GetSequence() == sequence && report.GetState() == state && strings.Contains(report.GetMessage(), text)
	})
	return report
}

// compare answers refreshes with the given status until none is owed.
func (c *cluster) compare(sync, health string) {
	c.Helper()
	c.until(func() (any, bool) {
		c.refreshAs(sync, health)
		live := c.live()
		return live, refreshDone(live)
	})
}

func TestOldHealthPassesNoTrial(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	// The second changes nothing, and still needs an answer of its own.
	for sequence := int64(2); sequence <= 3; sequence++ {
		c.try(sequence, spec("v2"))
		c.says(sequence, progressing, "compare")
		c.restart()
		if report := c.report(orders); report.GetState() != progressing || report.GetSoaked() {
			t.Fatalf("after a restart: %v", report)
		}
		c.compare("Synced", "Healthy")
		c.reports(orders, sequence, healthy)
	}
}

func TestOldDegradationFailsNoTrial(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.compare("Synced", "Degraded")
	c.reports(orders, 1, failed)
	c.try(2, spec("v2"))
	c.reports(orders, 2, progressing)
	c.compare("Synced", "Degraded")
	c.says(2, progressing, "as before this order")
	c.compare("Synced", "Healthy")
	c.reports(orders, 2, healthy)
	c.compare("Synced", "Degraded")
	c.reports(orders, 2, failed)
}

func TestASoakEndsWithARefreshAndRestartsOnARelapse(t *testing.T) {
	const length = 300 * time.Millisecond
	c := newCluster(t)
	c.try(1, spec("v1"), soak(length))
	c.reports(orders, 1, progressing)
	for range 2 {
		began := time.Now()
		c.refresh() // once only, or it might answer the refresh that ends the soak
		c.reports(orders, 1, healthy)
		c.until(func() (any, bool) {
			live := c.live()
			asked := live.Annotations[argo.AnnotationRefresh]
			if asked == refreshProbe {
				c.refresh()
			}
			return live, asked == "normal"
		})
		if report := c.report(orders); report.GetSoaked() || time.Since(began) < length {
			t.Fatalf("after %s, with the last refresh unanswered: %v", time.Since(began), report)
		}
		c.refresh()
		c.until(func() (any, bool) { return c.report(orders), c.report(orders).GetSoaked() })
		c.restart()
		if report := c.report(orders); !report.GetSoaked() {
			t.Fatalf("a restart lost the soak: %v", report)
		}
		c.compare("Synced", "Progressing")
		c.reports(orders, 1, progressing)
	}
}

func TestATimeoutNamesItsLayerAndEndsWithItsOrder(t *testing.T) {
	c := newCluster(t)
	c.try(1, spec("v1"))
	c.reports(orders, 1, progressing)
	c.compare("Synced", "Progressing")
	if report := c.says(1, progressing, "the workload is Progressing"); report.GetLayer() != pb.Layer_LAYER_WORKLOAD {
		t.Fatalf("while it waits: %v", report)
	}
	c.try(1, spec("v1"), timeout(time.Millisecond))
	c.until(func() (any, bool) {
		c.Heard()
		c.refreshAs("Synced", "Progressing")
		return c.report(orders), c.report(orders).GetState() == failed
	})
	c.restart()
	const want = "LAYER_WORKLOAD timed out after 1ms: the workload is Progressing"
	if report := c.report(orders); fmt.Sprint(report.GetLayer(), " ", report.GetMessage()) != want {
		t.Fatalf("after a restart: %v", report)
	}
	c.try(2, spec("v2"))
	c.reports(orders, 2, progressing)
}
