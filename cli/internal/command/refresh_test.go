package command

import (
	"errors"
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

// startRefresh returns once the command has written its request.
func (f *fixture) startRefresh(app *v1alpha1.FleetApplication) *invocation {
	f.refresh(app)
	before, run := app.Annotations[v1alpha1.AnnotationRefresh], f.start("refresh", app.Name)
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
	run := f.startRefresh(app)
	f.run(1, "status", "orders").logs("has not yet acted on the refresh")
	f.answerRefresh(app, completed)
	run.exits(0).prints("there is no new revision")
	f.run(0, "status", "orders")

	first, second := f.startRefresh(app), f.startRefresh(app)
	f.answerRefresh(app, rolling(v1alpha1.PhaseProgressing, ""))
	first.exits(0).prints("revision 4 is new")
	second.exits(0).prints("revision 4 is new")

	run = f.startRefresh(app)
	f.answerRefresh(app, rolling(v1alpha1.PhaseProgressing, ""))
	run.exits(0).prints("anything newer waits for it")
}

func TestRefreshThatFails(t *testing.T) {
	f := newFixture(t)
	app := f.waved(completed)
	f.timesOut("has not resolved the sources", "refresh", "orders")

	run := f.startRefresh(app)
	f.answerRefresh(app, `{conditions: [{type: Pinned, status: "False", reason: Unresolved, message: no such branch}]}`)
	run.exits(1).logs("Unresolved: no such branch")

	run = f.startRefresh(app)
	f.patch(app, `{"metadata": {"annotations": null}}`)
	run.exits(1).logs("something removed the annotation")

	run = f.startRefresh(app)
	f.must(f.api.Delete(t.Context(), app))
	run.exits(1).logs("was deleted")
}
