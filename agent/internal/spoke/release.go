package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/store"
)

const (
	// annotationReleased holds a note as JSON, in place of the marks on a released Application.
	annotationReleased = "towline.io/released"
	// endOfRelease is queued like an app. No app has this key.
	endOfRelease = ""
)

// note lets the same app take a released Application back, and only with an order that it would have obeyed before.
type note struct {
	App      string     `json:"app"`
	NameHash string     `json:"nameHash"`
	Held     admit.Held `json:"held"`
	// Command is the last one, if it was settled. One that was refused has left no other trace, and the hub may send it again.
	Command command.Entry `json:"command,omitzero"`
	// Labels and Annotations list the keys that came from the template.
	Labels      string `json:"labels,omitempty"`
	Annotations string `json:"annotations,omitempty"`
}

// noteOn returns the zero note for an Application that has an owner, no note, a damaged one or another's.
func noteOn(live *argo.Application) (n note) {
	text := live.Annotations[annotationReleased]
	if text == "" || Owner(live) != "" || json.Unmarshal([]byte(text), &n) != nil || n.NameHash != nameHash(live.Name) {
		return note{}
	}
	return n
}

// belongsTo is for an Application under a name that the app gave it. There the owner mark is enough, if the hash is missing.
func belongsTo(live *argo.Application, key string) bool {
	return Owner(live) == key || noteOn(live).App == key ||
		live.Annotations[annotationOwner] == key && live.Annotations[annotationNameHash] == ""
}

// noted returns the order that an app held when it was released, if it was.
func (s *Spoke) noted(key string) admit.Held {
	if released := s.indexed(byNote, key); len(released) > 0 {
		return noteOn(released[0]).Held
	}
	return admit.Held{}
}

// recallCommand gives an app that is taken back the command that it had settled.
func (s *Spoke) recallCommand(key string, a *app) {
	for _, live := range s.indexed(byNote, key) {
		if last := noteOn(live).Command; last.Sequence > a.record.Command.Sequence {
			a.record.Command = last
		}
	}
}

// Release implements link.Cluster. A later order for an app undoes it for that app, however far it has come.
func (s *Spoke) Release() {
	s.supplier.Release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		// Without Argo CD the agent never starts. If it does, it opens a new stream and is asked again.
		if s.loaded && len(s.apps) == 0 {
			s.outbox.Released()
		}
		return
	}
	s.letGoOfAll()
	s.releasing = true
	s.queue.Add(endOfRelease)
}

func (s *Spoke) letGoOfAll() {
	for _, key := range s.cached.ListIndexFuncValues(byOwner) {
		if key != "" && s.apps[key] == nil { // its record was lost
			s.apps[key] = &app{record: store.Record{App: key}}
		}
	}
	for key, a := range s.apps {
		a.letGo = true
		s.queue.Add(key)
	}
}

// release lets go of one app. Its record goes last, so that an agent that restarts midway still knows of it.
func (s *Spoke) release(ctx context.Context, a *app) (judge.Verdict, error) {
	key := a.record.App
	names := sets.New[string]()
	for _, live := range s.owned(key) {
		names.Insert(live.Name)
	}
	if a.accepted != nil {
		names.Insert(a.accepted.Name) // the cache may not have it yet
	}
	for name := range names {
		live, err := s.read(ctx, a, name, true)
		if err == nil && live != nil && Owner(live) == key {
			// Neither a suspension nor a broken glass holds this: it only ends what they interrupt.
			if live, err = s.send(ctx, live, unmark(live, a.record)); err == nil {
				a.remember(live)
			}
		}
		if err != nil {
			return judge.Verdict{}, fmt.Errorf("release Application %s: %w", name, err)
		}
	}
	// The cache must show the note before an order can be checked against it. Its catching up wakes the app.
	verdict := judge.Progressing("the agent is letting go of the Application")
	if len(s.owned(key)) > 0 {
		return verdict, nil
	}
	if err := s.store.Delete(ctx, key); err != nil {
		return judge.Verdict{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.letGo {
		delete(s.apps, key)
		s.outbox.Drop(key)
		s.queue.Add(endOfRelease)
	}
	return verdict, nil
}

// unmark swaps the agent's marks for a note. Only a cascade that the hub ordered, and that has begun, runs to its end.
func unmark(live *argo.Application, record store.Record) []operation {
	annotations := maps.Clone(live.Annotations)
	n := note{
		App: record.App, NameHash: nameHash(live.Name), Held: record.Held,
		Labels: annotations[annotationLabels], Annotations: annotations[annotationAnnotations],
	}
	if !record.Command.Open() { // the Application itself shows whether an open one has started
		n.Command = record.Command
	}
	text, _ := json.Marshal(n) // plain fields cannot fail
	annotations[annotationReleased] = string(text)
	for _, mark := range marks {
		delete(annotations, mark)
	}
	if annotations[argo.AnnotationRefresh] == refreshProbe {
		delete(annotations, argo.AnnotationRefresh)
	}
	operations := []operation{set("/metadata/annotations", annotations)}
	if live.Annotations[annotationCascade] == "" && glassBroken(live) {
		return operations // the finalizers are those of whoever broke it
	}
	if live.DeletionTimestamp == nil || live.Annotations[annotationCascade] == "" {
		operations = append(operations, strip(live, resourcesFinalizer)...)
	}
	return operations
}

// endRelease answers the hub once nothing is held.
func (s *Spoke) endRelease(ctx context.Context) {
	s.mu.Lock()
	due := s.releasing && len(s.apps) == 0
	s.mu.Unlock()
	if !due || !s.supplier.Released() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	if err := s.store.Sweep(ctx); err != nil {
		s.log.Warn("cannot finish the release; retrying", "error", err)
		s.queue.AddRateLimited(endOfRelease)
		return
	}
	s.queue.Forget(endOfRelease)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.releasing && len(s.apps) == 0 {
		s.releasing = false
		s.outbox.Released()
		s.log.Info("released every Application; they keep running")
	}
}
