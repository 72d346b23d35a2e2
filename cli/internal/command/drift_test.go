package command

import (
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

func TestDriftAsksOnlyTheNamedClusters(t *testing.T) {
	f := newFixture(t)
	namespace := f.app("orders", "{}").Namespace
	run := f.start("drift", "orders", "--cluster=c,c")
	asked := f.settleQuestion(namespace, v1alpha1.InspectionAnswered, "", answer.Drift{Findings: []answer.DriftFinding{{Field: ".a", Cause: answer.DriftEdited}}})
	run.exits(1).prints("clusters: c It was changed", "Drift on 1 of the 1 cluster")
	if asked.Question != v1alpha1.QuestionDrift || asked.Cluster != "c" {
		t.Errorf("asked %+v", asked)
	}

	run = f.start("drift", "orders", "--cluster=c")
	f.settleQuestion(namespace, v1alpha1.InspectionStale, "the link is down", nil)
	run.exits(2).prints("c: cluster c is stale").logs("not every cluster answered")

	f.run(2, "drift", "orders", "--cluster=").logs("a name is empty")
	f.run(2, "drift", "orders", "--limit=0").logs("at least 1")
}
