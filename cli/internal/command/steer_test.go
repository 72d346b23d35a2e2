package command

import (
	"fmt"
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

const (
	commit1 = "1111111111112222222222222222222222222222"
	commit3 = "3333333333334444444444444444444444444444"

	// past has 1 and 3 restorable, and 2 rejected.
	past = `{number: 3, generation: 1, created: "2026-01-01T00:00:00Z", phase: Completed, restorable: true,
  sources: [{repoURL: "https://git.example/orders", targetRevision: main, pin: "` + commit3 + `"}]},
{number: 2, generation: 1, created: "2026-01-01T00:00:00Z", phase: RolledBack, message: it was aborted},
{number: 1, generation: 1, created: "2026-01-01T00:00:00Z", phase: Completed, restorable: true,
  sources: [{repoURL: "https://git.example/orders", targetRevision: main, pin: "` + commit1 + `"}]}`
	readyCondition = `conditions: [{type: Ready, status: "True", reason: RolledOut}]`
	completed      = `{revision: 3, stableRevision: 3, rollout: {id: r3, revision: 3, phase: Completed}, history: [` + past + `], ` + readyCondition + `}`
	undone         = `{revision: 4, stableRevision: 4, rollout: {id: r4, revision: 4, phase: Completed}, ` + readyCondition + `,
history: [{number: 4, generation: 1, created: "2026-01-01T00:00:00Z", phase: Completed, restorable: true, copyOf: 1}, ` + past + `]}`
)

// rolling is the status of an app whose revision 4 is on its way.
func rolling(phase v1alpha1.Phase, gate string) string {
	return fmt.Sprintf(`{revision: 4, stableRevision: 3, rollout: {id: r4, revision: 4, phase: %s, gate: %q, message: so it is, waves: [
  {name: canary, phase: Completed, clusters: 2, healthy: 2}, {name: rest, phase: %[1]s, clusters: 20, healthy: 5, soaking: 4, progressing: 3, failed: 1, stale: 2}]},
history: [{number: 4, generation: 1, created: "2026-01-01T00:00:00Z", phase: Progressing}, %[3]s],
conditions: [{type: Ready, status: "False", reason: %[1]s, message: on its way}]}`, phase, gate, past)
}

// rejected is the status of an app whose revision 4 has failed, and whose clusters are given another.
func rejected(phase v1alpha1.Phase, given int) string {
	return fmt.Sprintf(`{revision: %d, stableRevision: 3, rollout: {id: r4, revision: 4, phase: %s},
history: [{number: 4, generation: 1, created: "2026-01-01T00:00:00Z", phase: %[2]s}, %s],
conditions: [{type: Ready, status: "False", reason: %[2]s, message: revision 4 was rejected}, {type: Stalled, status: "True", reason: %[2]s}]}`, given, phase, past)
}

// waved makes the app "orders", with a spec.rollout.
func (f *fixture) waved(status string) *v1alpha1.FleetApplication {
	app := f.app("orders", "")
	f.patch(app, `{"spec": {"rollout": {}}}`)
	f.report(app, status)
	return app
}

func TestPromote(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	f.run(1, "promote", "orders", "--full").logs("has ended as Completed")
	f.report(app, rolling(v1alpha1.PhaseProgressing, ""))
	f.run(1, "promote", "orders").logs("waits at no approval or soak", "Progressing: so it is")
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "")

	f.report(app, rolling(v1alpha1.PhaseAwaitingApproval, "r4/soak/start"))
	f.run(1, "status", "orders").prints("Approve the wave with: towline promote orders")
	f.run(0, "promote", "orders").prints("Promoted revision 4", `wave "soak" is approved`)
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "r4/soak/start")
	f.run(1, "status", "orders").omits("Approve the wave")

	f.report(app, rolling(v1alpha1.PhaseSoaking, "r4/rest/soak"))
	f.run(0, "promote", "orders").prints(`wave "rest" skips the rest of its soak`)
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "r4/rest/soak")
	f.run(0, "promote", "orders", "--full").prints("every wave gets it at once")
	f.run(1, "promote", "orders").logs("already promoted to every wave")
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "r4/full")
}

func TestVerbsRefuseWhatTheyCannotName(t *testing.T) {
	f := newFixture(t)
	f.app("plain", ready)
	app := f.waved(rolling(v1alpha1.PhaseAwaitingApproval, "r4/rest/start"))
	f.patch(app, `{"spec": {"placementRef": {"name": "other"}}}`)
	for _, verb := range []string{"promote", "abort", "retry", "undo"} {
		f.run(1, verb, "plain").logs("there is nothing to " + verb)
		f.run(1, verb, "orders").logs("has not yet reported on generation 3")
	}
	f.must(f.api.Delete(t.Context(), app))
	for _, verb := range []string{"promote", "abort", "retry", "undo", "pause", "refresh", "sync", "terminate"} {
		f.run(1, verb, "orders").logs("is being deleted")
	}
	if f.refresh(app); len(app.Annotations) > 0 {
		t.Errorf("a refusal wrote %v", app.Annotations)
	}
}

func TestPause(t *testing.T) {
	f := newFixture(t)
	app := f.waved(rolling(v1alpha1.PhaseProgressing, ""))
	f.run(0, "pause", "orders").prints("Paused", "towline resume orders")
	f.wantAnnotation(app, v1alpha1.AnnotationPause, "true")
	f.run(0, "pause", "orders").prints("already paused")
	f.run(1, "status", "orders").prints("The app is paused")
	f.run(0, "promote", "orders", "--full").prints("no cluster changes until")
	f.run(0, "resume", "orders").prints("no longer paused")
	if f.refresh(app); view.IsPaused(app) || app.Annotations[v1alpha1.AnnotationPromote] == "" {
		t.Errorf("after resume the annotations are %v", app.Annotations)
	}
}

func TestLiftingAPauseDoesNotTakeOver(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", `{epoch: e1, conditions: [{type: Stalled, status: "True", reason: HubBehind}]}`)
	f.patch(app, `{"metadata": {"annotations": {"towline.io/pause": ""}}}`)
	f.run(0, "resume", "orders").prints("no longer paused", "this hub did not give them, and keep it")
	if f.refresh(app); len(app.Annotations) > 0 {
		t.Errorf("the annotations are %v", app.Annotations)
	}
}

func TestAbort(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	f.run(1, "abort", "orders").logs("nothing to abort", "towline undo orders")
	f.report(app, `{revision: 1, rollout: {id: r1, revision: 1, phase: Stalled}}`)
	f.run(0, "abort", "orders").prints("no stable revision, so it halts")
	f.report(app, rolling(v1alpha1.PhaseSoaking, "r4/rest/soak"))
	f.killHub()
	f.run(0, "abort", "orders").prints("return to revision 3 (main@333333333333)").logs("no hub is running")
	f.wantAnnotation(app, v1alpha1.AnnotationAbort, "r4")
	f.run(1, "promote", "orders").logs("is being aborted")
}

func TestRetry(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	f.run(1, "retry", "orders").logs("was not rolled back, halted or undone")
	f.report(app, rolling(v1alpha1.PhaseStalled, ""))
	f.run(1, "retry", "orders").logs("still in flight")
	f.wantAnnotation(app, v1alpha1.AnnotationRetry, "")
	f.report(app, rejected(v1alpha1.PhaseRolledBack, 3))
	f.run(0, "retry", "orders").prints("Retrying revision 4")
	f.wantAnnotation(app, v1alpha1.AnnotationRetry, "r4")
	f.report(app, undone)
	f.run(0, "retry", "orders").prints("Retrying revision 3")
}

func TestUndo(t *testing.T) {
	f := newFixture(t)
	app := f.waved(rolling(v1alpha1.PhaseProgressing, ""))
	f.run(1, "undo", "orders").logs("is in flight", "towline abort orders")
	f.report(app, completed)
	for to, why := range map[string]string{"0": "no revision 0", "2": "never became stable", "3": "already at revision 3", "9": "no revision 9"} {
		f.run(1, "undo", "orders", "--to", to).logs(why, "towline history orders")
	}
	f.wantAnnotation(app, v1alpha1.AnnotationUndo, "")
	f.run(0, "undo", "orders").prints("to revision 1 (main@111111111111), as revision 4")
	f.wantAnnotation(app, v1alpha1.AnnotationUndo, "3:1")
	f.run(1, "status", "orders").logs("has not yet acted on the undo")
	f.report(app, undone)
	f.run(0, "status", "orders")

	for _, c := range []struct{ status, want string }{
		{undone, "4:3"}, {rejected(v1alpha1.PhaseRolledBack, 3), "4:1"}, {rejected(v1alpha1.PhaseHalted, 4), "4:3"},
	} {
		f.report(app, c.status)
		f.run(0, "undo", "orders")
		f.wantAnnotation(app, v1alpha1.AnnotationUndo, c.want)
	}
	f.run(0, "undo", "orders", "--to=1")
	f.wantAnnotation(app, v1alpha1.AnnotationUndo, "4:1")
}

func TestHistory(t *testing.T) {
	f := newFixture(t)
	app := f.waved("{}")
	f.run(0, "history", "orders").logs("no revision yet")
	f.run(0, "history", "orders", "-o", "json").prints(`"history": []`)
	f.report(app, undone)
	f.run(0, "history", "orders").omits(commit1).prints("REVISION PHASE ROLE AGE PINS MESSAGE", "4 Completed current,stable", "a copy of revision 1 3 Completed restorable",
		"main@333333333333", "2 RolledBack -", "it was aborted")
	f.run(0, "history", "orders", "-o", "wide").prints("https://git.example/orders@" + commit1)
	var got v1alpha1.FleetApplicationStatus
	if f.run(0, "history", "orders", "-o", "yaml").decode(&got); got.Revision != 4 || got.StableRevision != 4 || len(got.History) != 4 {
		t.Errorf("got %+v", got)
	}
	f.run(0, "get", "apps").prints("orders True 4 Completed")
}

func TestDescribePins(t *testing.T) {
	got := view.DescribePins([]v1alpha1.PinnedSource{
		{Chart: "redis", TargetRevision: "1.x", Pin: "1.2.3"},
		{TargetRevision: commit1, Pin: commit1},
		{TargetRevision: "v1", Pin: "sha256:" + commit3 + commit1[:24]},
	})
	if want := "redis@1.2.3,111111111111,v1@sha256:333333333333"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
