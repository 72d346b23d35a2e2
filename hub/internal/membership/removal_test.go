package membership

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
)

var (
	start   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	settled = Selection{consistent: true}
)

func query(members int) Query {
	return Query{Owner: &v1alpha1.FleetApplication{}, Subject: `"orders"`, Members: make([]string, members)}
}

func absentSince(since time.Time, from, to int) map[string]time.Time {
	absent := map[string]time.Time{}
	for i := from; i < to; i++ {
		absent[fmt.Sprintf("c%04d", i)] = since
	}
	return absent
}

func TestBudget(t *testing.T) {
	for _, tc := range []struct {
		budget         string
		fleet, allowed int
	}{
		{"", 30, 10}, {"", 3500, 350}, {"", 3509, 350}, {"5%", 39, 1}, {"10%", 9, 0}, {"3", 3500, 3}, {"0", 3500, 0}, {"many", 3500, 0},
	} {
		q := query(tc.fleet)
		if tc.budget != "" {
			q.Limits.Budget = new(intstr.Parse(tc.budget))
		}
		now := start.Add(time.Minute)
		if r := decide(q, settled, absentSince(start, 0, tc.allowed), now); len(r.Leave) != tc.allowed || r.Held != nil {
			t.Errorf("%+v: %d leave, held %v", tc, len(r.Leave), r.Held)
		}
		if r := decide(q, settled, absentSince(start, 0, tc.allowed+1), now); len(r.Leave) != 0 || r.HeldCause.Reason != "BudgetExceeded" {
			t.Errorf("%+v, one more: %d leave, cause %v", tc, len(r.Leave), r.HeldCause)
		}
	}
}

func TestTheFirstPageOfAMassRemovalDoesNotSlipThrough(t *testing.T) {
	absent := absentSince(start.Add(time.Second), 100, 412)
	maps.Copy(absent, absentSince(start, 0, 100))
	r := decide(query(3500), settled, absent, start.Add(time.Minute))
	if want := `412 of 3500 clusters would lose "orders": the budget is 350 an hour, of which 0 is spent`; len(r.Leave) > 0 || r.HeldCause.Message != want {
		t.Errorf("%d leave; %q", len(r.Leave), r.HeldCause.Message)
	}
}

func TestTheBudgetSlidesButAHeldSetStaysHeld(t *testing.T) {
	q := query(50)
	q.Record = decide(q, settled, absentSince(start, 0, 8), start.Add(time.Minute)).Record

	second := absentSince(start, 8, 12)
	if r := decide(q, settled, second, start.Add(62*time.Minute)); len(r.Leave) != 4 {
		t.Errorf("an hour later %d leave, want 4", len(r.Leave))
	}
	r := decide(q, settled, second, start.Add(60*time.Minute))
	if r.Held == nil {
		t.Fatal("12 leavers within the hour were not held")
	}
	q.Record = r.Record
	if r := decide(q, settled, second, start.Add(5*time.Hour)); len(r.Leave) > 0 || r.HeldCause.Reason != "AwaitingApproval" {
		t.Errorf("time alone released the set: %+v", r)
	}
}

func TestAnApprovalFitsOneSetOnce(t *testing.T) {
	q, absent, now := query(50), absentSince(start, 0, 20), start.Add(time.Minute)
	held := decide(q, settled, absent, start)
	q.Record, q.Approved = held.Record, held.Held.ID

	if r := decide(q, settled, absent, start.Add(time.Second)); len(r.Leave) > 0 {
		t.Error("approval skipped the grace")
	}
	if r := decide(q, settled, absentSince(start, 0, 21), now); len(r.Leave) > 0 {
		t.Error("approval passed a larger set")
	}
	if r := decide(q, settled, absent, now); len(r.Leave) != 20 {
		t.Errorf("%d leave, want 20", len(r.Leave))
	}
	q.Record = decide(q, settled, nil, now).Record // they all came back
	if r := decide(q, settled, absent, now); len(r.Leave) > 0 {
		t.Error("an approval that was left behind passed a later removal")
	}
}

func TestAnApprovalToOrphanNeverDeletes(t *testing.T) {
	q, absent := query(50), absentSince(start, 0, 20)
	q.Orphan = true
	held := decide(q, settled, absent, start)
	q.Record, q.Approved, q.Orphan = held.Record, held.Held.ID, false
	if r := decide(q, settled, absent, start.Add(time.Minute)); len(r.Leave) > 0 || r.Held == nil {
		t.Errorf("%d leave under a policy that nobody approved", len(r.Leave))
	}
}

func TestHalfWrittenDecisionsAreHeldOnlyUntilTheyAreWhole(t *testing.T) {
	q, absent, now := query(50), absentSince(start, 0, 1), start.Add(time.Hour)
	r := decide(q, Selection{}, absent, now)
	if len(r.Leave) > 0 || r.HeldCause.Reason != "DecisionsIncomplete" {
		t.Errorf("%+v", r)
	}
	q.Record = r.Record
	if r := decide(q, settled, absent, now); len(r.Leave) != 1 {
		t.Errorf("once whole: %+v", r)
	}
}

func TestMendingPartOfAHeldSetDoesNotReleaseTheRest(t *testing.T) {
	q, now := query(50), start.Add(time.Hour)
	for absent := 12; absent > 0; absent-- {
		r := decide(q, settled, absentSince(start, 0, absent), now)
		if len(r.Leave) > 0 || r.Held == nil {
			t.Fatalf("with %d absent: %+v", absent, r)
		}
		q.Record = r.Record
	}
	q.Record = decide(q, settled, nil, now).Record
	if r := decide(q, settled, absentSince(start, 0, 1), now); len(r.Leave) != 1 {
		t.Errorf("the hold outlived its set: %+v", r)
	}
}
