package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

// state is what the benchmarks look for in an object, whatever its kind.
type state struct {
	// edit is the value of the last edit, and refresh that of Argo CD's annotation.
	edit, health, refresh string
}

// watched is the few fields of a kind that give its state. Decoding no more keeps the observer's cost small.
type watched interface {
	state() (name string, is state)
}

// A view follows the objects of one kind in one namespace, and notes when they reach a state.
type view struct {
	mu      sync.Mutex
	states  map[string]state
	awaited *expectation
	// lastErr is why the watch last ended.
	lastErr error
}

type expectation struct {
	missing sets.Set[string]
	met     func(state) bool
	at      chan time.Time
}

// follow watches a collection's path until the context ends.
func follow[T watched](ctx context.Context, config *rest.Config, path string) (*view, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+path+"?watch=true", nil)
	if err != nil {
		return nil, err
	}
	v := &view{states: map[string]state{}}
	go func() {
		// The API server ends a watch that falls behind. A new one begins with every object as it is.
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			response, err := client.Do(request)
			if err == nil {
				err = readEvents[T](response.Body, v)
				response.Body.Close()
			}
			v.mu.Lock()
			v.lastErr = err
			v.mu.Unlock()
		}
	}()
	return v, nil
}

func readEvents[T watched](events io.Reader, v *view) error {
	decoder := json.NewDecoder(events)
	for {
		var event struct{ Object T }
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		v.see(event.Object.state())
	}
}

func (v *view) see(name string, is state) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.states[name] = is
	if e := v.awaited; e != nil && e.met(is) && len(e.missing.Delete(name)) == 0 {
		e.at <- time.Now()
		v.awaited = nil
	}
}

// passing returns the names whose state passes. A missing object has the zero state.
func (v *view) passing(names []string, passes func(state) bool) (passing []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		if passes(v.states[name]) {
			passing = append(passing, name)
		}
	}
	return passing
}

// time returns how long it is from the start of cause until an event has shown each name in a state that is met.
func (v *view) time(ctx context.Context, names []string, met func(state) bool, cause func() error) (time.Duration, error) {
	e := &expectation{missing: sets.New(names...), met: met, at: make(chan time.Time, 1)}
	v.mu.Lock()
	v.awaited = e
	v.mu.Unlock()
	began := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	select {
	case at := <-e.at:
		return at.Sub(began), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(patience):
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	name, _ := e.missing.Clone().PopAny()
	return 0, errors.Join(fmt.Errorf("%d of %d never arrived; %s is %+v", len(e.missing), len(names), name, v.states[name]), v.lastErr)
}
