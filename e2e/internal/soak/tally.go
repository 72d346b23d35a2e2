package soak

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
	"time"
)

// A check is one row of the summary. Its number is that of the promise.
type check string

const (
	onlyOrdered check = "1 a removal was ordered"
	graced      check = "1 a removal waited for its grace"
	staleShown  check = "2 a silent cluster shows as stale"
	neverFailed check = "2 a sound cluster is not shown as failed"
	pinned      check = "3 a revision is pinned, and was made"
	gated       check = "3 a wave waited for the canary"
	forwards    check = "4 a cluster does not go back"
	ranOnce     check = "4 a command runs at most once, in order"
	converged   check = "4 a cluster ends at the newest revision and command"
	ownOrders   check = "5 a cluster gets only its own orders"
	rotated     check = "6 a certificate was renewed"
	noRestart   check = "6 a process neither crashed nor restarted unasked"
	quiet       check = "7 a quiet hub writes only Leases and renewals"
	undelayed   check = "- a misbehaving spoke delays no other"
	bounded     check = "- a misbehaving spoke does not grow the hub"
	flat        check = "- memory and goroutines end flat"
)

var checks = []check{
	onlyOrdered, graced, staleShown, neverFailed, pinned, gated, forwards, ranOnce, converged, ownOrders, rotated, noRestart,
	quiet, undelayed, bounded, flat,
}

// tally counts what was done and checked, and keeps the first failures.
type tally struct {
	// stop ends the run.
	stop func()

	mu       sync.Mutex
	faults   map[string]int
	changes  map[string]int
	made     map[check]int
	failures []error
	notes    []string
}

func newTally(stop func()) *tally {
	return &tally{stop: stop, faults: map[string]int{}, changes: map[string]int{}, made: map[check]int{}}
}

func (t *tally) check(c check, holds bool, format string, args ...any) {
	var err error
	if !holds {
		err = fmt.Errorf(format, args...)
	}
	t.judge(c, 1, err)
}

// judge counts n checks, of which err is the outcome.
func (t *tally) judge(c check, n int, err error) {
	t.mu.Lock()
	t.made[c] += n
	t.mu.Unlock()
	if err != nil {
		t.fail(fmt.Errorf("it is not true that %s: %w", c[2:], err))
	}
}

// allMade refuses a run that never came to a check. One of under a minute may have no calm beside a misbehaving spoke.
func (t *tally) allMade(lasted time.Duration) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range checks {
		if excused := c == bounded && lasted < time.Minute || c == undelayed && lasted < longRun; t.made[c] == 0 && !excused {
			err = errors.Join(err, fmt.Errorf("the run never checked that %s", c[2:]))
		}
	}
	return err
}

func (t *tally) fail(err error) {
	const most = 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.failures) < most {
		t.failures = append(t.failures, err)
	}
	t.stop()
}

func (t *tally) count(in map[string]int, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in[name]++
}

func (t *tally) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *tally) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.failures...)
}

func (t *tally) write(to io.Writer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	rows := func(title string, counts map[string]int) {
		fmt.Fprintf(w, "%s\tTIMES\n", title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(w, "%s\t%d\n", name, counts[name])
		}
		fmt.Fprintln(w)
	}
	rows("FAULT", t.faults)
	rows("CHANGE", t.changes)
	fmt.Fprintln(w, "PROMISE AND CHECK\tTIMES")
	for _, c := range checks {
		fmt.Fprintf(w, "%s\t%d\n", c, t.made[c])
	}
	fmt.Fprintln(w)
	for _, note := range t.notes {
		fmt.Fprintln(w, note)
	}
	return w.Flush()
}
