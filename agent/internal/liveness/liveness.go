// Package liveness decides whether Argo CD's application controller is still at work. A stopped controller
// leaves every status as it was, so only change is evidence.
package liveness

import "time"

const (
	// quietFor is how long to go without a sign of life before asking for one.
	quietFor = 20 * time.Second
	// Patience is how long the controller has to answer.
	Patience = 30 * time.Second
)

// Monitor takes every time from the agent's own clock. The zero value has seen nothing, so it asks at once.
type Monitor struct {
	lastLife   time.Time
	firstAsked time.Time
	lastAsked  time.Time
}

// Alive records a sign of life.
func (m *Monitor) Alive(now time.Time) { *m = Monitor{lastLife: now} }

// LastLife is the time of the last sign of life.
func (m *Monitor) LastLife() time.Time { return m.lastLife }

// Due reports whether it is time to ask for a sign of life.
func (m *Monitor) Due(now time.Time) bool {
	return now.Sub(m.lastLife) >= quietFor && now.Sub(m.lastAsked) >= quietFor
}

// Asked records a request that was begun at the given time, unless life has shown since.
func (m *Monitor) Asked(at time.Time) {
	if m.Expect(at); !m.lastLife.After(at) {
		m.lastAsked = at
	}
}

// Expect starts the wait for a sign of life at the given time, without putting off the next request.
func (m *Monitor) Expect(since time.Time) {
	if !m.lastLife.After(since) && m.firstAsked.IsZero() {
		m.firstAsked = since
	}
}

// Stopped reports whether the controller has left a request unanswered for too long.
func (m *Monitor) Stopped(now time.Time) bool {
	return !m.firstAsked.IsZero() && now.Sub(m.firstAsked) >= Patience
}
