//go:build e2e

package tests

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
)

func TestArgoCDCLIReadsTheClusterStatus(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	s := newAppSet(t, l, spoke.Name)
	commit := s.commit(map[string]string{"bad/web.yaml": unrenderable})
	s.create(`{template: {spec: {syncPolicy: {automated: {selfHeal: false}}}}}`) // which could replace the first sync's result
	s.await(generates(spoke.Name))
	name := s.generated(spoke.Name).GetName()

	l.ArgoCD(t, "app", "wait", name, "--sync", "--health", "--operation", "--timeout=180").Must(t)
	s.expect(runs(spoke, "v1"))
	got := l.ArgoCD(t, "app", "get", name, "--show-operation").Must(t)
	for _, want := range []string{"Synced to " + s.name + " (" + commit[:7], "Healthy", "Succeeded", "deployment.apps/web created", "cluster " + spoke.Name} {
		if !strings.Contains(got, want) {
			t.Errorf("argocd app get lacks %q:\n%s", want, got)
		}
	}

	// Argo CD on the cluster calls this Healthy.
	s.edit(`{template: {spec: {source: {path: $APP/bad}}}}`)
	s.await(hubCondition(spoke.Name, "ComparisonError", ""), reported(spoke.Name, "Unknown", "Unknown"))
	if r := l.ArgoCD(t, "app", "wait", name, "--health", "--timeout=1"); r.Code == 0 {
		t.Errorf("argocd app wait passes a spec that does not render: %+v", r)
	}
}

func TestArgoCDCLISyncsAndRefreshesTheCluster(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	s := newAppSet(t, l, spoke.Name)
	s.create(`{template: {spec: {syncPolicy: null}}}`)
	s.await(reported(spoke.Name, "OutOfSync", "Missing"))
	name := s.generated(spoke.Name).GetName()

	must(t, mentions(l.ArgoCD(t, "app", "sync", name, "--dry-run", "--timeout=180").Must(t), "Succeeded", "(dry run)"))
	s.expect(noWorkload(spoke))
	must(t, mentions(l.ArgoCD(t, "app", "sync", name, "--timeout=180").Must(t), "Succeeded", "deployment.apps/web created"))
	s.await(runs(spoke, "v1"))

	commit := s.commit(map[string]string{"v1/web.yaml": deployment("next")})
	must(t, mentions(l.ArgoCD(t, "app", "get", name, "--refresh").Must(t), "OutOfSync from "+s.name+" ("+commit[:7]))

	// As "argocd app sync --local" asks.
	s.patch(l.Hub, s.generated(spoke.Name), `{operation: {sync: {manifests: ["{}"]}}, status: {operationState: null}}`)
	l.ArgoCD(t, "app", "wait", name, "--operation", "--timeout=180").Must(t)
	must(t, mentions(l.ArgoCD(t, "app", "get", name, "--show-operation").Must(t), "Phase:              Error", "Sync did not run"))
	s.expect(runs(spoke, "v1"))
}

// rollingSync has a step for each cluster.
func rollingSync(first, second string) string {
	return fmt.Sprintf(`{
  template: {metadata: {labels: {step: "{{name}}"}}},
  strategy: {type: RollingSync, rollingSync: {steps: [
    {matchExpressions: [{key: step, operator: In, values: [%s]}]},
    {matchExpressions: [{key: step, operator: In, values: [%s]}]}]}}}`, first, second)
}

// awaitRolledOut also waits for the controller, whose last request for a sync would otherwise run the next spec out of turn.
func (s appSet) awaitRolledOut(first, second string) {
	s.t.Helper()
	prints := func(want string, get ...string) check {
		return func(*app) error {
			r := s.lab.Hub.Kubectl(s.t, append([]string{"get", "-n", argoCDNamespace}, get...)...)
			if r.Code != 0 || r.Stdout != want {
				return fmt.Errorf("want %q: %+v", want, r)
			}
			return nil
		}
	}
	s.await(reported(first, "Synced", "Healthy"), reported(second, "Synced", "Healthy"),
		prints("Healthy Healthy", "applicationset", s.name, "-o=jsonpath={.status.applicationStatus[*].status}"),
		prints("", "applications.argoproj.io", s.name+"-"+first, s.name+"-"+second, "-o=jsonpath={.items[*].operation}"))
}

func TestRollingSyncAdvancesInOrder(t *testing.T) {
	l := calm.Join(t)
	first, second := l.Spokes[1], l.Spokes[0] // not the order of their names
	s := newAppSet(t, l, first.Name, second.Name)
	s.commit(map[string]string{"stuck/web.yaml": deployment("never-ready")})
	s.create(rollingSync(first.Name, second.Name))
	s.awaitRolledOut(first.Name, second.Name)

	s.edit(`{template: {spec: {source: {path: $APP/stuck}}}}`)
	s.await(reported(first.Name, "Synced", "Progressing"), reported(second.Name, "OutOfSync", "Healthy"))
	s.hold(runs(second, "v1"))

	s.edit(`{template: {spec: {source: {path: $APP/v2}}}}`)
	s.await(runs(second, "v2"))
	s.expect(runs(first, "v2"))
	s.await(reported(second.Name, "Synced", "Healthy"))
}

// hubCondition checks for a condition of Application $APP-suffix on the hub.
func hubCondition(suffix, kind, fragment string) check {
	return func(a *app) error {
		object := a.generated(suffix)
		if err := a.read(a.lab.Hub, object); err != nil {
			return err
		}
		conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
		for _, c := range conditions {
			if c := c.(map[string]any); c["type"] == kind && strings.Contains(c["message"].(string), fragment) {
				return nil
			}
		}
		return fmt.Errorf("%s on the hub has no %s with %q: %v", object.GetName(), kind, fragment, conditions)
	}
}

// The change is made as soon as the link is cut, while the first step still shows Healthy.
func TestRollingSyncStopsAtAStaleCluster(t *testing.T) {
	l := rough.Own(t)
	first, second := l.Spokes[0], l.Spokes[1]
	s := newAppSet(t, l, first.Name, second.Name)
	s.create(rollingSync(first.Name, second.Name))
	s.awaitRolledOut(first.Name, second.Name)

	heal := l.Break(t, "cut", first.Name)
	s.edit(`{template: {spec: {source: {path: $APP/v2}}}}`)
	s.await(hubCondition(first.Name, v1alpha1.ApplicationConditionStale, "has been stale since"), reported(second.Name, "OutOfSync", "Healthy"))
	s.hold(reported(first.Name, "Unknown", "Unknown"), runs(first, "v1"), runs(second, "v1"))

	heal()
	s.await(runs(second, "v2"))
	s.expect(runs(first, "v2"))
}
