package membership

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
)

const (
	defaultGrace         = time.Minute
	defaultBudgetPercent = 10
	defaultBudgetFloor   = 10
	budgetWindow         = time.Hour
	heldNamesShown       = 50
	reasonIncomplete     = "DecisionsIncomplete"
)

// Record is what must outlive a restart. The owner stores it in the same write that acts on a Removal, or before.
type Record struct {
	// Spent counts the leavers of the last hour.
	Spent []Spend `json:"spent,omitempty"`
	// Held is set during a hold: to the set's ID, if only an approval lets that set go.
	Held string `json:"held,omitempty"`
	// Round rises when a hold ends, so that an approval left behind never fits a later set.
	Round int64 `json:"round,omitempty"`
	// Owner is how a restore is noticed: it keeps names and changes UIDs.
	Owner types.UID `json:"owner,omitempty"`
	// Restored is set from a restore until the Placement selects every member, or a removal is approved.
	// Until then an absence may only mean that the backup is older than the fleet.
	Restored bool `json:"restored,omitempty"`
}

// Spend counts the leavers of the minute that ends at a Unix time.
type Spend struct {
	At    int64 `json:"at"`
	Count int   `json:"count"`
}

// Equal reports whether storing other would change nothing.
func (r Record) Equal(other Record) bool {
	return r.Held == other.Held && r.Round == other.Round && r.Owner == other.Owner && r.Restored == other.Restored &&
		slices.Equal(r.Spent, other.Spent)
}

// ownedBy returns the record as this owner keeps it.
func (r Record) ownedBy(owner types.UID) Record {
	r.Owner, r.Restored = owner, r.Restored || r.Owner != "" && r.Owner != owner
	return r
}

// Removal is the decision about the members that are absent.
type Removal struct {
	// Leave are the clusters to let go now, sorted.
	Leave []string
	// Held is the set that waits for approval, if any, and HeldCause says why.
	Held      *v1alpha1.HeldRemoval
	HeldCause condition.Cause
	// Record replaces the query's.
	Record Record
	// RecheckIn is when the next grace ends, or zero.
	RecheckIn time.Duration
}

// Absence is that of a member which has limits of its own.
type Absence struct {
	Since  time.Time
	Limits v1alpha1.RemovalLimits
}

// Decide is for members whose absence the caller has established. Each has its own grace, and the least budget counts for all.
func Decide(q Query, absent map[string]Absence, now time.Time) Removal {
	fleet := len(q.Members) + q.Record.spent(now)
	due, budget := map[string]time.Time{}, math.MaxInt32
	for name, a := range absent {
		q.Limits = a.Limits
		due[name], budget = a.Since.Add(q.grace()), min(budget, q.budget(fleet))
	}
	q.Limits = v1alpha1.RemovalLimits{Grace: &metav1.Duration{}, Budget: new(intstr.FromInt32(int32(budget)))}
	return decide(q, Selection{consistent: true}, due, now)
}

// decide says who leaves. absent holds, for each member that could, since when it has been absent.
func decide(q Query, s Selection, absent map[string]time.Time, now time.Time) Removal {
	r := Removal{Record: q.Record}
	if len(absent) == 0 {
		r.Record = r.Record.endHold()
		return r
	}
	names := slices.Sorted(maps.Keys(absent))
	var due []string
	for _, name := range names {
		if wait := absent[name].Add(q.grace()).Sub(now); wait <= 0 {
			due = append(due, name)
		} else if r.RecheckIn == 0 || wait < r.RecheckIn {
			r.RecheckIn = wait
		}
	}

	// All who are absent count, due or not: decisions empty page by page, and the first pages must not slip through.
	id := setID(q, names)
	cause := holdCause(q, s, len(names), now)
	switch {
	case cause.Reason == "":
		r.Leave, r.Record = due, r.Record.endHold().spend(len(due), now)
	case q.Approved == id:
		if len(due) == len(names) { // a part leaving early would void the approval for the rest
			r.Record.Held, r.Record.Restored = id, false
			r.Leave, r.Record = names, r.Record.endHold().spend(len(names), now)
		}
	case s.consistent || len(due) > 0 || q.Record.Held != "": // a gap that is sure to close is not worth an alarm
		if r.Record.Held, r.HeldCause = id, cause; cause.Reason == reasonIncomplete {
			r.Record.Held = reasonIncomplete // this hold ends by itself once OCM has caught up
		}
		r.Held = &v1alpha1.HeldRemoval{ID: id, Count: int32(len(names)), Clusters: names[:min(len(names), heldNamesShown)]}
	}
	return r
}

func holdCause(q Query, s Selection, leavers int, now time.Time) condition.Cause {
	hold := func(reason, why string) condition.Cause {
		return condition.Cause{Reason: reason, Message: fmt.Sprintf("%d of %d clusters would lose %s: %s", leavers, len(q.Members), q.Subject, why)}
	}
	spent := q.Record.spent(now)
	switch budget := q.budget(len(q.Members) + spent); {
	case s.Fault.Reason != "":
		return hold(s.Fault.Reason, s.Fault.Message)
	case q.Record.Restored && !q.deleting():
		return hold("HubRestored", "the hub was restored, and its Placement or cluster labels may be older than the fleet")
	case spent+leavers > budget:
		return hold("BudgetExceeded", fmt.Sprintf("the budget is %d an hour, of which %d is spent", budget, spent))
	case q.Record.Held != "" && q.Record.Held != reasonIncomplete:
		// Also if the set has shrunk: an operator who mends it cluster by cluster must not lose the rest.
		return hold("AwaitingApproval", "a removal was held earlier and has not been approved")
	case !s.consistent:
		return hold(reasonIncomplete, "the PlacementDecisions disagree with the Placement's status; check OCM's placement controller")
	}
	return condition.Cause{}
}

func setID(q Query, names []string) string {
	sum := sha256.Sum256(fmt.Append(nil, q.Owner.GetUID(), q.Record.Round, q.deleting(), q.Orphan, names))
	return hex.EncodeToString(sum[:6])
}

func (q Query) grace() time.Duration {
	switch {
	case q.deleting():
		return 0
	case q.Limits.Grace != nil:
		return q.Limits.Grace.Duration
	}
	return defaultGrace
}

func (q Query) budget(fleet int) int {
	if q.Limits.Budget == nil {
		return max(fleet*defaultBudgetPercent/100, defaultBudgetFloor)
	}
	budget, _ := intstr.GetScaledValueFromIntOrPercent(q.Limits.Budget, fleet, false) // a bad amount allows nothing
	return budget
}

func (r Record) endHold() Record {
	if r.Held != "" {
		r.Held = ""
		r.Round++
	}
	return r
}

func (r Record) recent(now time.Time) []Spend {
	return slices.DeleteFunc(slices.Clone(r.Spent), func(s Spend) bool { return s.At <= now.Add(-budgetWindow).Unix() })
}

func (r Record) spent(now time.Time) (total int) {
	for _, s := range r.recent(now) {
		total += s.Count
	}
	return total
}

func (r Record) spend(count int, now time.Time) Record {
	if count == 0 {
		return r
	}
	at := now.Truncate(time.Minute).Add(time.Minute).Unix()
	r.Spent = r.recent(now)
	if last := len(r.Spent) - 1; last >= 0 && r.Spent[last].At == at {
		r.Spent[last].Count += count
	} else {
		r.Spent = append(r.Spent, Spend{At: at, Count: count})
	}
	return r
}
