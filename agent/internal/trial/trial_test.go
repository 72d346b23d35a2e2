package trial

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"towline.io/towline/agent/internal/judge"
	pb "towline.io/towline/proto/towline/v1"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	healthy  = judge.Verdict{State: pb.State_STATE_HEALTHY}
	starting = judge.Awaiting(pb.Layer_LAYER_WORKLOAD, "starting")
	degraded = judge.Failed(pb.Layer_LAYER_WORKLOAD, "degraded")
	waiting  = judge.Verdict{State: pb.State_STATE_WAITING}
	unknown  = judge.Verdict{}
)

func at(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }

// A fault takes something away from evidence that is otherwise complete and of this moment.
type fault func(*Trial, *Evidence)

func restarted(t *Trial, _ *Evidence)     { *t = t.Stored() }
func unlinked(_ *Trial, e *Evidence)      { e.Linked = false }
func stalled(_ *Trial, e *Evidence)       { e.Reconciling = false }
func foundDegraded(_ *Trial, e *Evidence) { e.FoundDegraded = true }

func contact(second int) fault   { return func(_ *Trial, e *Evidence) { e.Contact = at(second) } }
func refreshed(second int) fault { return func(_ *Trial, e *Evidence) { e.Refreshed = at(second) } }
func checked(second int) fault   { return func(_ *Trial, e *Evidence) { e.Checked = at(second) } }

type step struct {
	second  int
	verdict judge.Verdict
	want    string
	faults  []fault
}

func see(second int, verdict judge.Verdict, want string, faults ...fault) step {
	return step{second, verdict, want, faults}
}

func describe(r Ruling) string {
	text := strings.TrimPrefix(r.Verdict.State.String(), "STATE_")
	if r.Verdict.State == pb.State_STATE_FAILED {
		text += fmt.Sprintf(" %s: %s", strings.TrimPrefix(r.Verdict.Layer.String(), "LAYER_"), r.Verdict.Message)
	}
	for i, set := range []bool{r.Soaked, r.Refresh, r.Check} {
		if set {
			text += []string{" soaked", " refresh", " check"}[i]
		}
	}
	return text
}

func TestHistories(t *testing.T) {
	const timedOut = "FAILED WORKLOAD: timed out after 1m40s: starting"
	for name, steps := range map[string][]step{
		"the soak counts from health": {
			see(0, starting, "PROGRESSING"), see(50, healthy, "HEALTHY"), see(109, healthy, "HEALTHY"), see(110, healthy, "HEALTHY soaked"),
		},
		"it ends with a refresh and checks that began after it": {
			see(0, healthy, "HEALTHY"),
			see(60, healthy, "HEALTHY refresh check", refreshed(59), checked(59)),
			see(61, healthy, "HEALTHY check", refreshed(60), checked(59)),
			see(62, healthy, "HEALTHY refresh", refreshed(59), checked(60)),
			see(63, healthy, "HEALTHY soaked", refreshed(60), checked(60)),
		},
		"a relapse restarts it": {
			see(0, healthy, "HEALTHY"), see(59, starting, "PROGRESSING"), see(60, healthy, "HEALTHY"),
			see(119, healthy, "HEALTHY"), see(120, healthy, "HEALTHY soaked"),
		},
		"a relapse takes a finished one back": {
			see(0, healthy, "HEALTHY"), see(60, healthy, "HEALTHY soaked"), see(61, degraded, "FAILED WORKLOAD: degraded"), see(62, healthy, "HEALTHY"),
		},
		"a frozen status does not soak": {
			see(0, healthy, "HEALTHY"), see(60, healthy, "HEALTHY", stalled), see(70, healthy, "HEALTHY"), see(130, healthy, "HEALTHY soaked"),
		},
		"nor does time without a judgement": {
			see(0, healthy, "HEALTHY"), see(30, unknown, "UNSPECIFIED"), see(60, healthy, "HEALTHY"),
		},
		"nor time without an agent": {
			see(0, healthy, "HEALTHY"), see(60, healthy, "HEALTHY", restarted), see(120, healthy, "HEALTHY soaked"),
		},
		"a finished soak survives both": {
			see(0, healthy, "HEALTHY"), see(60, healthy, "HEALTHY soaked"), see(70, unknown, "UNSPECIFIED", restarted), see(71, healthy, "HEALTHY soaked"),
		},

		"the timeout names the layer, and survives a restart": {
			see(0, starting, "PROGRESSING"), see(99, starting, "PROGRESSING"), see(100, starting, timedOut), see(101, starting, timedOut, restarted),
		},
		"late health is still health": {
			see(0, starting, "PROGRESSING"), see(100, starting, timedOut), see(110, healthy, "HEALTHY"),
		},
		"it needs a sign of life from after it ran out": {
			see(0, starting, "PROGRESSING"), see(100, starting, "PROGRESSING refresh", contact(90), refreshed(90)), see(101, starting, timedOut),
		},
		"a window does not count": {
			see(0, starting, "PROGRESSING"), see(50, waiting, "WAITING"), see(900, starting, "PROGRESSING"),
			see(949, starting, "PROGRESSING"), see(950, starting, timedOut),
		},
		"nor does an outage, from its real start": {
			see(0, starting, "PROGRESSING"), see(110, starting, "PROGRESSING", unlinked, contact(80)), see(900, starting, "PROGRESSING"),
			see(919, starting, "PROGRESSING"), see(920, starting, timedOut),
		},
		"nor a stopped Argo CD": {
			see(0, starting, "PROGRESSING", stalled), see(900, starting, "PROGRESSING", stalled), see(901, starting, "PROGRESSING"),
		},
		"a restart keeps the time spent": {
			see(0, starting, "PROGRESSING"), see(90, starting, "PROGRESSING"), see(900, starting, "PROGRESSING", restarted), see(910, starting, timedOut),
		},
		"flapping runs out of time": {
			see(0, starting, "PROGRESSING"), see(60, healthy, "HEALTHY"), see(70, starting, "PROGRESSING"), see(110, starting, timedOut),
		},

		"an old Degraded is left to the timeout": {
			see(0, degraded, "PROGRESSING", foundDegraded),
			see(100, degraded, "FAILED WORKLOAD: timed out after 1m40s: as before this order, degraded", foundDegraded),
		},
		"a new one is not": {
			see(0, healthy, "HEALTHY", foundDegraded), see(1, degraded, "FAILED WORKLOAD: degraded", foundDegraded),
		},
	} {
		trial := Trial{Terms: Terms{Soak: 60 * time.Second, Timeout: 100 * time.Second}}
		for _, s := range steps {
			now := at(s.second)
			e := Evidence{Verdict: s.verdict, Linked: true, Reconciling: true, Contact: now, Refreshed: now, Checked: now}
			for _, f := range s.faults {
				f(&trial, &e)
			}
			var r Ruling
			if trial, r = trial.Step(e, now); describe(r) != s.want {
				t.Errorf("%s, at %d s: got %q, want %q", name, s.second, describe(r), s.want)
			}
		}
	}
}

func TestARunningClockAsksToBeLookedAt(t *testing.T) {
	for _, c := range []struct {
		terms   Terms
		verdict judge.Verdict
		want    time.Duration
	}{
		{Terms{Soak: time.Hour}, healthy, time.Hour},
		{Terms{Timeout: time.Hour}, starting, tick},
		{Terms{Timeout: time.Hour}, healthy, 0},
		{Terms{Timeout: time.Hour}, waiting, 0},
		{Terms{}, starting, 0},
	} {
		_, r := Trial{Terms: c.terms}.Step(Evidence{Verdict: c.verdict, Linked: true, Reconciling: true, Contact: start}, start)
		if r.RecheckIn != c.want {
			t.Errorf("%+v, %v: recheck in %s, want %s", c.terms, c.verdict.State, r.RecheckIn, c.want)
		}
	}
}

func TestTermsCannotOverflow(t *testing.T) {
	terms := TermsOf(&pb.Order{Trial: &pb.Trial{SoakMillis: math.MaxInt64, TimeoutMillis: -1}})
	if terms.Soak < 24*365*time.Hour || terms.Timeout != 0 {
		t.Errorf("got %+v", terms)
	}
}
