//go:build e2e

package tests

import (
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestGoodCommitGoesCanaryFirst(t *testing.T) {
	const soak = 5 * time.Second
	s := newStaged(t)
	s.ship(waves("soak: "+soak.String(), ""))

	// The canary cannot have turned healthy before the last read that found it not to be.
	var mu sync.Mutex
	unready := time.Now()
	judge := sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		if err := s.canary.runs("v2")(s.app); err != nil || time.Since(unready) < soak {
			t.Errorf("the second wave began at most %s after the canary was ready: %v", time.Since(unready), err)
		}
	})
	s.watchApplication(s.rest.Cluster, func(target string) {
		if target != s.first {
			judge()
		}
	})
	good := s.push("v2")
	s.await(func(a *app) error {
		mu.Lock()
		defer mu.Unlock()
		asked, err := time.Now(), s.canary.runs("v2")(a)
		if err != nil {
			unready = asked
		}
		return err
	})

	s.await(rollout(2, v1alpha1.PhaseCompleted), healthy(2), s.canary.given(s.first, good), s.rest.given(s.first, good))
	s.expect(stable(2), s.rest.runs("v2"), condition(v1alpha1.ConditionPinned, metav1.ConditionTrue, "Resolved"))
	s.await(announced("Normal RolloutStarted", "Normal WavePassed", "Normal WavePassed", "Normal RolloutCompleted"))
}

func TestPushDuringARolloutWaitsItsTurn(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", "approval: Manual"))
	second := s.push("v2")
	s.await(rollout(2, v1alpha1.PhaseAwaitingApproval, "towline promote "+s.name))

	third := s.push("v3")
	s.towline("refresh").Must(t)
	s.await(condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, "AwaitingApproval", "a newer commit waits"))
	s.hold(s.canary.given(s.first, second), s.canary.runs("v2"), s.rest.given(s.first), s.rest.runs("v1"))

	// The approval stays on the app, and must not pass the commit that follows.
	s.towline("promote").Must(t)
	s.await(rollout(3, v1alpha1.PhaseAwaitingApproval))
	s.hold(stable(2), s.canary.given(s.first, second, third), s.canary.runs("v3"), s.rest.given(s.first, second), s.rest.runs("v2"))

	s.towline("promote").Must(t)
	s.towline("status", "--watch", "--timeout=3m").Must(t)
	s.expect(stable(3), s.rest.runs("v3"))
	s.await(s.rest.given(s.first, second, third),
		announced("Normal RolloutAwaitingApproval", "Normal WaveApproved", "Normal RolloutAwaitingApproval", "Normal WaveApproved"))
}

func TestPromoteEndsASoakAndUndoSkipsIt(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("soak: 1h", ""))
	second := s.push("v2")
	s.await(rollout(2, v1alpha1.PhaseSoaking), announced("Normal RolloutSoaking"))
	s.hold(rollout(2, v1alpha1.PhaseSoaking), s.canary.runs("v2"), s.rest.given(s.first))
	s.towline("promote").Must(t)
	s.await(stable(2), healthy(2), s.rest.runs("v2"))

	// The branch still has the second commit, which must not come back.
	s.towline("undo").Must(t)
	s.await(stable(3), healthy(2), s.canary.runs("v1"), s.rest.runs("v1"))
	s.towline("refresh").Must(t)
	s.hold(stable(3), s.canary.given(s.first, second, s.first), s.rest.given(s.first, second, s.first))
	must(t, mentions(s.towline("history").Must(t), s.first[:7], second[:7]))
}

func TestSyncWindowWaitsAndNeverTimesOut(t *testing.T) {
	s := newStaged(t)
	s.confine(teamNamespace, "{}")
	// Comparing and syncing may well outlast this timeout, so the wave allows a failure on the way.
	s.ship(waves("timeout: 1s, maxFailures: 1", ""), "{template: {spec: {project: $APP}}}")

	s.editProject(`{syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, clusters: [` + s.canary.Name + `]}]}`)
	s.await(projectSays(s.canary.Cluster, "syncWindows"))
	second := s.push("v2")
	waiting := []check{
		listed(s.canary.Name, v1alpha1.AppWaiting, "", []string{"window"}),
		rollout(2, v1alpha1.PhaseProgressing), s.canary.runs("v1"), s.rest.given(s.first),
	}
	s.await(waiting...)
	// A timeout ends only once a heartbeat has shown that the link was up.
	labtest.Consistently(t, 15*time.Second, func() error { return s.run(waiting) })

	s.editProject("{syncWindows: null}")
	s.await(stable(2), healthy(2), s.canary.runs("v2"), s.rest.given(s.first, second))
}

func TestWithoutAutomatedSyncOnceARevision(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", ""), "{template: {spec: {syncPolicy: null}}}")
	second := s.push("v2")
	once := []check{synced(s.canary, s.first, second), synced(s.rest, s.first, second)}
	s.await(append(once, stable(2), healthy(2), s.canary.runs("v2"), s.rest.runs("v2"))...)

	s.patch(s.canary.Cluster, s.workload(), `spec: {template: {spec: {containers: [{name: web, image: "web:local"}]}}}`)
	s.await(s.canary.runs("local"), says(s.canary, "OutOfSync", "sync", "status"))
	s.hold(append(once, s.canary.runs("local"))...)
}
