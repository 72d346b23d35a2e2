// Package pin finds the commit, chart version or digest that each source of an app stands for, and polls for changes.
package pin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
)

// Pins implements application.Pins.
type Pins struct {
	interval time.Duration
	// route says where and how an app of a namespace reads a source. connect makes the client of such a remote.
	route   func(namespace string, s render.Source) (remote, error)
	connect func(remote) lookup
	// Repositories that answered last time queue apart from those that are new or failed.
	proven, unproven lane
	pollers          sync.WaitGroup

	mu           sync.Mutex
	ctx          context.Context // nil unless running
	apps         map[types.NamespacedName]*app
	repositories map[remote]*repository
	subscribers  []func(types.NamespacedName)
}

type app struct {
	asked   request
	watches map[render.Source]*watch
}

// request is what, when it changes, makes an app wait for new look-ups.
type request struct {
	uid        types.UID
	generation int64
	refresh    string
}

// watch is one app's interest in one source. It takes only the answers of look-ups that began after it did, so
// what others learned earlier cannot move the app backwards.
type watch struct {
	app    types.NamespacedName
	source render.Source
	// repository is nil while the source may not or cannot be dialled.
	repository *repository
	// awaits is the number of the first look-up that is recent enough.
	awaits     int
	resolution rollout.Resolution
	// answered, if set, is told of a change in place of the subscribers. It has room for one signal.
	answered chan struct{}
}

func newPins(interval time.Duration, route func(string, render.Source) (remote, error), connect func(remote) lookup) *Pins {
	return &Pins{
		interval: interval, route: route, connect: connect,
		proven: make(lane, laneWidth), unproven: make(lane, laneWidth),
		apps: map[types.NamespacedName]*app{}, repositories: map[remote]*repository{},
	}
}

// Start polls until ctx ends. Until it is called, every source is pending.
func (p *Pins) Start(ctx context.Context) error {
	p.mu.Lock()
	p.ctx = ctx
	p.mu.Unlock()
	p.settingsChanged()
	<-ctx.Done()
	p.mu.Lock()
	p.ctx = nil
	p.mu.Unlock()
	p.pollers.Wait()
	return nil
}

// Begin starts a pass over an app. The answers are those of one moment, so two sources in one repository agree.
func (p *Pins) Begin(object *v1alpha1.FleetApplication) (resolve func(render.Source) rollout.Resolution, done func()) {
	key := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	a, answers := p.open(key, request{object.UID, object.Generation, object.Annotations[v1alpha1.AnnotationRefresh]})
	used := map[render.Source]bool{}
	resolve = func(s render.Source) rollout.Resolution {
		if _, known := answers[s]; !known {
			answers[s] = p.add(a, &watch{app: key, source: s})
		}
		used[s] = true
		return answers[s]
	}
	return resolve, func() { p.retain(a, used) }
}

func (p *Pins) open(key types.NamespacedName, asked request) (*app, map[render.Source]rollout.Resolution) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.apps[key]
	if a == nil {
		a = &app{watches: map[render.Source]*watch{}}
		p.apps[key] = a
	}
	answers := make(map[render.Source]rollout.Resolution, len(a.watches))
	for s, w := range a.watches {
		if asked != a.asked && w.repository != nil {
			w.awaitNext()
		}
		answers[s] = w.resolution
	}
	a.asked = asked
	return a, answers
}

func (p *Pins) add(a *app, w *watch) rollout.Resolution {
	p.mu.Lock()
	defer p.mu.Unlock()
	a.watches[w.source] = w
	p.attach(w)
	return w.resolution
}

// retain ends a pass. Look-ups are asked for only now, so that one serves all the sources that the pass named.
func (p *Pins) retain(a *app, used map[render.Source]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s, w := range a.watches {
		if used[s] {
			w.hurry()
		} else {
			p.detach(w)
			delete(a.watches, s)
		}
	}
}

// Forget stops watching for an app.
func (p *Pins) Forget(key types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.apps[key]; a != nil {
		for _, w := range a.watches {
			p.detach(w)
		}
		delete(p.apps, key)
	}
}

// Subscribe adds a function to call when an app would be answered differently.
func (p *Pins) Subscribe(f func(types.NamespacedName)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, f)
}

// settingsChanged routes every source again, so that a repository which is no longer allowed is dropped at once.
func (p *Pins) settingsChanged() {
	p.revise(func(each func(*watch, func())) {
		for _, a := range p.apps {
			for _, w := range a.watches {
				each(w, func() { p.attach(w) })
			}
		}
		for _, r := range p.repositories {
			if r.failed {
				r.kick() // the CA or host key that it lacked may have come
			}
			for w := range r.watches {
				w.hurry()
			}
		}
	})
}

// revise runs edit under the lock. edit makes each change to a watch through each, and the apps whose answers
// then differ are woken.
func (p *Pins) revise(edit func(each func(w *watch, change func()))) {
	woken := map[types.NamespacedName]bool{}
	p.mu.Lock()
	edit(func(w *watch, change func()) {
		before := w.resolution
		change()
		if w.answered != nil {
			select {
			case w.answered <- struct{}{}:
			default:
			}
		} else if now := w.resolution; now.Pin != before.Pin || now.Pending != before.Pending || fmt.Sprint(now.Err) != fmt.Sprint(before.Err) {
			woken[w.app] = true
		}
	})
	subscribers := p.subscribers
	p.mu.Unlock()
	for key := range woken {
		for _, wake := range subscribers {
			wake(key)
		}
	}
}

// attach joins a watch to the repository that the present settings lead to, if any.
func (p *Pins) attach(w *watch) {
	to, err := p.route(w.app.Namespace, w.source)
	if p.ctx == nil {
		err = argocd.ErrLoading
	}
	if err == nil && w.repository != nil && w.repository.remote == to {
		return
	}
	p.detach(w)
	switch _, refused := errors.AsType[refusal](err); {
	case errors.Is(err, argocd.ErrLoading):
		w.resolution = rollout.Resolution{Pending: true}
	case refused:
		w.resolution = rollout.Resolution{Err: err, Layer: v1alpha1.LayerProject}
	case err != nil:
		w.resolution = rollout.Resolution{Err: err, Layer: v1alpha1.LayerRepository}
	default:
		w.repository = p.repository(to)
		w.repository.watches[w] = struct{}{}
		w.resolution = rollout.Resolution{Pin: w.resolution.Pin}
		w.awaitNext()
	}
}

func (p *Pins) detach(w *watch) {
	r := w.repository
	if r == nil {
		return
	}
	w.repository = nil
	if delete(r.watches, w); len(r.watches) == 0 {
		r.stop()
		delete(p.repositories, r.remote)
	}
}

func (w *watch) awaitNext() { w.awaits, w.resolution.Pending = w.repository.begun+1, true }

func (w *watch) hurry() {
	if r := w.repository; r != nil && r.begun < w.awaits {
		r.kick()
	}
}
