//go:build e2e

package tests

import (
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

// reject commits files, and requires that they touch the canary alone and are taken back, for a reason with each fragment.
func (s *staged) reject(files map[string]string, fragments ...string) (bad string) {
	s.t.Helper()
	intact := s.intact(s.rest.Cluster)
	bad = s.commit(files)
	s.awaitRollback(bad, append(fragments, s.canary.Name)...)
	s.expect(intact)
	return bad
}

func (s *staged) awaitRollback(bad string, fragments ...string) {
	s.t.Helper()
	rejected := rollout(2, v1alpha1.PhaseRolledBack)
	s.await(rejected)
	s.expect(condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "RolledBack", fragments...))
	back := []check{rejected, stable(1), s.canary.given(s.first, bad, s.first), s.canary.runs("v1"), s.rest.given(s.first)}
	s.await(append(back, counts(v1alpha1.Summary{Selected: 2, Updated: 2, Healthy: 2}), announced("Normal RolloutStarted", "Warning RolloutRolledBack"))...)
	s.hold(back...) // while the hub goes on finding the bad commit on the branch
}

func TestUnrenderableCommitIsRolledBack(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", ""))
	intact := s.intact(s.canary.Cluster)
	bad := s.reject(map[string]string{"v1/web.yaml": unrenderable}, "layer Render")
	s.expect(intact)
	if r := s.towline("status"); r.Code == 0 || mentions(r.Stdout, "RolledBack", "towline retry") != nil {
		t.Errorf("status hides the rollback: %+v", r)
	}

	mended := s.push("v2")
	s.await(stable(3), healthy(2), s.canary.given(s.first, bad, s.first, mended), s.rest.given(s.first, mended), s.rest.runs("v2"))
}

func TestNeverReadyCommitIsRolledBack(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", ""))
	intact := s.intact(s.rest.Cluster)
	bad := s.push("never-ready")
	stuck := []check{synced(s.canary, s.first, bad), says(s.canary, "Progressing", "health", "status"), rollout(2, v1alpha1.PhaseProgressing)}
	s.await(stuck...)
	s.hold(stuck...)

	// Set any sooner, a short timeout could end a slow sync before the Deployment had its chance.
	s.edit(waves("timeout: 3s", ""))
	s.awaitRollback(bad, s.canary.Name, "timed out after 3s")
	s.expect(intact)
}

func TestHealthyCommitThatFailsItsCheck(t *testing.T) {
	s := newStaged(t)
	s.commit(map[string]string{"v1/service.yaml": "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}"})
	s.ship(waves("", ""), "{checks: [{name: ready, http: {service: web, port: 8080, path: /healthz}}]}")
	s.reject(map[string]string{"v1/web.yaml": deployment("http-500")}, "layer Check", "answered 500")

	id := regexp.MustCompile(`request id ([-0-9a-f]+)`).FindStringSubmatch(s.hub.Status.Rollout.Message)
	if id == nil || mentions(s.lab.Log(t, "node-"+s.canary.Name), id[1]) != nil {
		t.Errorf("the workload never saw the request in %q", s.hub.Status.Rollout.Message)
	}
}

// Argo CD calls such an Application Synced and Healthy, and would try the sync five more times.
func TestFailedHookIsRolledBack(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", ""))
	s.reject(map[string]string{"v1/web.yaml": deployment("v2"), "v1/hook.yaml": s.hook(s.canary.Cluster, "PostSync", "failed")}, "layer Apply")
}

func TestAbortTerminatesAStuckSync(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", ""))
	bad := s.commit(map[string]string{"v1/web.yaml": deployment("v2"), "v1/hook.yaml": s.hook(s.canary.Cluster, "PostSync", "never-ready")})
	s.await(s.canary.runs("v2"), waitsForHook(s.canary.Cluster))

	// Argo CD starts no sync while one runs, so only a termination lets v1 come back.
	s.towline("abort").Must(t)
	s.awaitRollback(bad, "aborted")
}
