package replica

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"towline.io/towline/api/v1alpha1"
)

func renewed(name string, at time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelReplica: "true"}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(at))},
	}
}

func newRoster() *Roster {
	return &Roster{clock: clock.RealClock{}, self: "self", leases: map[string]*lease{}}
}

func TestALeaseIsTimedOnTheObserversClock(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			r := newRoster()
			told := make(chan struct{}, 10)
			r.Subscribe(func() { told <- struct{}{} })
			first := renewed("other", time.Now().Add(skew))
			r.observe(nil, first)
			time.Sleep(renewInterval)
			r.observe(first, renewed("other", time.Now().Add(skew)))

			time.Sleep(leaseDuration - time.Second)
			if !r.Alive("other") {
				t.Errorf("skew %s: lapsed early", skew)
			}
			before := len(told)
			time.Sleep(2 * time.Second)
			if r.Alive("other") || !slices.Equal(r.Lapsed(), []string{"other"}) || len(told) != before+1 {
				t.Errorf("skew %s: the lapse was not seen, or not announced", skew)
			}
		})
	}
}

func TestAHubThatDiedLongAgoVouchesForNothing(t *testing.T) {
	r := newRoster()
	r.observe(nil, renewed("old", time.Now().Add(-time.Hour)))
	if r.Alive("old") || r.Alive("unknown") {
		t.Error("a dead replica is alive")
	}
}

func TestOnlyAReplicaThatSeesItsOwnRenewalsJudgesOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoster()
		var last *coordinationv1.Lease
		renewFor := func(rounds int) {
			for range rounds {
				next := renewed("self", time.Now())
				r.observe(last, next)
				last = next
				time.Sleep(renewInterval)
			}
		}
		for _, when := range []string{"a start", "an outage"} {
			if renewFor(1); r.Reliable() {
				t.Errorf("reliable just after %s", when)
			}
			if renewFor(2); !r.Reliable() {
				t.Errorf("not reliable 15 s after %s", when)
			}
			if time.Sleep(time.Minute); r.Reliable() {
				t.Error("reliable with no renewal")
			}
		}
	})
}
