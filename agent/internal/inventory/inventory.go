// Package inventory tells the hub about the Applications and AppProjects that Towline does not own. It keeps only an
// entry for each Application, and reads a whole one when the hub asks for it. It answers in the same way for the
// status of an Application that was delivered from the hub.
package inventory

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// pace is the least time between two announcements, so that an Application that flaps costs the hub little.
const pace = 500 * time.Millisecond

// Inventory is a link.Source.
type Inventory struct {
	clients *kube.Clients
	// listed is closed once every Application has been seen.
	listed         <-chan struct{}
	wake           func()
	log            *slog.Logger
	changes        chan struct{}
	wanted         chan string
	wantedStatuses chan string

	mu       sync.Mutex
	entries  map[string]*pb.Entry
	projects *pb.LocalProjects
	// answers are whole Applications that have yet to be sent.
	answers  map[string]*pb.Application
	statuses map[string]*pb.WholeStatus
	told     told
}

// told is what the current stream has carried.
type told struct {
	// settled is true if that is all there is to say of the entries.
	settled  bool
	digests  map[string]string
	census   *pb.Census
	projects *pb.LocalProjects
}

// New returns an inventory that calls wake when it has something to send.
func New(clients *kube.Clients, listed <-chan struct{}, wake func(), log *slog.Logger) *Inventory {
	return &Inventory{
		clients: clients, listed: listed, wake: wake, log: log,
		changes: make(chan struct{}, 1), wanted: make(chan string, 2*wire.MaxWanted),
		wantedStatuses: make(chan string, 8*wire.MaxWanted), statuses: map[string]*pb.WholeStatus{},
		entries: map[string]*pb.Entry{}, answers: map[string]*pb.Application{}, told: told{digests: map[string]string{}},
	}
}

// Run works until the context ends.
func (inv *Inventory) Run(ctx context.Context) {
	select {
	case <-inv.listed:
	case <-ctx.Done():
		return
	}
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { inv.followProjects(ctx) })
	group.Go(func() { inv.answer(ctx) })
	for {
		inv.wake()
		select {
		case <-time.After(pace):
		case <-ctx.Done():
		}
		select {
		case <-inv.changes:
		case <-ctx.Done():
			return
		}
	}
}

// Observe takes a version of an Application, as trimmed for the cache, or nil once it is gone or owned.
func (inv *Inventory) Observe(name string, live *argo.Application) {
	var entry *pb.Entry
	if live != nil {
		entry = entryOf(live)
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	switch {
	case entry.GetDigest() == inv.entries[name].GetDigest():
		return
	case entry == nil:
		delete(inv.entries, name)
	default:
		inv.entries[name] = entry
	}
	inv.told.settled = false
	signal(inv.changes)
}

func signal(changes chan<- struct{}) {
	select {
	case changes <- struct{}{}:
	default:
	}
}

// Snapshot implements link.Source. A short list fits in the Hello, and so costs the hub no write of its own.
func (inv *Inventory) Snapshot(status *pb.Status) {
	inv.mu.Lock()
	inv.told = told{digests: map[string]string{}}
	clear(inv.answers)
	clear(inv.statuses)
	inv.mu.Unlock()
	inv.Next(status)
}

// Next implements link.Source.
func (inv *Inventory) Next(status *pb.Status) (more bool) {
	select {
	case <-inv.listed:
	default:
		return false
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	batch := &pb.Inventory{}
	if inv.told.projects != inv.projects {
		batch.Projects, inv.told.projects = inv.projects, inv.projects
	}
	if !inv.told.settled {
		inv.told.settled = inv.told.catchUp(inv.entries, batch)
	}
	for name, answer := range inv.answers {
		if proto.Size(batch) >= wire.BatchBytes {
			break
		}
		batch.Applications = append(batch.Applications, answer)
		delete(inv.answers, name)
	}
	if proto.Size(batch) > 0 {
		status.Inventory = batch
	}
	for app, answer := range inv.statuses {
		if proto.Size(status) >= wire.BatchBytes {
			break
		}
		status.Statuses = append(status.Statuses, answer)
		delete(inv.statuses, app)
	}
	return !inv.told.settled || len(inv.answers)+len(inv.statuses) > 0
}

// catchUp adds what the stream lacks of the first wire.MaxApps entries, and reports whether all of that fitted.
// What is gone comes first, so that the hub never holds more than the limit.
func (t *told) catchUp(entries map[string]*pb.Entry, batch *pb.Inventory) bool {
	names, size := first(slices.Sorted(maps.Keys(entries)), wire.MaxApps), 0
	for name := range t.digests {
		if _, kept := slices.BinarySearch(names, name); kept {
			continue
		}
		if size += len(name); size > wire.BatchBytes {
			return false
		}
		batch.Gone = append(batch.Gone, name)
		delete(t.digests, name)
	}
	for _, name := range names {
		entry := entries[name]
		if t.digests[name] == entry.Digest {
			continue
		}
		if size += proto.Size(entry); size > wire.BatchBytes {
			return false
		}
		batch.Entries, t.digests[name] = append(batch.Entries, entry), entry.Digest
	}
	if census := (&pb.Census{Omitted: int32(len(entries) - len(names))}); !proto.Equal(census, t.census) {
		batch.Census, t.census = census, census
	}
	return true
}
