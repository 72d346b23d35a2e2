package gitops

import (
	"errors"
	"testing"

	"towline.io/towline/internal/answer"
)

func TestEvidenceOfTheOperator(t *testing.T) {
	operated := func(phase string) *state {
		s := &state{hasOLM: true, instances: make([]instance, 1), subscriptions: make([]subscription, 1), csv: &clusterServiceVersion{}}
		s.subscriptions[0].Status.CurrentCSV, s.csv.Status.Phase = gitOpsPackage+".v1.19.0", phase
		return s
	}
	denied := errors.New("forbidden")
	unreadable := operated("Succeeded")
	unreadable.unread = map[string]error{layerCSV: denied}
	reports := Options{reportOperator: true}
	for name, c := range map[string]struct {
		options Options
		state   *state
		want    answer.Verdict
	}{
		"running":          {reports, operated("Succeeded"), answer.Proven},
		"failed":           {reports, operated("Failed"), answer.Failed},
		"unreadable":       {reports, unreadable, answer.Unproven},
		"not asked to":     {Options{}, operated("Succeeded"), answer.Unproven},
		"no operator":      {Options{}, &state{}, answer.Absent},
		"instances unread": {Options{}, &state{unread: map[string]error{layerInstance: denied}}, answer.Unproven},
	} {
		if got := proveOperator(c.options, c.state); got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestEvidenceOfTheInstance(t *testing.T) {
	var up, down workload
	up.Spec.Replicas, up.Status.ReadyReplicas, up.Status.UpdatedReplicas, down.Spec.Replicas = 1, 1, 1, 1
	running := &state{controllers: []workload{up}}
	for want, got := range map[answer.Verdict]answer.Proof{
		answer.Proven:   proveInstance(Options{}, running, []workload{up}, nil),
		answer.Failed:   proveInstance(Options{}, running, []workload{up, down}, nil),
		answer.Unproven: proveInstance(Options{}, running, nil, errors.New("forbidden")),
	} {
		if got.Verdict != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
