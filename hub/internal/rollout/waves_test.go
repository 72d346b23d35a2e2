package rollout

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

const canaryFirst = `{waves: [{name: canary, selector: {matchLabels: {ring: canary}}}, {name: rest}]}`

func (w *world) setRollout(text string) {
	w.app.Spec.Rollout = &v1alpha1.Rollout{}
	if err := yaml.UnmarshalStrict([]byte(text), w.app.Spec.Rollout); err != nil {
		w.t.Fatal(err)
	}
}

// staged returns a world that is stable at v1 and has waves. Cluster "a" is the canary.
func staged(t *testing.T, rollout string, clusters ...string) *world {
	w := running(t, clusters...)
	w.label("a", "ring", "canary")
	w.setRollout(rollout)
	w.pass()
	return w
}

func (w *world) push(commit string) {
	w.head = Resolution{Pin: commit}
	w.pass()
}

// report has agents answer, and plans.
func (w *world) report(state v1alpha1.AppState, clusters ...string) {
	w.answer(state, clusters...)
	w.pass()
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.pass()
}

func (w *world) verb(annotation, value string) {
	w.annotate(annotation, value)
	w.pass()
}

func (w *world) wantPhase(want v1alpha1.Phase, saying string) {
	w.t.Helper()
	if r := w.app.Status.Rollout; r.Phase != want || !strings.Contains(r.Message, saying) {
		w.t.Fatalf("the rollout is %s (%s), want %s (%s)", r.Phase, r.Message, want, saying)
	}
}

const healthy, failed = v1alpha1.AppHealthy, v1alpha1.AppFailed

func TestACommitGoesCanaryFirstAndTheNextWaitsItsTurn(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b", "c")
	w.push("c2")
	w.push("c3")
	w.wantGiven("v1@c2 v1 v1")
	w.report(healthy, "a")
	w.wantGiven("v1@c2 v1@c2 v1@c2")
	w.report(healthy, "b", "c")
	w.wantReady("False/Queued")
	w.pass()
	w.wantGiven("v1@c3 v1@c2 v1@c2")
	want := []string{"RolloutStarted", "WavePassed", "RolloutProgressing", "WavePassed", "RolloutCompleted", "RolloutStarted"}
	if !slices.Equal(w.events, want) {
		t.Errorf("events: %v", w.events)
	}
}

func TestAFailureIsRolledBackAndNotTriedAgain(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b")
	w.push("c2")
	w.report(failed, "a")
	w.wantGiven("v1 v1")
	if order, _ := w.ledger.Order("a"); !order.Preempt {
		t.Error("the rollback would wait behind a stuck sync")
	}
	w.report(healthy, "a")
	w.wait(time.Hour)
	w.wantGiven("v1 v1")
	w.wantReady("False/RolledBack")

	w.verb(v1alpha1.AnnotationRetry, w.app.Status.Rollout.ID)
	w.wantGiven("v1@c2 v1")
	w.report(failed, "a")
	w.pass()
	w.wantGiven("v1 v1")
	w.push("c3")
	w.wantGiven("v1@c3 v1")
}

func TestARollbackReachesClustersThatAreOfflineOrWereSuperseded(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b", "c")
	w.push("c2")
	w.report(healthy, "a")
	w.clusters["c"].Fresh = false
	w.edit("v2")
	w.pass()
	w.wantGiven("v2@c2 v1@c2 v1@c2")
	w.report(failed, "a")
	w.wantGiven("v1 v1 v1")
}

func TestWithNoStableRevisionAFailureHaltsUntilSomethingChanges(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.label("a", "ring", "canary")
	w.setRollout(canaryFirst)
	w.pass()
	w.report(failed, "a")
	w.report(healthy, "a")
	w.wantGiven("v1 -")
	w.wantReady("False/Halted")
	w.push("c2")
	w.wantGiven("v1@c2 -")
}

func TestOldFailureDoesNotFailARetry(t *testing.T) {
	w := staged(t, `{onFailure: Halt, waves: [{name: one, size: 1}]}`, "a", "b")
	w.push("c2")
	w.report(failed, "a")
	w.verb(v1alpha1.AnnotationRetry, w.app.Status.Rollout.ID)
	w.pass()
	w.wantPhase(v1alpha1.PhaseProgressing, `"one"`)
}

func TestACanaryThatIsEmptyOrOfflineStallsUntilAnotherIsLabelled(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b", "c")
	w.label("a", "ring", "")
	w.push("c2")
	w.wantPhase(v1alpha1.PhaseStalled, "ring=canary")

	w.label("a", "ring", "canary")
	w.clusters["a"].Fresh = false
	w.push("c3")
	w.wantPhase(v1alpha1.PhaseStalled, "offline")
	w.wantGiven("v1 v1 v1")

	w.label("b", "ring", "canary")
	w.pass()
	w.wantGiven("v1 v1@c3 v1")
}

func TestAnOptionalWaveMayBeOffline(t *testing.T) {
	w := staged(t, `{waves: [{name: canary, selector: {matchLabels: {ring: canary}}, optional: true}]}`, "a", "b")
	w.clusters["a"].Fresh = false
	w.push("c2")
	w.wantGiven("v1 v1@c2")
}

func TestWavesKeepTheirMembersAndAJoinerGetsStable(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b")
	w.push("c2")
	w.label("b", "ring", "canary")
	w.join("c")
	w.pass()
	w.wantGiven("v1@c2 v1 v1")
	w.report(healthy, "a")
	w.wantGiven("v1@c2 v1@c2 v1@c2")
}

func TestAnOfflineClusterHoldsNoSlotAndCatchesUp(t *testing.T) {
	w := staged(t, `{waves: [{name: all, maxConcurrent: 1}]}`, "a", "b", "c", "d")
	w.clusters["d"].Fresh = false
	w.push("c2")
	w.wantGiven("v1@c2 v1 v1 v1")
	w.clusters["a"].Fresh = false
	w.pass()
	w.wantGiven("v1@c2 v1@c2 v1 v1")
	w.report(healthy, "b")
	w.report(healthy, "c")
	w.wantReady("True/RolledOut")
	w.clusters["d"].Fresh = true
	w.pass()
	w.wantGiven("v1@c2 v1@c2 v1@c2 v1@c2")
}

func TestSoakAndApprovalEachTakeTheirOwnPromotion(t *testing.T) {
	w := staged(t, `{waves: [{name: one, size: 1, soak: 1h}, {name: two, size: 1, soak: 1h, approval: Manual}, {name: rest}]}`, "a", "b", "c")
	w.push("c2")
	w.report(healthy, "a")
	w.wantPhase(v1alpha1.PhaseSoaking, "1h")
	w.clusters["a"].Fleet.Status.Apps[0].Soaked = true
	w.pass()
	w.wantPhase(v1alpha1.PhaseAwaitingApproval, "towline promote orders")

	late := w.app.Status.Rollout.Gate
	w.edit("v2")
	w.pass()
	w.report(healthy, "a")
	w.verb(v1alpha1.AnnotationPromote, w.app.Status.Rollout.Gate)
	w.verb(v1alpha1.AnnotationPromote, late)
	w.wantGiven("v2@c2 v1 v1")
	w.verb(v1alpha1.AnnotationPromote, w.app.Status.Rollout.Gate)
	w.report(healthy, "b")
	w.wantGiven("v2@c2 v2@c2 v1")
}

func TestPauseFullAndAbort(t *testing.T) {
	w := staged(t, canaryFirst, "a", "b")
	w.annotate(v1alpha1.AnnotationPause, "true")
	w.push("c2")
	w.wantGiven("v1 v1")
	delete(w.app.Annotations, v1alpha1.AnnotationPause)
	w.verb(v1alpha1.AnnotationPromote, w.app.Status.Rollout.ID+"/full")
	w.wantGiven("v1@c2 v1@c2")
	w.verb(v1alpha1.AnnotationAbort, w.app.Status.Rollout.ID)
	w.wantGiven("v1 v1")
	w.push("c3")
	w.wantGiven("v1@c3 v1")
}

func TestUndoHoldsUntilTheSourceMoves(t *testing.T) {
	w := staged(t, `{waves: [{name: all, approval: Manual}]}`, "a")
	w.push("c2")
	w.verb(v1alpha1.AnnotationPromote, w.app.Status.Rollout.Gate)
	w.report(healthy, "a")
	w.verb(v1alpha1.AnnotationUndo, "1:1")
	w.wantGiven("v1@c2")
	w.verb(v1alpha1.AnnotationUndo, "2:1")
	w.report(healthy, "a")
	w.wait(time.Hour)
	w.wantGiven("v1")
	w.wantReady("True/RolledOut")
	w.push("c3")
	w.wantPhase(v1alpha1.PhaseAwaitingApproval, "")
}

func TestAWindowOpensInItsTimeZone(t *testing.T) {
	w := staged(t, `{waves: [{name: all, windows: [{schedule: "0 22 * * *", duration: 1h, timeZone: Asia/Tokyo}]}]}`, "a")
	w.push("c2")
	w.wantPhase(v1alpha1.PhaseAwaitingWindow, "2030-01-07T22:00:00+09:00")
	if wait := w.pass().RecheckIn; wait != time.Hour {
		t.Fatalf("it looks again in %s", wait)
	}
	w.wait(2 * time.Hour)
	w.wantGiven("v1")
	w.wait(23 * time.Hour)
	w.wantGiven("v1@c2")
}

func TestARolloutThatCannotBeReadGivesNothing(t *testing.T) {
	for rollout, want := range map[string]string{
		`{waves: [{name: all, windows: [{schedule: "0 22 * * *", duration: 1h, timeZone: Mars/Base}]}]}`: "waves[0].windows[0].timeZone",
		`{waves: [{name: all, windows: [{schedule: "0 25 * * *", duration: 1h}]}]}`:                      "waves[0].windows[0].schedule",
		`{waves: [{name: all, windows: [{schedule: "0 0 30 2 *", duration: 1h}]}]}`:                      "never comes",
		`{waves: [{name: all}, {name: canary, size: 1}]}`:                                                "put it last",
		`{waves: [{name: all, selector: {matchExpressions: [{key: a, operator: Is}]}}]}`:                 "waves[0].selector",
	} {
		w := staged(t, rollout, "a")
		w.push("c2")
		w.wantGiven("v1")
		if c := meta.FindStatusCondition(w.app.Status.Conditions, v1alpha1.ConditionStalled); !strings.Contains(c.Message, want) {
			t.Errorf("%s: %q", rollout, c.Message)
		}
	}
}

func TestAnUnreachableRepositoryKeepsThePins(t *testing.T) {
	w := running(t, "a")
	w.head = Resolution{Err: errors.New("connection refused"), Layer: v1alpha1.LayerRepository}
	w.edit("v2")
	w.pass()
	w.wantGiven("v2")
	if c := meta.FindStatusCondition(w.app.Status.Conditions, v1alpha1.ConditionPinned); !strings.Contains(c.Message, "connection refused") {
		t.Errorf("Pinned: %+v", c)
	}
}

func TestAnEditWaitsForTheCommitThatWasPushedWithIt(t *testing.T) {
	w := staged(t, canaryFirst, "a")
	w.head.Pending = true
	w.edit("v2")
	w.pass()
	w.wantReady("False/Resolving")
	w.push("c2")
	w.wantGiven("v2@c2")
}

func TestAStuckSyncIsTerminatedByWhicheverOrderArrivesNext(t *testing.T) {
	for name, history := range map[string]func(w *world){
		"the rollback is overtaken by the fix": func(w *world) {
			w.report(failed, "a", "b")
		},
		"its failure was tolerated": func(w *world) {
			w.answer(failed, "a")
			w.report(healthy, "b")
		},
		"it went offline on trial": func(w *world) {
			w.clusters["a"].Fresh = false
			w.report(healthy, "b")
			w.clusters["a"].Fresh = true
		},
	} {
		w := staged(t, `{waves: [{name: all, maxFailures: 1}]}`, "a", "b")
		w.push("c2")
		history(w)
		w.push("c3")
		w.wantGiven("v1@c3 v1@c3")
		if order, _ := w.ledger.Order("a"); !order.Preempt {
			t.Errorf("%s: the next commit would wait behind the sync", name)
		}
	}
}

func TestAClusterThatCatchesUpHasATimeout(t *testing.T) {
	w := staged(t, `{timeout: 3m, waves: [{name: all}]}`, "a", "b")
	w.clusters["b"].Fresh = false
	w.push("c2")
	w.report(healthy, "a")
	w.clusters["b"].Fresh = true
	w.pass()
	if order, _ := w.ledger.Order("b"); order.Preempt || order.Trial.GetTimeoutMillis() != 180_000 {
		t.Errorf("preempt %t, trial %v", order.Preempt, order.Trial)
	}
}
