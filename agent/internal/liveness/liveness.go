// Package liveness decides whether Argo CD's application controller is still at work. A stopped controller
// leaves every status as it was, so only change is evidence.
package liveness

import "time"

const (
	// quietFor is how long to go without a sign of life before asking for one.
	quietFor = 20 * time.Second
	// Patience is how long the controller has to answer.
	Patience = 30 * time.Second

	// A controller that cannot be asked may miss missedPolls. By default it polls within 3 minutes. The interval that was
	// last seen may be a refresh by hand or an outage, hence the bounds.
	missedPolls = 3
	minSilence  = 10 * time.Minute
	maxSilence  = 3 * time.Hour
)

// Monitor takes its times from the agent's own clock, but for those of comparisons. The zero value has seen nothing,
// so it asks at once.
type Monitor struct {
	lastLife   time.Time
	firstAsked time.Time
	lastAsked  time.Time
	// quietSince is set while the controller's polling is the only evidence.
	quietSince time.Time
	interval   time.Duration
}

// Alive records a sign of life.
func (m *Monitor) Alive(now time.Time) { *m = Monitor{lastLife: now, interval: m.interval} }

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

// Compared learns the polling interval, which the agent cannot read, from two successive comparisons of one Application.
func (m *Monitor) Compared(before, after time.Time) {
	if !before.IsZero() && after.After(before) {
		m.interval = min(after.Sub(before), maxSilence)
	}
}

// Listen takes the place of a request when none can be made. It is given the time of the newest comparison.
func (m *Monitor) Listen(now, compared time.Time) {
	if !m.Stopped(now) {
		m.firstAsked = time.Time{} // the question may have gone with its Application
	}
	m.lastAsked, m.quietSince = now, compared
	if m.lastLife.After(compared) {
		m.quietSince = m.lastLife
	}
}

// Silent reports whether a controller that could not be asked has missed too many polls.
func (m *Monitor) Silent(now time.Time) bool {
	return !m.quietSince.IsZero() && now.Sub(m.quietSince) >= min(max(missedPolls*m.interval, minSilence), maxSilence)
}
