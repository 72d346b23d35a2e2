package soak

import (
	"fmt"
	"slices"
	"time"
)

// A deed is something that a spoke was seen to do.
type deed struct {
	at time.Time
	place
	act act
	// edit, commit and renderedFor are read from the spec that was applied.
	edit                int
	commit, renderedFor string
	// command is the sequence of the one that ran.
	command int64
}

type act int

const (
	applied act = iota
	removed
	// workloadRemoved is seen only on a real spoke: the app's Deployment is gone, or has another UID.
	workloadRemoved
	ran
)

type place struct{ cluster, app string }

func (p place) String() string { return p.app + " on " + p.cluster }

// A revision is an edit and a commit, each numbered in the order in which they were made.
type revision struct{ edit, commit int }

func (r revision) String() string { return fmt.Sprintf("edit %d, commit %d", r.edit, r.commit) }

// history judges each deed against what was asked for and what came before. It has no client and no clock.
type history struct {
	*tally
	near []string

	// What was asked for. Each is noted before the request is sent.
	edits    map[string]int
	commits  map[string][]string
	leaves   map[place][]time.Time
	out      map[place]bool
	commands []int64

	holds map[place]revision
	// newest outlasts a removal.
	newest   map[place]revision
	removals map[place]map[act]int
	runs     map[place][]int64
	// tried is when the canary got each revision of waved.
	tried map[revision]time.Time
	// arrivals are the edits of near, as the bystander got them.
	arrivals []timedEdit
}

func newHistory(t *tally, near []string) *history {
	return &history{
		tally: t, near: near,
		edits: map[string]int{}, commits: map[string][]string{}, leaves: map[place][]time.Time{}, out: map[place]bool{},
		holds: map[place]revision{}, newest: map[place]revision{}, removals: map[place]map[act]int{},
		runs: map[place][]int64{}, tried: map[revision]time.Time{},
	}
}

// selects reports whether the app should now be on the cluster.
func (h *history) selects(p place) bool {
	return p.app != outsider && !h.out[p] && (p.app != near || slices.Contains(h.near, p.cluster))
}

// latest is the revision that every cluster must end at.
func (h *history) latest(app string) revision {
	return revision{h.edits[app], len(h.commits[app]) - 1}
}

func (h *history) see(d deed) {
	switch d.act {
	case applied:
		h.seeApplied(d)
	case ran:
		before := h.runs[d.place]
		h.check(ranOnce, !slices.Contains(before, d.command), "%s ran command %d again", d.place, d.command)
		h.check(ranOnce, slices.Contains(h.commands, d.command) && (len(before) == 0 || d.command >= slices.Max(before)),
			"%s ran command %d, which was not issued, or not after those that it had run", d.place, d.command)
		h.runs[d.place] = append(before, d.command)
	case removed, workloadRemoved:
		if h.removals[d.place] == nil {
			h.removals[d.place] = map[act]int{}
		}
		h.removals[d.place][d.act]++
		n, what := h.removals[d.place][d.act], "Deployment"
		if d.act == removed {
			what = "Application"
			delete(h.holds, d.place)
		}
		ordered := h.leaves[d.place]
		h.check(onlyOrdered, n <= len(ordered), "the %s of %s was removed: that is removal %d, of %d ordered", what, d.place, n, len(ordered))
		if n <= len(ordered) {
			// Each removal takes an order of its own, so this one's is the nth or a later one.
			waited := d.at.Sub(ordered[n-1])
			h.check(graced, waited >= roamingGrace-graceSlack, "the %s of %s was removed after %s of a grace of %s", what, d.place, waited, roamingGrace)
		}
	}
}

func (h *history) seeApplied(d deed) {
	h.check(ownOrders, d.renderedFor == d.cluster, "%s was rendered for %q", d.place, d.renderedFor)
	h.check(ownOrders, h.selects(d.place) || len(h.leaves[d.place]) > 0, "%s was never selected", d.place)

	r := revision{d.edit, slices.Index(h.commits[d.app], d.commit)}
	h.check(pinned, r.commit >= 0 && r.edit <= h.edits[d.app], "%s got edit %d at %q, which is not one of the app's revisions", d.place, d.edit, d.commit)
	before := h.newest[d.place]
	h.check(forwards, r.edit >= before.edit && r.commit >= before.commit, "%s went back from %s to %s", d.place, before, r)
	h.holds[d.place], h.newest[d.place] = r, r

	switch since, tried := h.tried[r]; {
	case d.place == place{bystander, near}:
		h.arrivals = append(h.arrivals, timedEdit{d.edit, d.at})
	case d.app != waved:
	case d.cluster != canary:
		// Half, since a busy canary may note the time a little after its soak began.
		h.check(gated, tried && d.at.Sub(since) >= canarySoak/2, "%s got %s before the canary had soaked it", d.place, r)
	case !tried:
		h.tried[r] = d.at
	}
}
