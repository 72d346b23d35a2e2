package spoke

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	pb "towline.io/towline/proto/towline/v1"
)

// Argo CD's finalizers. Each also comes with suffixes.
const (
	resourcesFinalizer  = "resources-finalizer.argocd.argoproj.io"
	preDeleteFinalizer  = "pre-delete-finalizer.argocd.argoproj.io"
	postDeleteFinalizer = "post-delete-finalizer.argocd.argoproj.io"
)

// inFlight is how long a cascade waits between its finalizer and its deletion. A deletion that is already inside the
// API server ignores the finalizer, and can be told from Argo CD's work only if it lands before the agent's own.
const inFlight = 500 * time.Millisecond

// remove deletes every Application that belongs to the app.
func (s *Spoke) remove(ctx context.Context, a *app, uncached bool) (judge.Verdict, error) {
	var names []string
	for _, live := range slices.Concat(s.owned(a.record.App), s.indexed(byNote, a.record.App)) {
		names = append(names, live.Name)
	}
	// The cache may not yet have an Application that was only just made.
	if name := a.record.Name; name != "" && a.record.GoneAt.IsZero() && !slices.Contains(names, name) {
		names, uncached = append(names, name), true
	}
	slices.Sort(names)

	verdict := judge.Verdict{State: pb.State_STATE_REMOVED}
	for _, name := range names {
		live, err := s.read(ctx, a, name, uncached)
		if remains := a.record.Remains; err == nil && live == nil && remains != nil && remains.Name == name {
			live, err = s.revive(ctx, a)
		}
		if err == nil && live != nil && belongsTo(live, a.record.App) {
			verdict, err = judge.Removing(live), s.delete(ctx, a, live)
		}
		if err != nil {
			return judge.Verdict{}, err
		}
	}
	if verdict.State != pb.State_STATE_REMOVED {
		return verdict, nil
	}
	a.record.Remains = nil
	return verdict, s.expire(ctx, a)
}

// revive returns an Application to cascade from, or nil. One that was deleted on the cluster just before the order has
// left its workloads behind, and Argo CD deletes those only with an Application of that name.
func (s *Spoke) revive(ctx context.Context, a *app) (*argo.Application, error) {
	key, remains := a.record.App, a.record.Remains
	spec := argo.Unautomated(json.RawMessage(remains.Spec))
	// Without its project, Argo CD would delete nothing and never drop the finalizer.
	_, possible, _ := s.projects.GetByKey(s.clients.Applications.GetNamespace() + "/" + argo.NeedsOf(spec).Project) // a local store cannot fail
	if !possible || s.occupant(key, remains.Name) != "" {
		return nil, nil
	}
	err := s.write(ctx, a, nil, change{spec: spec, meta: metav1.ObjectMeta{
		Name: remains.Name, Labels: remains.Labels, Finalizers: []string{resourcesFinalizer},
		Annotations: map[string]string{annotationOwner: key, annotationNameHash: nameHash(remains.Name), annotationCascade: "true"},
	}})
	if err != nil {
		return nil, err
	}
	s.log.Info("made a deleted Application again, to delete its workloads with it", "app", key, "application", remains.Name)
	return a.newest, nil
}

func (s *Spoke) delete(ctx context.Context, a *app, live *argo.Application) error {
	if glassBroken(live) { // whoever deletes it now decides what becomes of the workloads
		if err := s.dropRemains(ctx, a); err != nil {
			return err
		}
	}
	operations := orphan(live)
	if a.record.Held.Cascade {
		operations = cascade(live)
	}
	if err := s.patch(ctx, a, live, operations); err != nil {
		return err
	}
	if len(operations) > 0 {
		live = a.newest
	}
	if live.DeletionTimestamp == nil {
		if a.record.Held.Cascade && a.deleteAt.IsZero() {
			a.deleteAt = time.Now().Add(inFlight)
		}
		if wait := time.Until(a.deleteAt); wait > 0 {
			s.queue.AddAfter(a.record.App, wait)
			return nil
		}
		// The version matters too: Argo CD rewrites the finalizers without a precondition.
		err := s.clients.Applications.Delete(ctx, live.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
		})
		if err != nil {
			return goneIsRace(live, err)
		}
	}
	if len(strip(live, resourcesFinalizer)) > 0 { // only now are the workloads sure to go
		return s.dropRemains(ctx, a)
	}
	return nil
}

// disarm takes back the finalizer of a cascade that has not begun, and now may not. Nothing holds this write up,
// since the finalizer would let a deletion on the cluster take the workloads.
func (s *Spoke) disarm(ctx context.Context, a *app) error {
	for _, live := range s.owned(a.record.App) {
		if live.Annotations[annotationCascade] == "" || live.DeletionTimestamp != nil || a.record.Held.Cascade && s.mayWrite(live) == nil {
			continue
		}
		annotations := maps.Clone(live.Annotations)
		delete(annotations, annotationCascade)
		patched, err := s.send(ctx, live, append(strip(live, resourcesFinalizer), set("/metadata/annotations", annotations)))
		if err != nil {
			return err
		}
		a.remember(patched)
		a.deleteAt = time.Time{}
	}
	return nil
}

func (s *Spoke) dropRemains(ctx context.Context, a *app) error {
	a.record.Remains = nil
	return s.store.Save(ctx, a.record)
}

// expire starts a tombstone's hour, and drops the app when that is over.
func (s *Spoke) expire(ctx context.Context, a *app) error {
	key := a.record.App
	if a.record.GoneAt.IsZero() {
		a.record.GoneAt = time.Now()
	}
	if left := time.Until(a.record.GoneAt.Add(admit.KeepTombstone)); left > 0 {
		s.queue.AddAfter(key, left)
		return s.store.Save(ctx, a.record)
	}
	if err := s.store.Delete(ctx, key); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.order.held == a.record.Held {
		delete(s.apps, key)
		s.outbox.Drop(key)
		s.queue.Add(endOfRelease) // one may have begun meanwhile
	}
	return nil
}

// orphan also strips the hook finalizers, since delete hooks are for workloads that go.
func orphan(live *argo.Application) []operation {
	return strip(live, resourcesFinalizer, preDeleteFinalizer, postDeleteFinalizer)
}

func cascade(live *argo.Application) []operation {
	operations := terminate(live) // a running sync would block the deletion
	annotations := maps.Clone(live.Annotations)
	annotations[annotationCascade] = "true"
	delete(annotations, argo.AnnotationSkipReconcile)
	if !maps.Equal(annotations, live.Annotations) {
		operations = append(operations, set("/metadata/annotations", annotations))
	}
	// No finalizer can be added once deletion has begun.
	if live.DeletionTimestamp == nil && len(strip(live, resourcesFinalizer)) == 0 {
		operations = append(operations, set("/metadata/finalizers", append(slices.Clone(live.Finalizers), resourcesFinalizer)))
	}
	return operations
}

// awaitDeletion is for a wanted Application that is being deleted. A cascade that the hub ordered runs to its end;
// any other is stopped.
func awaitDeletion(live *argo.Application) []operation {
	if live.Annotations[annotationCascade] != "" {
		return cascade(live)
	}
	return strip(live, resourcesFinalizer)
}

func strip(live *argo.Application, prefixes ...string) []operation {
	kept := without(live.Finalizers, prefixes...)
	if len(kept) == len(live.Finalizers) {
		return nil
	}
	return []operation{set("/metadata/finalizers", kept)}
}
