package rollout

import (
	"testing"

	"towline.io/towline/api/v1alpha1"
)

func TestAnUnboundMemberIsGivenNoRevisionAndNoCommand(t *testing.T) {
	w := staged(t, `{waves: [{name: all}]}`, "a", "b")
	w.push("c2")
	w.absent["b"], w.unbound = true, map[string]bool{"b": true}
	w.report(healthy, "a")
	w.push("c3")
	w.report(healthy, "a")
	w.push("c4")
	w.verb(v1alpha1.AnnotationAbort, w.app.Status.Rollout.ID)
	w.wantGiven("v1@c3 v1@c2")

	w.command(`"verb":"Sync","prune":true`)
	w.pass()
	w.wantOutcomes("a=Pending")
}
