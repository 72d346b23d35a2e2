package spoke

import (
	"context"
	"testing"

	"towline.io/towline/agent/internal/check"
	pb "towline.io/towline/proto/towline/v1"
)

var (
	pass = check.Result{Passed: true, Message: "ready: 200"}
	fail = check.Result{Outcome: "503", Message: "ready: 503"}
)

func withCheck(o *pb.Order) { o.GetApply().Checks = []*pb.Check{{Name: "ready"}} }

// holdChecks has each run of a check wait for a result from the test.
func (c *cluster) holdChecks() chan<- check.Result {
	results := make(chan check.Result, 1)
	c.answer.Store(new(func(ctx context.Context, namespace string, which *pb.Check) check.Result {
		if namespace != "shop" || which.GetName() != "ready" {
			c.Errorf("ran %v in %q", which, namespace)
		}
		select {
		case result := <-results:
			return result
		case <-ctx.Done():
			return pass // which must not count
		}
	}))
	return results
}

func TestEachOrderEarnsItsOwnChecks(t *testing.T) {
	c := newCluster(t)
	for i, result := range []check.Result{pass, fail, pass} {
		sequence, results := int64(i+1), c.holdChecks()
		c.try(sequence, spec("v1"), withCheck)
		c.reports(orders, sequence, progressing)
		c.compare("Synced", "Healthy")
		c.says(sequence, progressing, "running the checks")
		c.restart()
		if report := c.report(orders); report.GetState() != progressing {
			t.Fatalf("after a restart: %v", report)
		}
		results <- result
		if result.Passed {
			c.says(sequence, healthy, result.Message)
		} else if report := c.says(sequence, failed, result.Message); report.GetLayer() != pb.Layer_LAYER_CHECK {
			t.Fatalf("got %v", report)
		}
	}
}

func TestAResultFromBeforeARestartPassesNoTrial(t *testing.T) {
	c := newCluster(t)
	results := c.holdChecks()
	c.try(1, spec("v1"), withCheck)
	c.reports(orders, 1, progressing)
	c.compare("Synced", "Healthy")
	results <- pass
	c.reports(orders, 1, healthy)

	c.restart()
	if report := c.report(orders); report.GetState() != progressing || report.GetSoaked() {
		t.Fatalf("on trial, after a restart: %v", report)
	}
	results <- fail
	c.reports(orders, 1, failed)
}

func TestOutsideATrialARestartDoesNotShow(t *testing.T) {
	c := newCluster(t)
	results := c.holdChecks()
	results <- pass
	c.deploy(func(apply *pb.Apply) { apply.Checks = []*pb.Check{{Name: "ready"}} })

	c.restart()
	if report := c.report(orders); report.GetState() != healthy || report.GetMessage() != pass.Message {
		t.Fatalf("after a restart: %v", report)
	}
	results <- fail
	c.reports(orders, 1, failed)
}
