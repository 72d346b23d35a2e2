package soak

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	short = Options{Duration: time.Minute, Seed: 1, Spokes: 1, Simulated: 12, HubReplicas: 2}
	full  = Options{Duration: 20 * time.Minute, Spokes: 2, Simulated: 1000, HubReplicas: 2}
)

func TestScheduleFollowsFromTheSeed(t *testing.T) {
	other := short
	other.Seed++
	faults, changes := short.planFaults(), short.planChanges()
	if !reflect.DeepEqual(faults, short.planFaults()) || !reflect.DeepEqual(changes, short.planChanges()) {
		t.Error("one seed gave two schedules")
	}
	if reflect.DeepEqual(faults, other.planFaults()) || reflect.DeepEqual(changes, other.planChanges()) {
		t.Error("two seeds gave one schedule")
	}
}

func TestShortAndFullRunsHaveEveryFault(t *testing.T) {
	for _, o := range []Options{short, full} {
		schedule := o.Schedule()
		for _, l := range o.lanes() {
			for _, k := range l.kinds {
				if !strings.Contains(schedule, "  "+k.name+": ") {
					t.Errorf("%s lacks %q", o.Command(), k.name)
				}
			}
		}
	}
}

func TestFaultsKeepToTheirBounds(t *testing.T) {
	least := Options{Duration: minDuration, Spokes: 1, Simulated: minSimulated, HubReplicas: 1}
	for _, o := range []Options{least, short, full} {
		for o.Seed = range uint64(10) {
			faults := o.planFaults()
			for i, f := range faults {
				switch {
				case f.order.Target == bystander, f.order.Target == absentee && !f.held:
					t.Errorf("%s: %s takes a cluster with a part of its own", o.Command(), f)
				case f.at < 0 || f.until < f.at || f.until > o.Duration:
					t.Errorf("%s: %s lasts from %s to %s", o.Command(), f, f.at, f.until)
				case slices.ContainsFunc(faults[:i], f.clashes):
					t.Errorf("%s: %s at %s shares its target", o.Command(), f, f.at)
				}
			}
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	err := Options{Duration: time.Second, Simulated: 3}.Validate()
	for _, flag := range []string{"--duration", "--spokes", "--simulated", "--hub-replicas"} {
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%v does not name %s", err, flag)
		}
	}
	if err := full.Validate(); err != nil {
		t.Error(err)
	}
}
