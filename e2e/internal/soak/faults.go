package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

const (
	spoiledPercent = 25
	// longRun is from when a run spares processes in its second half, so that a leak has time to show.
	longRun = 5 * time.Minute
)

// A fault is an order to the lab and, unless it is over at once, the one that undoes it.
type fault struct {
	name      string
	at, until time.Duration
	order     lab.Order
	undo      lab.Verb
	// held faults outlast the run, until both ends have called the cluster stale.
	held bool
}

func (f fault) String() string { return f.name + ": " + f.order.Target }

// dark reports whether nothing gets through the cluster's link.
func (f fault) dark() bool { return f.order.Verb == lab.Cut || f.order.Verb == lab.Freeze }

func (f fault) misbehaves() bool { return f.order.Verb == lab.Flap || f.order.Verb == lab.Deafen }

// upsetsHub reports whether any cluster may be slow meanwhile.
func (f fault) upsetsHub() bool {
	t := f.order.Target
	return strings.Contains(t, "hub") || t == "etcd" || t == "all"
}

// A kind is one row of the summary.
type kind struct {
	name    string
	order   lab.Order
	undo    lab.Verb
	targets []string
	longest time.Duration
}

// A lane deals its kinds in shuffled rounds, one in each slot, so that even a short run has them all.
type lane struct {
	from, slot time.Duration
	kinds      []kind
}

func (o Options) lanes() []lane {
	// Most faults go to the few clusters that have every app.
	crowd := func(names []string) []string {
		names = slices.DeleteFunc(names, func(name string) bool { return name == bystander || name == absentee })
		near := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(o.near(), name) })
		return append(names, slices.Repeat(near, len(names)/len(near))...)
	}
	anyone, simulated := crowd(o.all()), crowd(o.simulated())
	agents, replicas := numbered("agent/spoke-%d", o.Spokes), numbered("hub/%d", o.HubReplicas)
	links := func(targets []string) []kind {
		return []kind{
			{"link cut", lab.Order{Verb: lab.Cut}, lab.Heal, targets, 90 * time.Second},
			{"link and hub API cut", lab.Order{Verb: lab.Cut, API: true}, lab.Heal, targets, 90 * time.Second},
			{"link stalled", lab.Order{Verb: lab.Freeze}, lab.Heal, targets, 90 * time.Second},
			{"link slow", lab.Order{Verb: lab.Slow}, lab.Heal, targets, time.Minute},
			{"link half open", lab.Order{Verb: lab.HalfOpen}, "", targets, 0},
		}
	}
	// The hub is left alone at first, to time edits beside misbehaving spokes.
	calm := min(o.Duration/5, time.Minute)
	return []lane{
		{0, time.Minute, []kind{{"spoke with 500 flapping apps", lab.Order{Verb: lab.Flap}, lab.Heal, simulated, time.Minute}}},
		{0, time.Minute, []kind{{"agent that never reads", lab.Order{Verb: lab.Deafen}, lab.Heal, simulated, time.Minute}}},
		{0, 30 * time.Second, []kind{
			{"clock an hour ahead", lab.Order{Verb: lab.Skew, Offset: time.Hour}, lab.Heal, simulated, time.Minute},
			{"clock an hour behind", lab.Order{Verb: lab.Skew, Offset: -time.Hour}, lab.Heal, simulated, time.Minute},
		}},
		{0, 10 * time.Second, links(anyone)},
		{0, 90 * time.Second, links(o.real())},
		{0, 30 * time.Second, []kind{
			{"agent killed", lab.Order{Verb: lab.Kill}, lab.Revive, agents, 10 * time.Second},
			{"agent's writes spoiled", lab.Order{Verb: lab.Spoil, Percent: spoiledPercent}, lab.Heal, agents, 30 * time.Second},
			{"agent's watches expired", lab.Order{Verb: lab.Expire}, "", agents, 0},
			{"spoke's API server killed", lab.Order{Verb: lab.Kill}, lab.Revive, numbered("apiserver/spoke-%d", o.Spokes), 10 * time.Second},
		}},
		{calm, 75 * time.Second, []kind{
			{"hub replica killed", lab.Order{Verb: lab.Kill}, lab.Revive, replicas, 30 * time.Second},
			{"every hub replica killed", lab.Order{Verb: lab.Kill}, lab.Revive, []string{"hub"}, 20 * time.Second},
			{"hub's API server killed", lab.Order{Verb: lab.Kill}, lab.Revive, []string{"apiserver/hub"}, 15 * time.Second},
			{"etcd killed", lab.Order{Verb: lab.Kill}, lab.Revive, []string{"etcd"}, 15 * time.Second},
			{"hub's writes spoiled", lab.Order{Verb: lab.Spoil, Percent: spoiledPercent}, lab.Heal, []string{"hub"}, 30 * time.Second},
			{"hub's watches expired", lab.Order{Verb: lab.Expire}, "", []string{"hub"}, 0},
			{"every agent reconnecting", lab.Order{Verb: lab.Reconnect}, "", []string{"all"}, 0},
		}},
	}
}

// planFaults returns the run's faults, earliest first.
func (o Options) planFaults() []fault {
	random := rand.New(rand.NewPCG(o.Seed, 1))
	faults := []fault{
		{"certificate outlived", max(0, o.Duration-o.certLifetime()), o.Duration, lab.Order{Verb: lab.Cut, API: true, Target: absentee}, lab.Heal, true},
		{"link stalled", o.Duration - min(o.Duration/5, time.Minute), o.Duration, lab.Order{Verb: lab.Freeze, Target: o.lastSpoke()}, lab.Heal, true},
	}
	for _, l := range o.lanes() {
		slot := min(l.slot, (o.Duration-l.from)/time.Duration(len(l.kinds)))
		var deck []kind
		for from := l.from; from+slot <= o.Duration; from += slot {
			if len(deck) == 0 {
				deck = slices.Clone(l.kinds)
				random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			k := deck[0]
			deck = deck[1:]
			f := fault{name: k.name, at: from + between(random, 0, min(slot/4, 3*time.Second)), order: k.order, undo: k.undo}
			longest := min(k.longest, o.Duration/3)
			if f.order.Seed = random.Uint64(); len(k.targets) <= max(o.Spokes, o.HubReplicas) {
				longest = min(longest, slot*2/3) // so that they are sound in between
			}
			f.until = min(f.at+between(random, longest/3, longest), o.Duration)
			for range 20 {
				if f.order.Target = pick(random, k.targets); !o.spares(f) && !slices.ContainsFunc(faults, f.clashes) {
					faults = append(faults, f)
					break
				}
			}
		}
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return faults
}

// spares keeps the first replica and the first agent running through the second half of a long run. An outage of the
// hub's API ends its leader.
func (o Options) spares(f fault) bool {
	return o.Duration >= longRun && f.at > o.Duration/2+time.Minute && f.order.Verb == lab.Kill &&
		slices.Contains([]string{"hub", "hub/1", "apiserver/hub", "etcd", "agent/spoke-1"}, f.order.Target)
}

// clashes reports whether undoing one would undo the other.
func (f fault) clashes(other fault) bool {
	return f.order.Target == other.order.Target && f.at <= other.until && other.at <= f.until
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)+1))).Truncate(time.Millisecond)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// Schedule lists the faults, one a line.
func (o Options) Schedule() string {
	var text strings.Builder
	for _, f := range o.planFaults() {
		fmt.Fprintf(&text, "%7.1fs to %7.1fs  %s\n", f.at.Seconds(), f.until.Seconds(), f)
	}
	return text.String()
}
