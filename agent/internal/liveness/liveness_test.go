package liveness

import (
	"testing"
	"time"
)

func TestMonitor(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }
	for name, c := range map[string]struct {
		history      func(*Monitor)
		now          int
		due, stopped bool
	}{
		"new":                         {func(*Monitor) {}, 0, true, false},
		"lately alive":                {func(m *Monitor) { m.Alive(at(0)) }, 19, false, false},
		"quiet, but never asked":      {func(m *Monitor) { m.Alive(at(0)) }, 900, true, false},
		"just asked":                  {func(m *Monitor) { m.Asked(at(0)) }, 19, false, false},
		"slow to answer":              {func(m *Monitor) { m.Asked(at(0)) }, 29, true, false},
		"asking again buys no time":   {func(m *Monitor) { m.Asked(at(0)); m.Asked(at(20)) }, 30, false, true},
		"a late answer":               {func(m *Monitor) { m.Asked(at(0)); m.Alive(at(40)) }, 41, false, false},
		"answered before it is noted": {func(m *Monitor) { m.Alive(at(1)); m.Asked(at(0)) }, 30, true, false},
		"never able to ask":           {func(m *Monitor) { m.Expect(at(0)); m.Expect(at(29)) }, 30, true, true},
	} {
		var m Monitor
		c.history(&m)
		if due, stopped := m.Due(at(c.now)), m.Stopped(at(c.now)); due != c.due || stopped != c.stopped {
			t.Errorf("%s: due %t and stopped %t, want %t and %t", name, due, stopped, c.due, c.stopped)
		}
	}
}
