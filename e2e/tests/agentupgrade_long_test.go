//go:build e2e && long

package tests

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestLongAgentUpgradeStopsAtACanaryThatDoesNotComeBack(t *testing.T) {
	t.Parallel()
	const image = "towline-agent:next"
	l := labtest.Start(t, "--spokes=2")
	canary, other := l.Spokes[1], l.Spokes[0]
	a := ship(t, l, canary.Name, other.Name)
	intact := []check{a.intact(canary), a.intact(other)}
	enrollment := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "lab"}}
	upToDate := func(status metav1.ConditionStatus, reason string, fragments ...string) check {
		return func(*app) error {
			if err := a.read(l.Hub, enrollment); err != nil {
				return err
			}
			return hasCondition(enrollment.Status.Conditions, v1alpha1.ConditionAgentUpToDate, status, reason, fragments...)
		}
	}
	upgraded := func(spoke *labtest.Cluster, want bool) check {
		return onCluster(spoke.Name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
			if (s.Agent.Image == image) != want || s.Agent.Image == "" {
				return fmt.Errorf("the agent runs %q", s.Agent.Image)
			}
			return nil
		})
	}

	// With no such label yet the upgrade waits, which leaves time to cut the canary off.
	a.patch(l.Hub, enrollment, "spec: {agentUpgrade: {canarySelector: {matchLabels: {ring: canary}}, soak: 2s, timeout: 2s}}")
	l.Hub.Kubectl(t, "set", "env", "--namespace="+hubNamespace, "deployment/towline-hub", "RELATED_IMAGE_AGENT="+image).Must(t)
	l.Do(t, "restart", "hub")
	a.await(upToDate(metav1.ConditionFalse, "NoCanary"))
	heal := l.Break(t, "cut", canary.Name)
	a.label("{ring: canary}", canary.Name)
	a.await(upToDate(metav1.ConditionFalse, "Halted", canary.Name))
	a.hold(upgraded(other, false))

	heal()
	a.await(upToDate(metav1.ConditionTrue, "RolledOut", image), upgraded(canary, true), upgraded(other, true), healthy(2))
	a.expect(intact...)
}
