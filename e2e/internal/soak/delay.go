package soak

import (
	"fmt"
	"slices"
	"time"
)

const (
	// recovery is how long the hub may take to be itself again: to elect a leader, and to write off a dead replica's claims.
	recovery = 50 * time.Second
	// noticed is the promised 30 s of silence, and some to write it down.
	noticed = 40 * time.Second

	delayFactor = 5
	// delayFloor is a median that no busy machine explains.
	delayFloor = 3 * time.Second
)

// A spell is a fault as it ran. until is zero while it lasts.
type spell struct {
	fault
	since, until time.Time
}

// touches reports whether the spell lasted at any time in a period.
func (s spell) touches(from, to time.Time) bool {
	return !s.since.After(to) && (s.until.IsZero() || !s.until.Before(from))
}

type spells []spell

func (all spells) hubCalm(from, to time.Time) bool {
	return !slices.ContainsFunc(all, func(s spell) bool { return s.upsetsHub() && s.touches(from.Add(-recovery), to) })
}

func (all spells) misbehaving(at time.Time) bool {
	return slices.ContainsFunc(all, func(s spell) bool { return s.misbehaves() && s.touches(at, at) })
}

// silent names the clusters that had to show as stale throughout a period.
func (all spells) silent(from, to time.Time) (names []string) {
	if !all.hubCalm(from, to) {
		return nil
	}
	for _, s := range all {
		if s.dark() && from.Sub(s.since) > noticed && (s.until.IsZero() || s.until.After(to)) {
			names = append(names, s.order.Target)
		}
	}
	return names
}

type timedEdit struct {
	edit int
	at   time.Time
}

// delays times the edits that were made while the hub was calm, up to the arrival of that edit or a later one.
func (all spells) delays(made, arrivals []timedEdit) (alone, beside []time.Duration) {
	for _, e := range made {
		for len(arrivals) > 0 && arrivals[0].edit < e.edit {
			arrivals = arrivals[1:]
		}
		switch {
		// An edit that was already late when the hub was upset still counts.
		case len(arrivals) == 0 || !all.hubCalm(e.at, e.at.Add(min(arrivals[0].at.Sub(e.at), delayFloor))):
		case all.misbehaving(e.at):
			beside = append(beside, arrivals[0].at.Sub(e.at))
		default:
			alone = append(alone, arrivals[0].at.Sub(e.at))
		}
	}
	return alone, beside
}

func notDelayed(alone, beside []time.Duration) error {
	if median(beside) > max(delayFactor*median(alone), delayFloor) {
		return fmt.Errorf("an edit takes %s beside one, and %s otherwise", median(beside), median(alone))
	}
	return nil
}

func median(of []time.Duration) time.Duration {
	if len(of) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(of))[(len(of)-1)/2].Round(time.Millisecond)
}
