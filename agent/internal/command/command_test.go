package command

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

func TestASyncCarriesTheSpecsOptionsAndPassesNoWindow(t *testing.T) {
	live := &argo.Application{Spec: []byte(`{"syncPolicy":{"automated":{"prune":true},"syncOptions":["ServerSideApply=true"],"retry":{"limit":2}}}`)}
	for _, prune := range []bool{false, true} {
		op := start(&pb.Command{Sequence: 7, Verb: &pb.Command_Sync{Sync: &pb.Sync{Prune: prune}}}, live).Sync
		if op.Sync.Prune != prune || len(op.Sync.SyncOptions) != 1 || string(op.Retry) != `{"limit":2}` || !op.InitiatedBy.Automated {
			t.Errorf("prune %t: %+v", prune, op)
		}
	}
}

func TestASyncThatIsSpelledOutRunsWholeOrNotAtAll(t *testing.T) {
	now, live := time.Now(), &argo.Application{Spec: []byte(`{"syncPolicy":{"syncOptions":["ServerSideApply=true"]}}`)}
	next := func(operation string) Step {
		sync := &pb.Command{Sequence: 7, TimeoutMillis: 60_000, Verb: &pb.Command_Sync{Sync: &pb.Sync{Operation: []byte(operation)}}}
		return Next(Entry{}, Request{}.Or(sync, now), Target{Live: live, Window: func() string { return "" }}, now)
	}
	op := next(`{"sync":{"revision":"abc","dryRun":true,"resources":[{"name":"web"}]},"retry":{"limit":1}}`).Start.Sync
	if s := op.Sync; s.Revision != "abc" || !s.DryRun || s.Resources == nil || s.SyncOptions != nil || op.Retry == nil || !op.InitiatedBy.Automated {
		t.Errorf("got %+v", op)
	}
	if step := next(`{"sync":{"newer":true}}`); step.Start != nil || step.Entry.State != refused {
		t.Errorf("with an unknown field: %+v", step)
	}
}

func TestARefreshThatCannotCompareFails(t *testing.T) {
	live := &argo.Application{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{Annotation: `{"sequence":7,"verb":"Refresh"}`}}}
	live.Status.Conditions = []argo.Condition{{Type: "ComparisonError", Message: "cannot fetch https://me:secret@git.example.com/a"}}
	if got := follow(Entry{Sequence: 7, State: running}, Target{Live: live}); got.State != failed || got.Message != "cannot fetch https://git.example.com/a" {
		t.Errorf("got %+v", got)
	}
}

func TestATerminationIsRepeatedOnlyForItsOwnSync(t *testing.T) {
	for name, c := range map[string]struct {
		verb, startedAt, phase, refusal string
		again                           bool
	}{
		"undone":           {verbTerminate, "first", "Running", "", true},
		"under way":        {verbTerminate, "first", "Terminating", "", false},
		"a later sync":     {verbTerminate, "second", "Running", "", false},
		"glass is broken":  {verbTerminate, "first", "Running", "hands off", false},
		"a commanded sync": {verbSync, "first", "Running", "", false},
	} {
		live := &argo.Application{Operation: &struct{}{}}
		live.Annotations = map[string]string{Annotation: fmt.Sprintf(`{"sequence":7,"verb":%q,"sync":"first"}`, c.verb)}
		live.Status.OperationState = &argo.OperationState{Phase: c.phase, StartedAt: c.startedAt}
		live.Status.OperationState.Operation.Info = []argo.Info{{Name: infoName, Value: "7"}}
		now, sync := time.Now(), &pb.Command{Sequence: 8, TimeoutMillis: 60_000, Verb: &pb.Command_Sync{Sync: &pb.Sync{}}}
		for _, waiting := range []Request{{}, Request{}.Or(sync, now)} {
			if step := Next(Entry{Sequence: 7, State: running}, waiting, Target{Live: live, Refusal: c.refusal}, now); step.TerminateAgain != c.again {
				t.Errorf("%s, with %v waiting: got %+v", name, waiting.Command, step)
			}
		}
	}
}

func TestAWithdrawnSyncDoesNotStartWhenTheWindowOpens(t *testing.T) {
	now, sync := time.Now(), &pb.Command{Sequence: 7, TimeoutMillis: 60_000, Verb: &pb.Command_Sync{Sync: &pb.Sync{Prune: true}}}
	request := Request{}.Or(sync, now).Or(&pb.Command{Sequence: 8}, now).Or(sync, now)
	step := Next(Entry{}, request, Target{Live: &argo.Application{}, Window: func() string { return "" }}, now)
	if got := step.Result(request); step.Start != nil || got.Sequence != 8 || got.State != expired {
		t.Errorf("got %+v", step)
	}
}

// The agent crashes at any point, the Application is replaced at any time, and the hub sends old commands and new.
func TestNoHistoryRunsACommandTwice(t *testing.T) {
	now, total := time.Now(), 0
	for seed := range uint64(500) {
		var (
			random  = rand.New(rand.NewPCG(seed, 0))
			live    = &argo.Application{ObjectMeta: metav1.ObjectMeta{UID: "first"}}
			last    Entry
			request Request
			started int64
		)
		for i := range 100 {
			switch random.IntN(8) {
			case 0:
				live = &argo.Application{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(i))}}
			case 1:
				live.Operation = nil
			case 2, 3:
				request = request.Or(&pb.Command{Sequence: 1 + random.Int64N(int64(i/20+1)), TimeoutMillis: 1, Verb: &pb.Command_Sync{Sync: &pb.Sync{}}}, now)
			default:
				step := Next(last, request, Target{Live: live, Window: func() string { return "" }}, now)
				writes := random.IntN(4) // how many land before a crash
				if writes > 0 {
					last = step.Entry
				}
				if writes > 1 && step.Start != nil {
					if request.Sequence <= started {
						t.Fatalf("seed %d: %d started after %d", seed, request.Sequence, started)
					}
					started, live.Annotations, live.Operation = request.Sequence, step.Start.Annotations, &struct{}{}
					total++
				}
				if writes < 3 {
					request = Request{}
				}
			}
		}
	}
	if total < 500 {
		t.Errorf("only %d commands started", total)
	}
}
