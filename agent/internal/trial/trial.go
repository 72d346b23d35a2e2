// Package trial times an order that a rollout waits on: how long it may be on its way, and how long it must stay healthy.
package trial

import (
	"cmp"
	"fmt"
	"time"

	"towline.io/towline/agent/internal/judge"
	pb "towline.io/towline/proto/towline/v1"
)

// tick is how often a running timeout is looked at, and the grain at which it is stored.
const tick = 5 * time.Second

// Terms are those of an order. The zero value is no trial.
type Terms struct {
	Soak    time.Duration `json:"soak,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// TermsOf reads an order.
func TermsOf(order *pb.Order) Terms {
	millis := func(n int64) time.Duration { return time.Duration(min(max(n, 0), 1<<40)) * time.Millisecond }
	return Terms{Soak: millis(order.GetTrial().GetSoakMillis()), Timeout: millis(order.GetTrial().GetTimeoutMillis())}
}

// Trial is the state of one order's trial. What is not exported is lost in a restart, on purpose:
// time that the agent did not watch counts for neither the soak nor the timeout.
type Trial struct {
	Terms
	// Spent is the time on its way since the order came, or since a soak was last completed.
	Spent    time.Duration `json:"spent,omitempty"`
	TimedOut bool          `json:"timedOut,omitempty"`
	Soaked   bool          `json:"soaked,omitempty"`
	// WasHealthy says that the order has been healthy at some time.
	WasHealthy bool `json:"wasHealthy,omitempty"`

	countedTo time.Time // zero unless the timeout is running
	soakEnds  time.Time // zero unless the soak is
}

// Stored is the trial as it is recorded, which changes at most once a tick.
func (t Trial) Stored() Trial {
	t.Spent, t.countedTo, t.soakEnds = t.Spent.Truncate(tick), time.Time{}, time.Time{}
	return t
}

// Evidence is what the agent knows at one time.
type Evidence struct {
	// Verdict includes the checks.
	Verdict judge.Verdict
	// FoundDegraded says that the workload was Degraded before the order.
	FoundDegraded bool
	// Linked and Reconciling say that the hub and Argo CD are taken to be there. Both were last known to be at Contact.
	Linked, Reconciling bool
	Contact             time.Time
	// Refreshed is when the agent last asked for a refresh that is now complete.
	Refreshed time.Time
	// Checked is when the last run of the checks began.
	Checked time.Time
}

// Ruling is what to report, and what the trial needs next.
type Ruling struct {
	Verdict judge.Verdict
	Soaked  bool
	// Refresh and Check ask for one that begins now.
	Refresh, Check bool
	// RecheckIn is zero if only new evidence can change the ruling.
	RecheckIn time.Duration
}

// Step takes the trial to the given time.
func (t Trial) Step(e Evidence, now time.Time) (Trial, Ruling) {
	r := Ruling{Verdict: e.Verdict}
	if t.Terms == (Terms{}) {
		return Trial{}, r
	}
	// Degraded does not say since when, and can outlast the sync that cures it. So the timeout decides.
	if e.FoundDegraded && !t.WasHealthy && t.Timeout > 0 && e.Verdict.Layer == pb.Layer_LAYER_WORKLOAD {
		r.Verdict = judge.Awaiting(pb.Layer_LAYER_WORKLOAD, "as before this order, "+e.Verdict.Message)
	}
	t.count(e, r.Verdict.State == pb.State_STATE_PROGRESSING, now)
	switch r.Verdict.State {
	case pb.State_STATE_HEALTHY:
		t.soak(e, &r, now)
	case pb.State_STATE_UNSPECIFIED:
		t.soakEnds = time.Time{}
	case pb.State_STATE_PROGRESSING:
		t.timeOut(e, &r, now)
		fallthrough
	default:
		t.soakEnds, t.Soaked = time.Time{}, false
	}
	return t, r
}

func (t *Trial) count(e Evidence, onItsWay bool, now time.Time) {
	live := e.Linked && e.Reconciling
	if !t.countedTo.IsZero() {
		t.Spent += now.Sub(t.countedTo)
		if !live {
			t.Spent = t.confirmed(e, now) // an outage is noticed late
		}
	}
	if t.countedTo = (time.Time{}); live && onItsWay && t.Timeout > 0 && !t.TimedOut {
		t.countedTo = now
	}
}

// confirmed leaves out the time that may yet turn out to be the start of an outage.
func (t *Trial) confirmed(e Evidence, now time.Time) time.Duration {
	return t.Spent - min(t.Spent, now.Sub(e.Contact))
}

func (t *Trial) timeOut(e Evidence, r *Ruling, now time.Time) {
	switch {
	case t.TimedOut:
	case t.countedTo.IsZero():
		return
	case t.confirmed(e, now) < t.Timeout:
		left := t.Timeout - t.Spent
		r.RecheckIn = min(max(left, time.Second), tick)
		r.Refresh = left <= 0 && e.Refreshed.Before(now.Add(left))
		return
	}
	t.TimedOut, t.countedTo = true, time.Time{}
	r.Verdict = judge.Failed(cmp.Or(r.Verdict.Awaits, pb.Layer_LAYER_APPLY), fmt.Sprintf("timed out after %s: %s", t.Timeout, r.Verdict.Message))
}

func (t *Trial) soak(e Evidence, r *Ruling, now time.Time) {
	t.WasHealthy = true
	if t.soakEnds.IsZero() {
		t.soakEnds = now.Add(t.Soak)
	}
	switch {
	case t.Soaked || t.Soak == 0:
		t.Soaked = true
	case !e.Reconciling:
		t.soakEnds = time.Time{} // a frozen status would hide a relapse
	case now.Before(t.soakEnds):
		r.RecheckIn = t.soakEnds.Sub(now)
	default:
		r.Refresh, r.Check = e.Refreshed.Before(t.soakEnds), e.Checked.Before(t.soakEnds)
		t.Soaked = !r.Refresh && !r.Check
	}
	if r.Soaked = t.Soaked; t.Soaked {
		t.Spent, t.TimedOut = 0, false
	}
}
