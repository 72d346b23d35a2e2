package pin

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
)

// world is Pins on synctest's clock, over repositories in memory. A look-up reads the tip when it begins and takes
// lookupTime, or hangs if the repository has no tip.
type world struct {
	*Pins
	t *testing.T

	lock          sync.Mutex
	tips          map[string]string
	denied        bool
	lookups, woke map[string]int
	running, peak int
}

const lookupTime = 100 * time.Millisecond

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, tips: map[string]string{"git": "one"}, lookups: map[string]int{}, woke: map[string]int{}}
		w.Pins = newPins(time.Minute, w.routeTo, w.connectTo)
		w.Subscribe(func(app types.NamespacedName) { w.with(func() { w.woke[app.Name]++ }) })
		go func() { _ = w.Start(t.Context()) }()
		synctest.Wait()
		test(w)
	})
}

func (w *world) with(f func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	f()
}

func (w *world) routeTo(_ string, s render.Source) (to remote, err error) {
	w.with(func() {
		if w.denied {
			err = refusal{fault("denied")}
		}
	})
	return remote{host: s.RepoURL}, err
}

func (w *world) connectTo(to remote) lookup {
	return func(ctx context.Context, queries []query) map[query]answer {
		var found answer
		w.with(func() {
			found.pin = w.tips[to.host]
			w.lookups[to.host]++
			w.running++
			w.peak = max(w.peak, w.running)
		})
		defer w.with(func() { w.running-- })
		if found.pin == "" {
			<-ctx.Done()
			found.err = fault("no answer")
		} else {
			time.Sleep(lookupTime)
		}
		answers := map[query]answer{}
		for _, q := range queries {
			answers[q] = found
		}
		return answers
	}
}

func (w *world) push(tip string) { w.with(func() { w.tips["git"] = tip }) }

func (w *world) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) counted(counts map[string]int, key string, want int) {
	w.t.Helper()
	w.with(func() {
		if counts[key] != want {
			w.t.Fatalf("counted %d for %s, want %d", counts[key], key, want)
		}
	})
}

func newApp(name string) *v1alpha1.FleetApplication {
	return &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Generation: 1, Annotations: map[string]string{}}}
}

func pass(p *Pins, app *v1alpha1.FleetApplication, s render.Source) rollout.Resolution {
	resolve, done := p.Begin(app)
	defer done()
	return resolve(s)
}

func (w *world) sees(app *v1alpha1.FleetApplication, want rollout.Resolution) {
	w.t.Helper()
	if got := pass(w.Pins, app, render.Source{RepoURL: "git", Revision: app.Name}); fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("%s sees %+v, want %+v", app.Name, got, want)
	}
}

func (w *world) settled(name string) *v1alpha1.FleetApplication {
	w.t.Helper()
	app := newApp(name)
	w.sees(app, rollout.Resolution{Pending: true})
	w.sleep(lookupTime)
	w.sees(app, rollout.Resolution{Pin: "one"})
	return app
}

// poll is long enough for one poll, with its jitter, and too short for two.
const poll = 70 * time.Second

func TestAppsSharePollsAndWakeOnChange(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.settled("a"), w.settled("b")
		w.sleep(poll)
		w.counted(w.lookups, "git", 3)
		w.counted(w.woke, "a", 1)
		w.push("two")
		w.sleep(poll)
		w.counted(w.woke, "a", 2)
		w.sees(a, rollout.Resolution{Pin: "two"})
		w.sees(b, rollout.Resolution{Pin: "two"})

		w.Forget(types.NamespacedName{Namespace: "shop", Name: "a"})
		_, done := w.Begin(b)
		done()
		w.sleep(time.Hour)
		w.counted(w.lookups, "git", 4)
	})
}

func TestOnlyALaterLookupEndsPending(t *testing.T) {
	for name, ask := range map[string]func(*v1alpha1.FleetApplication){
		"edit":    func(app *v1alpha1.FleetApplication) { app.Generation++ },
		"refresh": func(app *v1alpha1.FleetApplication) { app.Annotations[v1alpha1.AnnotationRefresh] += "again" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, waiting := w.settled("a"), rollout.Resolution{Pin: "one", Pending: true}
				ask(a)
				w.sees(a, waiting)
				w.sleep(lookupTime / 2)
				w.push("two")
				ask(a)
				w.sees(a, waiting)
				late := newApp("late")
				w.sees(late, rollout.Resolution{Pending: true})
				w.sleep(lookupTime)
				w.sees(a, waiting)
				w.sees(late, rollout.Resolution{Pending: true})
				w.sleep(lookupTime)
				w.sees(a, rollout.Resolution{Pin: "two"})
				w.sees(late, rollout.Resolution{Pin: "two"})
				w.sleep(time.Second)
				w.counted(w.lookups, "git", 3)
			})
		})
	}
}

func TestRefreshesAreRateLimited(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.settled("a")
		for range 100 {
			a.Generation++
			w.sees(a, rollout.Resolution{Pin: "one", Pending: true})
			w.sleep(lookupTime)
		}
		w.sleep(2 * time.Second)
		w.sees(a, rollout.Resolution{Pin: "one"})
		w.counted(w.lookups, "git", lookupBurst+11)
	})
}

func TestOutageKeepsThePin(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.settled("a")
		w.push("")
		w.sleep(time.Hour)
		w.sees(a, rollout.Resolution{Pin: "one", Err: fault("no answer"), Layer: v1alpha1.LayerRepository})
		w.counted(w.woke, "a", 2)
		w.push("two")
		w.sleep(poll + lookupTimeout)
		w.sees(a, rollout.Resolution{Pin: "two"})
	})
}

func TestRefusalEndsThePolling(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.settled("a")
		w.settingsChanged()
		w.counted(w.woke, "a", 1)
		w.with(func() { w.denied = true })
		w.settingsChanged()
		w.counted(w.woke, "a", 2)
		w.sleep(time.Hour)
		w.sees(a, rollout.Resolution{Err: fault("denied"), Layer: v1alpha1.LayerProject})
		w.counted(w.lookups, "git", 1)
		w.with(func() { w.denied = false })
		w.settingsChanged()
		w.sleep(lookupTime)
		w.sees(a, rollout.Resolution{Pin: "one"})
	})
}

func TestDeadRepositoriesDelayNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.settled("a")
		for i := range 500 {
			name := fmt.Sprint("dead-", i)
			pass(w.Pins, newApp(name), render.Source{RepoURL: name})
		}
		for range 200 {
			w.sleep(time.Second)
			a.Generation++
			w.sees(a, rollout.Resolution{Pin: "one", Pending: true})
			w.sleep(lookupTime)
			w.sees(a, rollout.Resolution{Pin: "one"})
		}
		if limit := 2 * laneWidth * int(lookupTimeout/laneTime); w.peak > limit {
			t.Errorf("%d look-ups at once, limit %d", w.peak, limit)
		}
	})
}
