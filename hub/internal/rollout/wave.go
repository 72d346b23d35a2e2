package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
	_ "time/tzdata" // the hub's image has no zone files

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
)

const (
	defaultTimeout = 10 * time.Minute
	// remainingWave takes the clusters that the spec's waves leave out.
	remainingWave = "remaining"
)

var defaultMaxOffline = intstr.FromString("50%")

// wave is a v1alpha1.Wave, checked and with its defaults.
type wave struct {
	v1alpha1.Wave
	selector      labels.Selector
	soak, timeout time.Duration
	windows       []window
	implicit      bool
}

type window struct {
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
}

// compileWaves checks what CEL cannot. The last wave of the result takes every cluster.
func compileWaves(spec *v1alpha1.Rollout) ([]wave, error) {
	timeout := cmp.Or(spec.Timeout, &metav1.Duration{Duration: defaultTimeout})
	var waves []wave
	for i, in := range spec.Waves {
		w := wave{Wave: in, timeout: cmp.Or(in.Timeout, timeout).Duration, soak: cmp.Or(in.Soak, &metav1.Duration{}).Duration}
		var err error
		if w.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(in.Selector, &metav1.LabelSelector{})); err != nil {
			return nil, fmt.Errorf("rollout.waves[%d].selector: %w", i, err)
		}
		if i > 0 && waves[i-1].takesAll() {
			return nil, fmt.Errorf("rollout.waves[%d]: wave %q takes every cluster that is left; give it a selector or a size, or put it last", i, waves[i-1].Name)
		}
		for j, window := range in.Windows {
			compiled, err := compileWindow(window)
			if err != nil {
				return nil, fmt.Errorf("rollout.waves[%d].windows[%d].%w", i, j, err)
			}
			w.windows = append(w.windows, compiled)
		}
		waves = append(waves, w)
	}
	if len(waves) == 0 || !waves[len(waves)-1].takesAll() {
		waves = append(waves, wave{Wave: v1alpha1.Wave{Name: remainingWave}, selector: labels.Everything(), timeout: timeout.Duration, implicit: true})
	}
	return waves, nil
}

func compileWindow(in v1alpha1.Window) (w window, err error) {
	w.duration = in.Duration.Duration
	if w.zone, err = time.LoadLocation(in.TimeZone); err != nil || w.zone == time.Local {
		return w, fmt.Errorf("timeZone: %q is not an IANA name, such as Europe/Berlin", in.TimeZone)
	}
	if w.schedule, err = cron.ParseStandard(in.Schedule); err != nil {
		return w, fmt.Errorf("schedule: %w", err)
	}
	if w.schedule.Next(time.Unix(0, 0)).IsZero() {
		return w, fmt.Errorf("schedule: %q names a day that never comes", in.Schedule)
	}
	return w, nil
}

// specID changes with whatever decides how waves are dealt and judged.
func specID(spec *v1alpha1.Rollout) string {
	text, _ := json.Marshal(v1alpha1.Rollout{Waves: spec.Waves, Timeout: spec.Timeout}) // it came from JSON
	return fingerprint(string(text))
}

func (w wave) takesAll() bool { return w.Selector == nil && w.Size == nil }

func (w wave) matches(c recipient) bool { return w.selector.Matches(labels.Set(c.Managed.Labels)) }

// opensAt returns when the wave's next window opens, or the zero time if it may run now.
func (w wave) opensAt(now time.Time) (next time.Time) {
	for _, window := range w.windows {
		opens := window.schedule.Next(now.In(window.zone).Add(-window.duration))
		if !opens.After(now) {
			return time.Time{}
		}
		if next.IsZero() || opens.Before(next) {
			next = opens
		}
	}
	return next
}

// size rounds up, and is everything by default.
func size(amount *intstr.IntOrString, of int) int {
	if amount == nil {
		return of
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, of, true) // a bad amount allows nothing
	return n
}

// tolerance rounds down, and is nothing by default.
func tolerance(amount *intstr.IntOrString, of int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, of, false)
	return n
}

func (w wave) maxOffline(of int) int { return tolerance(cmp.Or(w.MaxOffline, &defaultMaxOffline), of) }
