package rollout

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"towline.io/towline/api/v1alpha1"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// foresee also requires that the world is left as it was.
func (w *world) foresee() Forecast {
	w.t.Helper()
	app, before := w.app.DeepCopy(), w.ledger.Clone()
	reports := func() (all []v1alpha1.AppStatus) {
		for _, name := range w.names() {
			all = append(all, w.clusters[name].Fleet.Status.Apps...)
		}
		return all
	}
	reported := reports()
	f, err := Foresee(w.t.Context(), w.input(), w.now)
	if err != nil {
		w.t.Fatal(err)
	}
	if !w.ledger.Equal(before) || !cmp.Equal(app, w.app) || !slices.Equal(reported, reports()) {
		w.t.Fatal("the forecast changed what it was given")
	}
	return f
}

func (f Fate) String() string {
	if f.Refusal.State != "" {
		return string(f.Refusal.State)
	}
	_, after := f.Render()
	return strings.TrimSpace(describeOrder(&towlinev1.Order{Action: &towlinev1.Order_Apply{Apply: after}}) + " " + f.Wave)
}

// playOut approves each wave as it asks, and returns what each cluster was newly given, and in which wave.
func (w *world) playOut() map[string]string {
	start, waves := map[string]string{}, map[string]string{}
	for _, name := range w.names() {
		start[name] = w.given(name)
	}
	last, wave, first := maps.Clone(start), "", w.ledger.Rollout
	for range 100 {
		w.wait(time.Second)
		for _, name := range w.names() {
			if given := w.given(name); given != last[name] {
				last[name], waves[name] = given, wave
				if i, listed := w.ledger.Rollout.Waves[name]; listed && w.ledger.Rollout.ID == first.ID && i <= first.Passed {
					// It is a latecomer to a wave that was let through earlier.
					if waves[name] = ""; i == first.Passed && w.ledger.Members[name].Trial.Timeout != 0 {
						waves[name] = w.app.Spec.Rollout.Waves[i].Name
					}
				}
			}
			if w.ledger.Members[name] != nil && w.clusters[name].Fresh {
				w.answer(v1alpha1.AppHealthy, name)
			}
		}
		if r := w.app.Status.Rollout; r != nil && r.Gate != "" {
			w.annotate(v1alpha1.AnnotationPromote, r.Gate)
			wave = strings.Split(r.Gate, "/")[1]
		}
	}
	happened := map[string]string{}
	for name, given := range last {
		if given != start[name] {
			happened[name] = strings.TrimSpace(given + " " + waves[name])
		}
	}
	return happened
}

func TestWhatIsForeseenIsWhatHappens(t *testing.T) {
	const gated = `{waves: [
  {name: canary, selector: {matchLabels: {ring: canary}}, approval: Manual, optional: true},
  {name: early, size: 30%, approval: Manual, maxConcurrent: 1},
  {name: rest, approval: Manual, maxConcurrent: 2}]}`
	changed := 0
	for seed := range uint64(25) {
		random, w := rand.New(rand.NewPCG(seed, 0)), running(t, "a", "b", "c", "d", "e", "f")
		if seed%4 != 0 {
			w.setRollout(gated)
		}
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		for step := range 6 {
			for range 1 + random.IntN(3) {
				switch cluster := pick(w.names()...); random.IntN(7) {
				case 0:
					w.edit(pick("v1", "v2", "{{ .cluster.labels.size }}"))
				case 1:
					w.head.Pin = pick("c1", "c2", "c3")
				case 2:
					w.label(cluster, "ring", pick("canary", "prod"))
				case 3, 4:
					w.label(cluster, "size", pick("small", "large"))
				case 5:
					w.join(fmt.Sprint("new-", len(w.clusters)))
				case 6:
					w.clusters[cluster].Fresh = !w.clusters[cluster].Fresh
				}
			}
			foreseen := map[string]string{}
			for name, fate := range w.foresee().Fates {
				if fate.Ordered && fate.Refusal.State == "" {
					foreseen[name] = fate.String()
				}
			}
			if diff := cmp.Diff(foreseen, w.playOut()); diff != "" {
				t.Fatalf("seed %d, step %d (-foreseen +happened):\n%s", seed, step, diff)
			}
			changed += len(foreseen)
		}
	}
	if changed < 100 {
		t.Fatalf("only %d clusters changed", changed)
	}
}

func TestAForecastSaysWhatIsHeldBack(t *testing.T) {
	for name, test := range map[string]struct {
		change        func(*world)
		want, blocked string
	}{
		"nothing":        {func(*world) {}, "a:v2 canary b:v2 rest c:v2 rest", ""},
		"an empty wave":  {func(w *world) { w.label("a", "ring", "") }, "a:v2 rest? b:v2 rest? c:v2 rest?", "is empty"},
		"a quiet canary": {func(w *world) { w.clusters["a"].Fresh = false }, "a:v2 canary? b:v2 rest? c:v2 rest?", "offline"},
		"a quiet other":  {func(w *world) { w.clusters["c"].Fresh = false }, "a:v2 canary b:v2 rest c:v2 rest?", ""},
		"a pause":        {func(w *world) { w.annotate(v1alpha1.AnnotationPause, "") }, "a:v2 canary? b:v2 rest? c:v2 rest?", "paused"},
		"a suspension":   {func(w *world) { w.clusters["b"].Fleet.Spec.Suspended = true }, "a:v2 canary b:Skipped? c:v2 rest", ""},
		"a window": {func(w *world) {
			w.setRollout(`{waves: [{name: night, soak: 1h, windows: [{schedule: "0 2 * * *", duration: 1h}]}]}`)
		}, "a:v2 night b:v2 night c:v2 night", ""},
		"a missing label": {func(w *world) {
			w.edit("{{ .cluster.labels.ring }}")
			w.label("b", "ring", "prod")
		}, "a:canary canary b:prod rest c:Failed", ""},
		"a latecomer": {func(w *world) {
			w.clusters["c"].Fresh = false
			w.playOut()
			w.clusters["c"].Fresh = true
		}, "c:v2", ""},
		"a push in a pause": {func(w *world) {
			w.pass()
			w.annotate(v1alpha1.AnnotationPause, "")
			w.head.Pin = "c2"
		}, "b:v2 rest? c:v2 rest?", "a newer commit waits"},
		"a rollback": {func(w *world) { w.pass(); w.report(v1alpha1.AppFailed, "a") }, "", "was rejected"},
	} {
		t.Run(name, func(t *testing.T) {
			w := staged(t, canaryFirst, "a", "b", "c")
			w.edit("v2")
			test.change(w)
			f := w.foresee()
			var got []string
			for _, name := range slices.Sorted(maps.Keys(f.Fates)) {
				got = append(got, fmt.Sprint(name, ":", f.Fates[name], map[bool]string{false: "?"}[f.Fates[name].Ordered]))
			}
			if strings.Join(got, " ") != test.want || !strings.Contains(f.Blocked, test.blocked) || test.blocked == "" && f.Blocked != "" {
				t.Errorf("got %q, blocked by %q; want %q, blocked by %q", got, f.Blocked, test.want, test.blocked)
			}
		})
	}
}

func TestAnInvalidSpecHasNoForecast(t *testing.T) {
	w := running(t, "a")
	for want, spoil := range map[string]func(){
		"timeZone": func() {
			w.setRollout(`{waves: [{name: a, windows: [{schedule: "0 2 * * *", duration: 1h, timeZone: Mars}]}]}`)
		},
		"path": func() { w.app.Spec.Rollout = nil; w.edit("{{") },
	} {
		spoil()
		if _, err := Foresee(t.Context(), w.input(), w.now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
