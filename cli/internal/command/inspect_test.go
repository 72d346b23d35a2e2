package command

import (
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/apitest"
)

// settleQuestion plays the hub for the next open inspection, and returns what it asked.
func (f *fixture) settleQuestion(namespace string, outcome v1alpha1.InspectionOutcome, message string, value any) (asked v1alpha1.FleetInspectionSpec) {
	f.Helper()
	encoded, err := answer.Encode(value)
	f.must(err)
	apitest.Eventually(f, func() error {
		var all v1alpha1.FleetInspectionList
		f.must(f.api.List(f.Context(), &all, client.InNamespace(namespace)))
		for _, in := range all.Items {
			if in.Status.Outcome == "" {
				asked, in.Status = in.Spec, v1alpha1.FleetInspectionStatus{Outcome: outcome, Message: message, Answer: encoded}
				return f.api.Status().Update(f.Context(), &in)
			}
		}
		return errors.New("nothing was asked")
	})
	return asked
}

func TestInspectingRefusesBadInput(t *testing.T) {
	f := newFixture(t)
	f.app("orders", "{}")
	f.run(1, "tree", "orders").logs("give an app and a cluster")
	f.run(1, "events", "orders", "").logs("give an app and a cluster")
	f.run(1, "logs", "orders", "c", "--tail=5001").logs("from 1 to 5000")
	f.run(1, "logs", "orders", "c", "--since=-1s").logs("cannot be negative")
	f.run(2, "diff", "missing", "c").logs("not found")
	f.killHub()
	f.run(2, "diff", "orders", "c").logs("no hub is running")
}

func TestLogsOutlastABusyHubAndStayText(t *testing.T) {
	f := newFixture(t)
	namespace := f.app("orders", "{}").Namespace
	run := f.start("logs", "orders", "c", "--since=1500ms", "-p")
	f.settleQuestion(namespace, v1alpha1.InspectionBusy, "full", nil)
	asked := f.settleQuestion(namespace, v1alpha1.InspectionAnswered, "", answer.Logs{
		Containers: []answer.Log{{Pod: "p", Container: "a", Lines: []string{"100%s \x1b[2Jdone"}}, {Pod: "p", Container: "b"}},
		Notes:      answer.Notes{Notes: []string{"some are left out"}},
	})
	run.exits(0).prints("[p/a] 100%s [2Jdone").logs("note: some are left out")
	if want := (v1alpha1.LogSelection{Lines: 100, SinceSeconds: 2, Previous: true}); *asked.Logs != want {
		t.Errorf("asked for %+v, want %+v", *asked.Logs, want)
	}
}

func TestADiffThatIsUnknownIsNotEmpty(t *testing.T) {
	f := newFixture(t)
	namespace := f.app("orders", "{}").Namespace
	run := f.start("diff", "orders", "c")
	f.settleQuestion(namespace, v1alpha1.InspectionAnswered, "", answer.Diff{Sync: "Unknown"})
	run.exits(2).logs("has not been able to compare")

	run = f.start("diff", "orders", "c")
	f.settleQuestion(namespace, v1alpha1.InspectionStale, "the link is down", nil)
	run.exits(2).logs("cluster c is stale: the link is down")
}
