package delivery

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestRHACMHasAHeadStartWhereItIsAtWork(t *testing.T) {
	var r race
	name, now := types.NamespacedName{Name: "orders"}, time.Unix(2e9, 0)
	want := func(what string, anyWork bool, wait time.Duration) {
		t.Helper()
		if got := r.wait(name, anyWork, now); got != wait {
			t.Errorf("%s: waits %s, want %s", what, got, wait)
		}
	}
	r.sawApp(name, true, now)
	want("no sign of RHACM", false, 0)
	now = now.Add(time.Second)
	r.sawApp(name, true, now)
	want("edited", true, headStart-time.Second)
	now = now.Add(headStart)
	want("unclaimed", true, 0)

	r.sawApp(name, false, now)
	r.sawWorkDeleted(now)
	r.sawApp(name, true, now)
	want("back after a gap that took every work", false, headStart)
	now = now.Add(workMemory)
	r.sawApp(name, false, now)
	r.sawApp(name, true, now)
	want("long after the last work", false, 0)
}
