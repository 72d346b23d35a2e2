package command

import (
	"strings"
	"testing"

	"towline.io/towline/api/v1alpha1"
)

func TestWatchDrawsWavesAndEndsOnARejection(t *testing.T) {
	for phase, given := range map[v1alpha1.Phase]int{v1alpha1.PhaseRolledBack: 3, v1alpha1.PhaseHalted: 4} {
		t.Run(string(phase), func(t *testing.T) {
			f := newFixture(t)
			app := f.waved(rolling(v1alpha1.PhaseProgressing, ""))
			run := f.start("status", "orders", "--watch")
			run.awaitLog("rest [#####====>>>x??.....] Progressing 5/20 healthy, 4 soaking, 3 progressing, 1 failed, 2 stale")
			f.report(app, rejected(phase, given))
			run.exits(1).logs("canary [####################] Completed 2/2 healthy", "not ready: revision 4 was rejected").
				prints("Rollout: revision 4: "+string(phase), "towline retry orders")
			if strings.Contains(run.log.String(), "\x1b") {
				t.Errorf("what is not a terminal got %q", &run.log)
			}
		})
	}
}

func TestWatchOutlastsARejectionThatIsOver(t *testing.T) {
	f := newFixture(t)
	app := f.waved(rejected(v1alpha1.PhaseRolledBack, 3))
	f.run(0, "retry", "orders")
	run := f.start("status", "orders", "--watch")
	run.awaitLog("has not yet acted on the retry")
	f.report(app, `{rollout: {id: r5, revision: 4, phase: RolledBack}, conditions: [
{type: Ready, status: "False", reason: Resolving}, {type: Stalled, status: "False", reason: NotStalled},
{type: Pinned, status: "False", reason: Unresolved, message: Git is away}]}`)
	run.awaitLog("Waiting: Resolving warning: Unresolved: Git is away")
	f.report(app, completed)
	run.exits(0)
}

func TestStatusWarnsWithoutPins(t *testing.T) {
	f := newFixture(t)
	f.waved(`{conditions: [{type: Ready, status: "True", reason: RolledOut}, {type: Pinned, status: "False", reason: PinningOff, message: no waves}]}`)
	f.run(0, "status", "orders", "--watch").logs("warning: PinningOff: no waves")
}

func TestWavesOfADeadHubAreStale(t *testing.T) {
	f := newFixture(t)
	f.waved(rolling(v1alpha1.PhaseProgressing, ""))
	f.killHub()
	f.run(1, "status", "orders").prints("canary [????????????????????] Completed 0/2 healthy, 2 stale").omits("#")
}
