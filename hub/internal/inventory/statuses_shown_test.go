package inventory

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	noon  = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	fresh = situation{cluster: "east", order: "one"}
)

func wholeStatus(revision string) *towlinev1.WholeStatus {
	whole := &towlinev1.WholeStatus{Digest: revision, Status: version("", revision).Status, Reconciled: 3}
	whole.Status.History = []*towlinev1.PastSync{{Revisions: []string{revision}, Finished: 2}}
	whole.Status.Images, whole.Status.SourceTypes = []string{"web:" + revision}, []string{"Directory"}
	whole.Status.Operation.Results = []*towlinev1.ResourceResult{{Kind: "Service", Name: "web", Status: "Synced"}}
	return whole
}

func conditionTypes(s appStatus) (all []string) {
	for _, c := range s.Conditions {
		all = append(all, c.Type)
	}
	return all
}

func TestLeaderTakesBackOnlyWhatIsOutdated(t *testing.T) {
	healthy := reported(appStatus{}, false, wholeStatus("v1"), fresh, noon)
	others := appStatus{Sync: syncStatus{Status: "Synced"}, Health: health{Status: "Healthy"}}
	for name, c := range map[string]struct {
		status appStatus
		is     situation
		want   bool
	}{
		"current":                {healthy, fresh, false},
		"spec not yet ordered":   {healthy, situation{cluster: "east"}, true},
		"another order":          {healthy, situation{cluster: "east", order: "two"}, true},
		"moved":                  {healthy, situation{cluster: "west", order: "one"}, true},
		"stale":                  {healthy, situation{cluster: "east", staleSince: noon}, true},
		"handed back":            {healthy, situation{}, true},
		"taken over":             {others, fresh, true},
		"another's":              {others, situation{}, false},
		"new":                    {appStatus{}, fresh, false},
		"new on a stale cluster": {appStatus{}, situation{cluster: "east", staleSince: noon}, true},
	} {
		if got := shownBy(c.status, false).outdated(c.is); got != c.want {
			t.Errorf("%s: outdated is %t", name, got)
		}
		next := withdrawn(c.status, c.is, noon)
		if is := shownBy(next, false); is.verdict || is.outdated(c.is) || next.Sync.Revision != "" {
			t.Errorf("%s: taken back, it is %+v", name, next)
		}
		for _, r := range next.Resources {
			if r.Status != unknown || r.Health.Status != unknown {
				t.Errorf("%s: taken back, it has %+v", name, r)
			}
		}
	}
}

func TestClusterCannotSpeakForTheHub(t *testing.T) {
	prev := appStatus{Conditions: []condition{{Type: v1alpha1.ApplicationConditionCommandError}, {Type: v1alpha1.ApplicationConditionStale}, {Type: "SyncError"}}}
	answer := wholeStatus("v1")
	answer.Status.Conditions = append(answer.Status.Conditions, &towlinev1.Condition{Type: v1alpha1.ApplicationConditionLeftAlone})
	want := []string{v1alpha1.ApplicationConditionCommandError, "OrphanedResourceWarning", v1alpha1.ApplicationConditionReported}
	if got := conditionTypes(reported(prev, false, answer, fresh, noon)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// RollingSync in Argo CD 3.2 would pass it.
func TestSpecThatCannotBeComparedIsNotHealthy(t *testing.T) {
	answer := wholeStatus("v1")
	answer.Status.Sync = unknown
	if got := reported(appStatus{}, false, answer, fresh, noon).Health.Status; got != unknown {
		t.Errorf("health is %s", got)
	}
}

func TestOperationAnswersTheRequest(t *testing.T) {
	terminating := &operationState{Phase: "Terminating", StartedAt: timestamp(1)}
	for name, c := range map[string]struct {
		was            *operationState
		asked          bool
		phase          string
		command, until int64
		want           string
	}{
		"none is asked for":       {nil, false, "Succeeded", 0, 0, "Succeeded"},
		"not yet a command":       {nil, true, "Succeeded", 0, 0, ""},
		"an earlier command's":    {nil, true, "Succeeded", 6, 7, ""},
		"its own":                 {nil, true, "Failed", 7, 7, "Failed"},
		"running":                 {nil, true, "Running", 0, 7, "Running"},
		"terminate is on its way": {terminating, true, "Running", 7, 7, "Terminating"},
		"terminated":              {terminating, true, "Failed", 7, 8, "Failed"},
	} {
		answer, is, got := wholeStatus("v1"), fresh, ""
		answer.Status.Operation.Phase, answer.Status.Operation.Command, is.command = c.phase, c.command, c.until
		next := reported(appStatus{OperationState: c.was}, c.asked, answer, is, noon)
		if next.OperationState != nil {
			got = next.OperationState.Phase
		}
		if got != c.want {
			t.Errorf("%s: the phase is %q, want %q", name, got, c.want)
		}
		if after := shownBy(next, false); got == "" && after.says(after.sealed(is, answer.Digest)) {
			t.Errorf("%s: the sync stays hidden once the request is gone", name)
		}
	}
}

func TestSyncStartsAfterItsCommand(t *testing.T) {
	for behind, want := range map[int64]int64{300: 1, 0: 1, -20: 20} {
		answer, started := wholeStatus("v1"), noon.Unix()-behind
		op := answer.Status.Operation
		op.Command, op.Started, op.Finished, answer.Reconciled = noon.UnixMilli(), started, started+2, started+3
		got, at := reported(appStatus{}, false, answer, fresh, noon), noon.Unix()+want
		if op := got.OperationState; op.StartedAt != timestamp(at) || op.FinishedAt != timestamp(at+2) || got.ReconciledAt != timestamp(at+3) {
			t.Errorf("%d s behind: %+v, compared at %s", behind, op, got.ReconciledAt)
		}
	}
}

func TestRefusalStandsUntilALaterSync(t *testing.T) {
	refusal := &operationState{Phase: "Error", StartedAt: timestamp(10), FinishedAt: timestamp(10)}
	refusal.Operation.Info = []info{{Name: v1alpha1.ApplicationConditionCommandError}}
	for _, c := range []struct {
		phase    string
		finished int64
		want     string
	}{{"Succeeded", 9, "Error"}, {"Succeeded", 11, "Succeeded"}, {"Running", 0, "Running"}, {"Running", 9, "Running"}} {
		answer := wholeStatus("v1")
		answer.Status.Operation.Phase, answer.Status.Operation.Finished = c.phase, c.finished
		got := reported(appStatus{OperationState: refusal}, false, answer, fresh, noon)
		if got.OperationState.Phase != c.want || c.want == "Error" && got.ReconciledAt != refusal.FinishedAt {
			t.Errorf("%+v: got %+v, compared at %s", c, got.OperationState, got.ReconciledAt)
		}
	}
}

func TestStatusThatKeepsChangingIsPacedAndFallsDue(t *testing.T) {
	h := &hearing{statuses: &Statuses{}, wake: func() {}}
	change := func(after time.Duration) (time.Duration, bool) {
		h.vouch("a", vouched{order: "one", digest: after.String()})
		return h.ask("a", noon.Add(after))
	}
	change(0)
	if _, overdue := change(patience - time.Second); overdue {
		t.Error("it is overdue early")
	}
	if _, overdue := change(patience); !overdue {
		t.Error("a change started its time again")
	}
	h.done("a", h.vouched["a"], noon.Add(time.Minute))
	if again, overdue := change(time.Minute); again != statusPace || overdue || len(h.requests) > 0 {
		t.Errorf("just after a write: again in %s, overdue %t, requests %v", again, overdue, h.requests)
	}
	h.agree("a")
	if _, overdue := change(time.Hour); overdue || len(h.requests) != 1 {
		t.Errorf("long after they agreed: overdue %t, requests %v", overdue, h.requests)
	}
}

func TestStatusesAreAskedForAFewAtATime(t *testing.T) {
	h := &hearing{statuses: &Statuses{}, wake: func() {}, welcomed: true}
	for i := range 3 * wire.MaxWanted {
		app := string(rune('a' + i))
		h.vouch(app, vouched{order: "one", digest: "v1"})
		h.ask(app, time.Now())
	}
	fill := func() []string {
		var batch towlinev1.Orders
		h.Fill(&batch)
		return batch.Wanted.GetStatuses()
	}
	open := fill()
	if more := fill(); len(open) != wire.MaxWanted || len(more) != 0 {
		t.Fatalf("asked for %v, and then for %v", open, more)
	}
	h.done(open[0], h.vouched[open[0]], time.Now())
	if more := fill(); len(more) != 1 {
		t.Errorf("after one answer, asked for %v", more)
	}
	_, err := h.absorb(&towlinev1.Status{Statuses: []*towlinev1.WholeStatus{{App: open[2], Digest: "v2"}}})
	if _, answer := h.heard(open[2]); err != nil || answer != nil {
		t.Errorf("a status that no report vouches for: %q, %v", answer, err)
	}
	_, err = h.absorb(&towlinev1.Status{Statuses: []*towlinev1.WholeStatus{{App: string(make([]byte, wire.MaxApplicationBytes))}}})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a status that is too large: %v", err)
	}
}
