package inventory

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// hub is what a hub makes of one stream.
type hub struct {
	health map[string]string
	census *pb.Census
}

func (h *hub) absorb(t *testing.T, status *pb.Status) {
	t.Helper()
	news := status.GetInventory()
	if size := proto.Size(news); size > 2*wire.BatchBytes {
		t.Fatalf("a batch has %d bytes", size)
	}
	for _, name := range news.GetGone() {
		delete(h.health, name)
	}
	for _, entry := range news.GetEntries() {
		h.health[entry.Name] = entry.Health
	}
	if len(h.health) > wire.MaxApps {
		t.Fatalf("the hub holds %d entries", len(h.health))
	}
	if news.GetCensus() != nil {
		h.census = news.Census
	}
}

func connect(t *testing.T, inv *Inventory) *hub {
	h, hello := &hub{health: map[string]string{}}, &pb.Status{}
	inv.Snapshot(hello)
	h.absorb(t, hello)
	return h
}

func (h *hub) step(t *testing.T, inv *Inventory) bool {
	status := &pb.Status{}
	more := inv.Next(status)
	h.absorb(t, status)
	return more
}

func observe(inv *Inventory, name, health string) {
	live := &argo.Application{}
	live.Name, live.Status.Health.Status = name, health
	inv.Observe(name, live)
}

func TestNothingIsSaidBeforeTheListIsWhole(t *testing.T) {
	listed := make(chan struct{})
	inv := New(nil, listed, func() {}, slog.Default())
	observe(inv, "orders", "Healthy")
	h := connect(t, inv)
	if h.step(t, inv); h.census != nil {
		t.Fatal("the hub was told that a partial list is complete")
	}
	close(listed)
	if h.step(t, inv); h.census == nil || h.health["orders"] != "Healthy" {
		t.Fatalf("the hub has %+v", h)
	}
}

func TestHubConvergesWithinTheLimit(t *testing.T) {
	for seed := range uint64(4) {
		random, listed := rand.New(rand.NewPCG(seed, 0)), make(chan struct{})
		close(listed)
		inv, truth := New(nil, listed, func() {}, slog.Default()), map[string]string{}
		h := connect(t, inv)
		for range 12000 {
			name := fmt.Sprintf("%s-%04d", strings.Repeat("a", 100), random.IntN(1500+int(seed)*700))
			switch roll := random.IntN(4000); {
			case roll == 0:
				h = connect(t, inv)
			case roll < 10:
				h.step(t, inv)
			case roll < 800:
				delete(truth, name)
				inv.Observe(name, nil)
			default:
				truth[name] = []string{"Healthy", "Degraded"}[random.IntN(2)]
				observe(inv, name, truth[name])
			}
		}
		for h.step(t, inv) {
		}
		names := slices.Sorted(maps.Keys(truth))
		omitted := names[min(len(names), wire.MaxApps):]
		for _, name := range omitted {
			delete(truth, name)
		}
		if !maps.Equal(h.health, truth) || h.census == nil || int(h.census.Omitted) != len(omitted) {
			t.Fatalf("seed %d: the hub has %d entries and census %v, want %d and %d omitted", seed, len(h.health), h.census, len(truth), len(omitted))
		}
		for name, health := range truth {
			observe(inv, name, health)
		}
		status := &pb.Status{}
		if inv.Next(status) || status.Inventory != nil {
			t.Fatalf("seed %d: at rest, it sends %v", seed, status)
		}
	}
}
