package soak

import (
	"math/rand/v2"
	"slices"
	"time"
)

// The apps. Each has a Placement, a branch, a cluster label and a destination namespace of its name.
const (
	// wide is on every cluster.
	wide = "wide"
	// waved is on every cluster, and reaches the canary first.
	waved = "waved"
	// near is on few clusters, and so can change often. It takes the commands.
	near = "near"
	// roaming is the only app that is ever ordered off a cluster.
	roaming = "roaming"
	// outsider is in a namespace that is bound to no cluster.
	outsider = "outsider"
)

var apps = []string{wide, waved, near, roaming}

const (
	canarySoak   = 2 * time.Second
	roamingGrace = 10 * time.Second
	// graceSlack allows for a grace that began before the order: a cluster that OCM reaches again is briefly in no decision.
	graceSlack = 2 * time.Second
)

// A verb is something that users or OCM do all day.
type verb string

const (
	edit      verb = "edit"
	commit    verb = "commit"
	command   verb = "sync command"
	leave     verb = "ordered removal"
	rejoin    verb = "return after a removal"
	flicker   verb = "cluster briefly unselected"
	undecide  verb = "PlacementDecisions deleted"
	misplaced verb = "Placement briefly deleted"
)

// A change is made no earlier than its time, and tried until the hub's API takes it.
type change struct {
	at           time.Duration
	verb         verb
	app, cluster string
}

// planChanges returns lists that run side by side, each in order.
func (o Options) planChanges() [][]change {
	random := rand.New(rand.NewPCG(o.Seed, 2))
	// Each change of a whole fleet costs a status write per cluster.
	fleetPace := 4*time.Second + time.Duration(o.Simulated)*30*time.Millisecond
	every := func(pace time.Duration, app string, verbs ...verb) (changes []change) {
		for at := between(random, 0, pace/2); at < o.Duration; at += between(random, pace/2, pace*3/2) {
			changes = append(changes, change{at: at, verb: verbs[len(changes)%len(verbs)], app: app, cluster: pick(random, o.near())})
		}
		return changes
	}
	return [][]change{
		every(fleetPace, wide, edit, commit),
		every(fleetPace+canarySoak, waved, commit, edit),
		every(1500*time.Millisecond, near, edit, edit, edit, commit),
		every(5*time.Second, near, command),
		every(fleetPace, wide, flicker, undecide, misplaced),
		every(8*time.Second, near, misplaced, flicker, undecide),
		o.roam(random),
	}
}

// roam takes clusters out and brings them back, some before their grace is over. A few are out at the end.
func (o Options) roam(random *rand.Rand) (changes []change) {
	const mostOut = 4
	var out []string
	for at := time.Duration(0); at < o.Duration; at += between(random, 2*time.Second, 6*time.Second) {
		c := change{at: at, verb: leave, app: roaming, cluster: pick(random, pick(random, [][]string{o.real(), o.near(), o.all()}))}
		if len(out) == mostOut {
			c.verb, c.cluster, out = rejoin, out[0], out[1:]
		} else if slices.Contains(out, c.cluster) || c.cluster == absentee { // which falls silent while healthy at the newest revision
			continue
		} else {
			out = append(out, c.cluster)
		}
		changes = append(changes, c)
	}
	return changes
}
