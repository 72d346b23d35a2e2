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

func TestAControllerThatCannotBeAsked(t *testing.T) {
	at := func(minutes int) time.Time { return time.Unix(1e9+60*int64(minutes), 0) }
	polled := func(minutes ...int) func(*Monitor) {
		return func(m *Monitor) {
			for i := 1; i < len(minutes); i++ {
				m.Compared(at(minutes[i-1]), at(minutes[i]))
				m.Alive(at(minutes[i]))
			}
		}
	}
	// The newest comparison is at minute 0.
	for name, c := range map[string]struct {
		history  func(*Monitor)
		silentAt int
	}{
		"a new agent":               {polled(), 10},
		"the default interval":      {polled(-3, 0), 10},
		"a long interval":           {polled(-30, 0), 90},
		"just after an outage":      {polled(-9000, 0), 180},
		"a poll after an outage":    {polled(-9000, -3, 0), 10},
		"a first comparison":        {func(m *Monitor) { m.Compared(time.Time{}, at(0)) }, 10},
		"a controller's slow clock": {func(m *Monitor) { m.Alive(at(60)) }, 70},
	} {
		var m Monitor
		c.history(&m)
		m.Listen(at(c.silentAt-1), at(0))
		if early, late := m.Silent(at(c.silentAt-1)), m.Silent(at(c.silentAt)); early || !late {
			t.Errorf("%s: silent %t just before minute %d, and %t then", name, early, c.silentAt, late)
		}
	}

	var withdrawn, unanswered Monitor
	withdrawn.Asked(at(0))
	withdrawn.Listen(at(0).Add(quietFor), at(0))
	unanswered.Asked(at(0))
	unanswered.Listen(at(1), at(0))
	if withdrawn.Stopped(at(2)) || !unanswered.Stopped(at(2)) {
		t.Errorf("stopped: %t by a question that was withdrawn, %t by one that was overdue", withdrawn.Stopped(at(2)), unanswered.Stopped(at(2)))
	}
}
