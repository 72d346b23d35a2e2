package sim

import (
	"testing"
	"testing/synctest"
	"time"

	pb "towline.io/towline/proto/towline/v1"
)

func TestASimulatedClusterSoaksEachOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		for i, step := range []struct {
			sequence   int64
			soak, wait time.Duration
			soaked     bool
		}{
			{1, 0, 0, true},
			{2, time.Minute, 40 * time.Second, false},
			{3, time.Minute, 40 * time.Second, false}, // the last order's soak ends meanwhile
			{3, time.Minute, 20 * time.Second, true},  // a repeat does not restart it
			{2, time.Hour, 0, true},                   // nor does a refused order
			{3, time.Hour, time.Minute, false},        // other terms do
		} {
			c.Accept([]*pb.Order{{
				App: "shop/orders", Version: &pb.Version{Epoch: "e", Sequence: step.sequence},
				Action: &pb.Order_Apply{Apply: &pb.Apply{Digest: "d"}},
				Trial:  &pb.Trial{SoakMillis: step.soak.Milliseconds(), TimeoutMillis: 1},
			}})
			time.Sleep(step.wait)
			synctest.Wait()
			if report := c.outbox.Snapshot().GetReports()[0]; report.GetState() != pb.State_STATE_HEALTHY || report.GetSoaked() != step.soaked {
				t.Errorf("step %d: got %v, want soaked %t", i, report, step.soaked)
			}
		}
	})
}

func TestASimulatedClusterAnswersSettingsAndCommands(t *testing.T) {
	c := newCluster()
	command := func(sequence int64) *pb.Status {
		c.Accept([]*pb.Order{{
			App: "shop/orders", Version: &pb.Version{Epoch: "e", Sequence: 1},
			Action: &pb.Order_Apply{Apply: &pb.Apply{Digest: "d"}}, Command: &pb.Command{Sequence: sequence},
		}})
		return c.outbox.Snapshot()
	}
	c.Settle(&pb.ClusterSettings{Mode: pb.Mode_MODE_MANAGED, Suspended: true})
	if r := command(1).Reports[0]; r.State != pb.State_STATE_SKIPPED || r.Command.GetState() != pb.CommandState_COMMAND_STATE_REFUSED {
		t.Errorf("suspended: %v", r)
	}
	c.Settle(&pb.ClusterSettings{Mode: pb.Mode_MODE_AUTONOMOUS})
	if s := command(2); len(s.Reports) > 0 || s.Standing.GetMode() != pb.Mode_MODE_AUTONOMOUS {
		t.Errorf("autonomous: %v", s)
	}
	c.Settle(&pb.ClusterSettings{Mode: pb.Mode_MODE_MANAGED})
	if r := command(2).Reports[0]; r.State != pb.State_STATE_HEALTHY || r.Command.GetState() != pb.CommandState_COMMAND_STATE_SUCCEEDED {
		t.Errorf("managed: %v", r)
	}
}
