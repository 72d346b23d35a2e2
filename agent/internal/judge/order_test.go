package judge

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"towline.io/towline/agent/internal/argo"
)

const (
	manual = `{"source":$newSource,"destination":{"namespace":"shop"}}`

	earlier   = `"startedAt":"earlier",`
	later     = `"startedAt":"later",`
	retrying  = `"retryCount":1,"finishedAt":"t",`
	automated = `"operation":{"initiatedBy":{"automated":true}},`
)

func TestArrive(t *testing.T) {
	old := func(spec string) string { return strings.Replace(spec, "$newSource", "$oldSource", 1) }
	for name, c := range map[string]struct {
		had, desired, status string
		last, want           Arrival
	}{
		"a first order":             {desired: spec},
		"a first manual one":        {desired: manual, want: Arrival{Owed: true}},
		"a new commit":              {had: old(spec), desired: spec},
		"a new manual commit":       {had: old(manual), desired: manual, want: Arrival{Owed: true}},
		"the same manual spec":      {had: manual, desired: manual, last: Arrival{Synced: true}},
		"a sync that is still owed": {had: manual, desired: manual, last: Arrival{Owed: true}, want: Arrival{Owed: true}},
		"a new destination":         {had: strings.Replace(spec, "shop", "old", 1), desired: spec, want: Arrival{Owed: true}},

		"a degraded workload": {had: spec, desired: spec, status: degraded, want: Arrival{Degraded: true}},
		"a running sync":      {had: spec, desired: spec, status: op("Running", earlier+ofNew), want: Arrival{Found: "earlier"}},
		"a failed sync":       {had: spec, desired: spec, status: op("Failed", earlier+ofNew), want: Arrival{Found: "earlier", Failing: true}},
		"a failing sync":      {had: spec, desired: spec, status: op("Running", earlier+retrying+ofNew), want: Arrival{Found: "earlier", Failing: true}},
	} {
		var app *argo.Application
		if c.had != "" {
			app = application(t, c.had, cmp.Or(c.status, "{}"))
		}
		c.want.Order = "e/2"
		if got := Arrive("e/2", app, []byte(pins.Replace(c.desired)), c.last); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestNext(t *testing.T) {
	owed, synced := Arrival{Owed: true, Found: "earlier"}, Arrival{Synced: true}
	found, failing := Arrival{Found: "earlier"}, Arrival{Found: "earlier", Failing: true}
	for name, c := range map[string]struct {
		spec            string
		status          []string
		arrival         Arrival
		preempt, closed bool
		want            string
		action          Action
	}{
		"healthy, whatever the window": {closed: true, want: "HEALTHY"},
		"Argo CD will sync":            {status: []string{outOfSync}, want: "PROGRESSING"},
		"a window holds that":          {status: []string{outOfSync}, closed: true, want: "WAITING: closed"},
		"a window that only Argo CD knows": {
			status: []string{op("Running", `"message":"Sync operation blocked by sync window",`+ofNew)}, want: "WAITING",
		},

		"the one sync":              {spec: manual, status: []string{outOfSync}, arrival: owed, want: "PROGRESSING", action: Sync},
		"even if only hooks differ": {spec: manual, arrival: owed, want: "PROGRESSING", action: Sync},
		"not before the comparison": {spec: manual, status: []string{comparedOld}, arrival: owed, want: "PROGRESSING"},
		"not in a closed window":    {spec: manual, arrival: owed, closed: true, want: "WAITING"},
		"not over another sync":     {spec: manual, status: []string{op("Running", earlier+ofOld)}, arrival: owed, want: "PROGRESSING"},
		"not after a person's":      {spec: manual, status: []string{op("Succeeded", later+ofNew)}, arrival: owed, want: "PROGRESSING", action: Settle},
		"not twice":                 {spec: manual, status: []string{outOfSync, op("Succeeded", later+ofNew)}, arrival: synced, want: "PROGRESSING: OutOfSync"},
		"not again if it failed":    {spec: manual, status: []string{op("Failed", later+ofNew)}, arrival: synced, want: "FAILED"},

		"a failed hook":                    {status: []string{op("Failed", later+ofNew)}, arrival: failing, want: "FAILED"},
		"a window hides no failure":        {status: []string{outOfSync, op("Failed", later+ofNew)}, closed: true, want: "FAILED"},
		"a sync that fails after arrival":  {status: []string{op("Failed", earlier+ofNew)}, arrival: found, want: "FAILED"},
		"an old failure is tried again":    {status: []string{op("Failed", earlier+ofNew)}, arrival: failing, want: "PROGRESSING", action: Sync},
		"once its retries are stopped":     {status: []string{op("Running", earlier+retrying+ofNew)}, arrival: failing, want: "PROGRESSING", action: Terminate},
		"another revision's is history":    {status: []string{op("Failed", earlier+ofOld)}, arrival: failing, want: "HEALTHY"},
		"a failure that blocks auto-syncs": {status: []string{outOfSync, op("Error", earlier+`"message":"x"`)}, arrival: failing, want: "PROGRESSING", action: Sync},

		"a stuck sync is left alone":    {status: []string{op("Running", earlier+ofOld)}, arrival: found, want: "PROGRESSING"},
		"but not by a rollback":         {status: []string{comparedOld, op("Running", earlier+ofOld)}, arrival: found, preempt: true, want: "PROGRESSING", action: Terminate},
		"nor one that began just after": {status: []string{op("Running", later+automated+ofOld)}, arrival: found, preempt: true, want: "PROGRESSING", action: Terminate},
		"nor one to an old destination": {status: []string{op("Running", earlier+ofNew)}, arrival: owed, preempt: true, want: "PROGRESSING", action: Terminate},
		"a person's later sync is safe": {status: []string{op("Running", later+ofOld)}, arrival: found, preempt: true, want: "PROGRESSING"},
		"so is the rollback's own":      {status: []string{op("Running", later+automated+ofNew)}, arrival: found, preempt: true, want: "PROGRESSING"},
		"a window holds a termination":  {status: []string{op("Terminating", earlier+ofOld)}, arrival: found, preempt: true, closed: true, want: "WAITING"},
	} {
		app := application(t, cmp.Or(c.spec, spec), c.status...)
		if state := app.Status.OperationState; state != nil && (state.Phase == "Running" || state.Phase == "Terminating") {
			if err := json.Unmarshal([]byte(`{"operation":{}}`), app); err != nil {
				t.Fatal(err)
			}
		}
		verdict, action := Order{
			Live: app, Desired: app.Spec, Refreshed: true, Arrival: c.arrival, Preempt: c.preempt,
			Window: func() string { return map[bool]string{true: "closed"}[c.closed] },
		}.Next()
		check(t, name, verdict, c.want)
		if action != c.action {
			t.Errorf("%s: got action %d, want %d", name, action, c.action)
		}
	}
}

func TestOperationIsWhatArgoCDWouldStart(t *testing.T) {
	const (
		by      = `"initiatedBy":{"username":"towline","automated":true}`
		pruning = `{"source":$newSource,"syncPolicy":{"automated":{"prune":true}}}`
	)
	for name, c := range map[string][3]string{ // the spec, the status, the operation
		"manual": {
			`{"source":$newSource,"syncPolicy":{"syncOptions":["CreateNamespace=true"],"retry":{"limit":1}}}`, `{}`,
			`{"sync":{"revision":$new,"source":$newSource,"syncOptions":["CreateNamespace=true"]},` + by + `,"retry":{"limit":1}}`,
		},
		"several sources": {
			`{"sources":[$newSource,$oldSource]}`, `{"sync":{"revisions":[$new,$old]}}`,
			`{"sync":{"revisions":[$new,$old],"sources":[$newSource,$oldSource]},` + by + `}`,
		},
		"pruning": {
			pruning, `{"resources":[{"requiresPruning":true},{}]}`,
			`{"sync":{"revision":$new,"source":$newSource,"prune":true},` + by + `,"retry":{"limit":5}}`,
		},
		"never of everything": {
			pruning, `{"resources":[{"requiresPruning":true}]}`,
			`{"sync":{"revision":$new,"source":$newSource},` + by + `,"retry":{"limit":5}}`,
		},
	} {
		app := application(t, c[0], c[1])
		app.Trim()
		if got, err := json.Marshal(Operation(app)); err != nil || string(got) != pins.Replace(c[2]) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
