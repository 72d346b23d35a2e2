package application

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyARushHoldsAStatusAndNotForLong(t *testing.T) {
	var s schedule
	app, other, began := types.NamespacedName{Name: "orders"}, types.NamespacedName{Name: "other"}, time.Now()
	s.edited(app, began)
	if hold := s.holdStatus(app, began); hold != 0 {
		t.Errorf("a lone edit's status is held for %s", hold)
	}

	for range rushSize {
		s.edited(app, began)
	}
	if hold := s.holdStatus(other, began); hold != 0 {
		t.Errorf("the status of an app that nobody edited is held for %s", hold)
	}
	now := began
	for ; s.holdStatus(app, now) > 0 && now.Sub(began) < time.Hour; now = now.Add(rushGap / 2) {
		s.edited(app, now)
	}
	if held := now.Sub(began); held != rushPatience {
		t.Errorf("an endless rush held the status for %s, want %s", held, rushPatience)
	}

	s.edited(app, now)
	if hold := s.holdStatus(app, now.Add(rushGap)); hold != 0 {
		t.Errorf("the status is held for %s after the rush", hold)
	}
}

func TestAFloodOfEditsLosesItsPriority(t *testing.T) {
	var s schedule
	urgent, now := 0, time.Now()
	for range 2 * urgentBurst {
		urgent += s.priority(now)
	}
	if urgent != urgentBurst || s.priority(now.Add(time.Second)) == 0 {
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
