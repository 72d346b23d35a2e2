//go:build e2e && long

package tests

import (
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

func TestLongASetsRemovalOutlivesTheLeaderButNotAnUninstall(t *testing.T) {
	l := labtest.Start(t, "--spokes=1", "--applicationsets")
	spoke := l.Spokes[0]
	left, swept := newAppSet(t, l, spoke.Name), newAppSet(t, l, spoke.Name)
	left.create(`{template: {metadata: {name: $APP, annotations: {towline.io/removal-grace: 10s}}}}`)
	swept.create(`{template: {metadata: {name: $APP}}}`)
	left.await(runs(spoke, "v1"))
	swept.await(runs(spoke, "v1"))
	same := swept.sameWorkload(spoke)

	left.leave(spoke.Name)
	left.await(noApplication(l.Hub))
	l.Do(t, "restart", "hub")
	left.expect(runs(spoke, "v1"))
	left.await(noApplication(spoke), noWorkload(spoke), noLedger)

	l.Hub.Kubectl(t, "delete", "crd", "applicationsets.argoproj.io").Must(t)
	swept.await(noApplication(l.Hub), noApplication(spoke), noLedger)
	swept.hold(same)
}
