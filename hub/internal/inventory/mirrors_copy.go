package inventory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	// perPass is how many mirrors a pass may touch.
	perPass = 2 * wire.MaxWanted
	// patience is how long an agent has to answer a request, and how long an obstacle is left alone.
	patience = 15 * time.Second
)

// copy is the pass that makes a cluster's mirrors match what its stream has said.
func (t *Topic) copy(ctx context.Context, cluster string) (time.Duration, error) {
	e := t.exchange(cluster)
	if e == nil {
		return 0, nil
	}
	if !t.speaksFor(t.Fleet.Cluster(cluster)) {
		e.rest()
		return 0, nil
	}
	names, waiting := e.due(t.mirrors.of(cluster), time.Now())
	var errs []error
	for _, name := range names {
		errs = append(errs, e.note(name, t.copyOne(ctx, e, name)))
	}
	switch err := errors.Join(errs...); {
	case len(names) > 0:
		return gather, err
	case waiting:
		return patience, nil
	}
	return 0, nil
}

// copyOne goes by an uncached read, since the cache may lack the last write, and never has what is not a mirror.
func (t *Topic) copyOne(ctx context.Context, e *exchange, name string) error {
	want, listed, answer := e.take(name)
	live, err := t.mirrors.get(ctx, e.cluster, name)
	switch {
	case err != nil:
		return err
	case !listed:
		return t.mirrors.remove(ctx, live)
	case live != nil && !isMirror(live):
		return errNotMirror
	}
	switch is := recordOf(live); {
	case is.matches(want):
		return nil
	case is.intact && is.disarmed && is.digest == want.digest:
		markFresh(live, want.Sync, want.Health)
		return t.mirrors.put(ctx, live)
	case answer != nil:
		return t.write(ctx, e.cluster, live, answer)
	}
	e.ask(name, time.Now())
	return nil
}

func (t *Topic) write(ctx context.Context, cluster string, live *unstructured.Unstructured, answer []byte) error {
	var whole towlinev1.Application
	if err := proto.Unmarshal(answer, &whole); err != nil {
		return err
	}
	mirror, err := mirrorOf(cluster, &whole, live)
	if err != nil {
		return err
	}
	return t.mirrors.put(ctx, mirror)
}

// due returns the names to work on now, and whether others wait for an answer or a retry.
func (e *exchange) due(mirrors map[string]record, now time.Time) (names []string, waiting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.complete {
		return nil, false
	}
	for name, r := range e.requests {
		if r.answer != nil {
			names = append(names, name)
		} else if !now.Before(r.expires) {
			e.forget(name)
		}
	}
	room := wire.MaxWanted - len(e.requests) + len(names)
	unlisted := 0
	for name := range mirrors {
		if _, listed := e.entries[name]; !listed {
			if unlisted++; len(names) < perPass {
				names = append(names, name)
			}
		}
	}
	// Nothing is added faster than it is removed, so a cluster that keeps changing its names cannot fill the hub.
	if unlisted >= wire.MaxWanted {
		return names, true
	}
	for name, want := range e.entries {
		blocked, isBlocked := e.obstacles[name]
		switch {
		case e.requests[name] != nil:
		case mirrors[name].matches(want) && !isBlocked:
		case now.Before(blocked.retry), room == 0, len(names) >= perPass:
			waiting = true
		default:
			names, room = append(names, name), room-1
		}
	}
	return names, waiting || len(e.requests) > 0
}

// take returns an Application's entry, and hands over the whole of it if that has come.
func (e *exchange) take(name string) (want entry, listed bool, answer []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	want, listed = e.entries[name]
	return want, listed, e.forget(name)
}

func (e *exchange) ask(name string, now time.Time) {
	e.mu.Lock()
	if !e.closed {
		e.requests[name] = &request{expires: now.Add(patience)}
	}
	e.mu.Unlock()
	e.wake()
}

// note records an error that only someone else can end as an obstacle, and returns any other.
func (e *exchange) note(name string, err error) error {
	if err != nil && !lasting(err) {
		return fmt.Errorf("mirror %s: %w", name, err)
	}
	e.mu.Lock()
	before := e.obstacles[name].reason
	if _, listed := e.entries[name]; !listed {
		e.mu.Unlock()
		return err
	}
	if err != nil {
		e.obstacles[name] = obstacle{reason: wire.Clip(err.Error(), wire.MaxNoteBytes), retry: time.Now().Add(patience)}
	} else if e.requests[name] == nil { // to have asked again proves nothing yet
		delete(e.obstacles, name)
	}
	changed := e.obstacles[name].reason != before
	e.mu.Unlock()
	if changed {
		e.wake()
	}
	return nil
}

func lasting(err error) bool {
	return errors.Is(err, errNotMirror) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// rest lets go of what was asked for while this replica wrote the cluster's mirrors.
func (e *exchange) rest() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgetAll()
}
