package application

import (
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

func (s *schedule) rush(now time.Time) {
	for i := range rushSize + 1 {
		s.edited(types.NamespacedName{Name: strconv.Itoa(i)}, now)
	}
}

func TestOnlyARushHoldsAStatusAndNotForLong(t *testing.T) {
	var s schedule
	app, other, began := types.NamespacedName{Name: "orders"}, types.NamespacedName{Name: "other"}, time.Now()
	for range 2 * rushSize {
		s.edited(app, began)
	}
	if hold := s.holdStatus(app, began); hold != 0 {
		t.Errorf("edits of one app hold its status for %s", hold)
	}

	s.rush(began)
	if hold := s.holdStatus(other, began); hold != 0 {
		t.Errorf("the status of an app that nobody edited is held for %s", hold)
	}
	now := began
	for ; s.holdStatus(app, now) > 0 && now.Sub(began) < time.Hour; now = now.Add(rushWindow / 2) {
		s.rush(now)
	}
	if held := now.Sub(began); held != rushPatience {
		t.Errorf("an endless rush held the status for %s, want %s", held, rushPatience)
	}

	s.edited(app, now)
	if hold := s.holdStatus(app, now); hold != 0 {
		t.Errorf("a status that could not be written is held again, for %s", hold)
	}
	s.answered(app)
	s.edited(app, now)
	if s.holdStatus(app, now) == 0 {
		t.Error("the status of the next edit is not held")
	}
	for range 4 {
		now = now.Add(rushWindow / 4)
		s.edited(other, now)
	}
	if hold := s.holdStatus(app, now); hold != 0 {
		t.Errorf("one busy app keeps the rush going, and holds another's status for %s", hold)
	}
}

func TestLargeAppsSpendThePrioritySooner(t *testing.T) {
	var s schedule
	urgent, now := 0, time.Now()
	for range 600 {
		now = now.Add(100 * time.Millisecond)
		urgent += s.priority(fleet.Pace(10_000), now)
	}
	if urgent < 10 || urgent > 60 {
		t.Errorf("%d of a minute's 600 edits went first", urgent)
	}
}

func TestAFloodOfEditsLosesItsPriority(t *testing.T) {
	var s schedule
	urgent, now := 0, time.Now()
	for range 2 * urgentBurst {
		urgent += s.priority(fleet.Pace(0), now)
	}
	if urgent != urgentBurst || s.priority(fleet.Pace(0), now.Add(time.Second)) == 0 {
		t.Errorf("%d edits went first, want %d and more a second later", urgent, urgentBurst)
	}
}

func TestWaitsRunOut(t *testing.T) {
	var s schedule
	app, now := types.NamespacedName{Name: "orders"}, time.Now()
	if rest, hold := s.rest(app, time.Second, now), s.holdNew(app, now); rest != 0 || hold != 0 {
		t.Errorf("an unknown app rests for %s and is held for %s", rest, hold)
	}
	s.edited(app, now)
	s.passing(app, now)
	for _, later := range []time.Duration{0, lookupPatience / 4, lookupPatience, time.Hour} {
		want := max(lookupPatience-later, 0)
		if rest, hold := s.rest(app, lookupPatience, now.Add(later)), s.holdNew(app, now.Add(later)); rest != want || hold != want {
			t.Errorf("after %s the app rests for %s and is held for %s, want %s", later, rest, hold, want)
		}
	}
}

func TestARushDoesNotHoldPressingNews(t *testing.T) {
	type status = v1alpha1.FleetApplicationStatus
	with := func(condition string) status {
		return status{Conditions: []metav1.Condition{{Type: condition, Status: metav1.ConditionTrue}}}
	}
	for name, is := range map[string]status{
		"a stale cluster":    {Summary: v1alpha1.Summary{Stale: 1}},
		"a failed cluster":   {Summary: v1alpha1.Summary{Failed: 1}},
		"a stall":            with(v1alpha1.ConditionStalled),
		"a held removal":     with(v1alpha1.ConditionRemovalHeld),
		"a command's answer": {Command: &v1alpha1.CommandStatus{Succeeded: 1}},
	} {
		if !pressing(status{}, is) {
			t.Errorf("%s may be held", name)
		}
	}
	if pressing(status{}, with(v1alpha1.ConditionReconciling)) {
		t.Error("mere progress may not be held")
	}
}
