package command

import (
	"errors"
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

// startRefresh returns once the command has written its request.
func (f *fixture) startRefresh(app *v1alpha1.FleetApplication, flags ...string) *invocation {
	f.refresh(app)
	before, run := app.Annotations[v1alpha1.AnnotationRefresh], f.start(append([]string{"refresh", app.Name}, flags...)...)
	apitest.Eventually(f.T, func() error {
		if f.refresh(app); app.Annotations[v1alpha1.AnnotationRefresh] == before {
			return errors.New("no refresh was asked for")
		}
		return nil
	})
	return run
}

func (f *fixture) answerRefresh(app *v1alpha1.FleetApplication, status string) {
	f.report(app, `{refreshed: "`+app.Annotations[v1alpha1.AnnotationRefresh]+`", `+status[1:])
}

func TestRefresh(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	run := f.startRefresh(app, "--sources-only")
	f.run(1, "status", "orders").logs("has not yet acted on the refresh")
	f.answerRefresh(app, completed)
	run.exits(0).prints("there is no new revision")
	f.run(0, "status", "orders")

	first, second := f.startRefresh(app, "--sources-only"), f.startRefresh(app, "--sources-only")
	f.answerRefresh(app, rolling(v1alpha1.PhaseProgressing, ""))
	first.exits(0).prints("revision 4 is new")
	second.exits(0).prints("revision 4 is new")

	run = f.startRefresh(app, "--sources-only")
	f.answerRefresh(app, rolling(v1alpha1.PhaseProgressing, ""))
	run.exits(0).prints("anything newer waits for it")
	f.wantAnnotation(app, v1alpha1.AnnotationCommand, "")
}

func TestRefreshGoesOnToTheClusters(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	const unpinned = `{conditions: [{type: Pinned, status: "False", reason: PinningOff}]}`
	for _, status := range []string{completed, unpinned} {
		last := sequenceOf(app.Annotations[v1alpha1.AnnotationCommand])
		run := f.startRefresh(app, "--hard", "-o", "json")
		f.answerRefresh(app, status)
		command := f.commandOn(app, last)
		f.answer(app, command, succeeded)
		var got v1alpha1.CommandStatus
		if run.exits(0).decode(&got); got.Succeeded != 1 || !command.Hard || command.Verb != v1alpha1.VerbRefresh {
			t.Errorf("%+v ended as %+v", command, got)
		}
	}
	run := f.startRefresh(app, "--sources-only")
	f.answerRefresh(app, unpinned)
	run.exits(1).logs("PinningOff")
}

func TestRefreshThatFails(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	f.timesOut("has not resolved the sources", "refresh", "orders")

	run := f.startRefresh(app)
	f.answerRefresh(app, `{conditions: [{type: Pinned, status: "False", reason: Unresolved, message: no such branch}]}`)
	run.exits(1).logs("Unresolved: no such branch")
	f.wantAnnotation(app, v1alpha1.AnnotationCommand, "")

	run = f.startRefresh(app)
	f.patch(app, `{"metadata": {"annotations": null}}`)
	run.exits(1).logs("something removed the annotation")

	run = f.startRefresh(app)
	f.must(f.api.Delete(t.Context(), app))
	run.exits(1).logs("was deleted")
}
