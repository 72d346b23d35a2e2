package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"towline.io/towline/internal/journal"
	pb "towline.io/towline/proto/towline/v1"
)

func apply(sequence int64) *pb.Order {
	return &pb.Order{
		App: "shop/orders", Version: &pb.Version{Epoch: "e", Sequence: sequence},
		Action: &pb.Order_Apply{Apply: &pb.Apply{Digest: "d", Spec: []byte(`{"project":"shop"}`)}},
	}
}

func TestJournalHasWhatWasDoneAndRefused(t *testing.T) {
	var text bytes.Buffer
	c := newCluster()
	c.name, c.scribe = "sim-1", newScribe(&text, slog.New(slog.DiscardHandler))
	command, remove := apply(2), apply(3)
	command.Command, remove.Action = &pb.Command{Sequence: 9}, &pb.Order_Remove{Remove: &pb.Remove{}}
	c.Accept([]*pb.Order{apply(2), command, command, apply(1), remove, remove, apply(4)})
	c.Release()

	var got []string
	for lines := json.NewDecoder(&text); lines.More(); {
		var e journal.Entry
		if err := lines.Decode(&e); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s %s %d%s", e.Cluster, e.Event, e.Sequence, e.Spec))
	}
	want := []string{
		" start 0", `sim-1 apply 2{"project":"shop"}`, "sim-1 command 9", "sim-1 refuse 1", "sim-1 remove 3",
		`sim-1 apply 4{"project":"shop"}`, "sim-1 release 4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlappingSwingsEveryAppAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spoke{line: &line{}, cluster: newCluster()}
		s.cluster.Accept([]*pb.Order{apply(1)})
		for i, step := range []struct {
			fault string
			apps  int
			state pb.State
		}{
			{flap, 500, pb.State_STATE_PROGRESSING}, {flap, 500, pb.State_STATE_HEALTHY},
			{flap, 500, pb.State_STATE_PROGRESSING}, {"", 1, pb.State_STATE_HEALTHY},
		} {
			if err := s.suffer(t.Context(), step.fault); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			reports := s.cluster.outbox.Snapshot().GetReports()
			if len(reports) != step.apps || slices.ContainsFunc(reports, func(r *pb.Report) bool { return r.GetState() != step.state }) {
				t.Errorf("step %d: %d reports, such as %v", i, len(reports), reports[0])
			}
			time.Sleep(flapInterval)
		}
	})
}

func connect(t *testing.T, l *line) (agent, hub net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if agent, err = l.dial(t.Context(), listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if hub, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { agent.Close(); hub.Close() })
	return agent, hub
}

func TestHubHearsNothingOfAnAbandonedConnection(t *testing.T) {
	l := &line{}
	agent, hub := connect(t, l)
	l.abandon()
	if _, err := agent.Read(make([]byte, 1)); err == nil {
		t.Error("the agent's end is open")
	}
	_, _ = io.WriteString(agent, "goodbye")
	agent.Close()
	_ = hub.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := hub.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the hub's read gave %v", err)
	}
}

func TestSlowLineDelays(t *testing.T) {
	l := &line{}
	l.set(slow, 0)
	agent, hub := connect(t, l)
	go func() { _, _ = io.Copy(hub, hub) }()
	began := time.Now()
	_, _ = io.WriteString(agent, "a")
	if _, err := agent.Read(make([]byte, 1)); err != nil || time.Since(began) < 600*time.Millisecond {
		t.Errorf("the round trip took %s: %v", time.Since(began), err)
	}
}
