//go:build e2e

package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/answer"
)

const webService = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}"

// cli runs a command as the team's user.
func (m tenant) cli(args ...string) labtest.Result {
	m.t.Helper()
	return m.lab.Towline(m.t, append(args, "--as="+m.name, "--namespace="+m.name)...)
}

// chainEnds checks the last link that `why` printed, given as "name State".
func chainEnds(result labtest.Result, want string, fragments ...string) error {
	var why answer.Why
	if err := json.Unmarshal([]byte(result.Stdout), &why); err != nil || len(why.Links) == 0 {
		return fmt.Errorf("%s: %s%s", result.Command, result.Stdout, result.Stderr)
	}
	last, code := why.Links[len(why.Links)-1], 1
	if last.State == answer.LinkOK {
		code = 0
	}
	if last.Name+" "+string(last.State) != want || result.Code != code {
		return fmt.Errorf("the chain ends in %+v with exit code %d, want %s", last, result.Code, want)
	}
	return mentions(last.Message+" "+strings.Join(last.Run, " "), fragments...)
}

func (m tenant) awaitChain(cluster, want string, fragments ...string) {
	m.t.Helper()
	labtest.Eventually(m.t, func() error { return chainEnds(m.cli("why", m.name, cluster, "-o=json"), want, fragments...) })
}

func TestWhyNamesTheLinksOnTheHub(t *testing.T) {
	l := calm.Join(t)
	own, other := l.Spokes[0].Name, l.Spokes[1].Name
	m := newTenant(newApp(t, l, own))
	m.submit("{}")
	m.awaitChain(own, "check OK")

	foreign, unknown := m.cli("why", m.name, other), m.cli("why", m.name, "spoke-9")
	must(t, mentions(foreign.Stdout, "Broken at binding"))
	if strings.ReplaceAll(foreign.Stdout, other, "spoke-9") != unknown.Stdout {
		t.Errorf("another's cluster can be told from none:\n%s%s", foreign.Stdout, unknown.Stdout)
	}
	if missing := m.cli("why", "none", own); missing.Code != 2 {
		t.Errorf("for a missing app: %+v", missing)
	}

	m.kubectl("patch placement all --type=merge -p", string(m.json("spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {tier: none}}}}]}"))).Must(t)
	m.awaitChain(own, "placement Broken", "tier=none")
	m.kubectl("patch placement all --type=merge -p", `{"spec": {"predicates": null}}`).Must(t)

	m.change("{template: {spec: {project: demo}}}")
	m.awaitChain(own, "project Broken", "demo")
	m.change("{template: {spec: {project: $APP, source: {targetRevision: no-such-branch}}}}")
	m.awaitChain(own, "repository Broken", "no-such-branch")
	m.change("{template: {spec: {source: {targetRevision: $APP, path: '{{ .cluster.labels.region }}'}}}}")
	m.awaitChain(own, "render Broken", "region")
	m.change("{template: {spec: {source: {path: $APP/v1}}}, rollout: {waves: [{name: all, approval: Manual}]}}")
	m.awaitChain(own, "wave Waiting", `wave "all"`, "promote")
	m.sees(condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, "AwaitingApproval")) // promote reads the status
	m.cli("promote", m.name).Must(t)
	m.awaitChain(own, "check OK")
}

func TestWhyNamesTheLinksOnTheSpoke(t *testing.T) {
	l := calm.Join(t)
	own := l.Spokes[1].Name
	m := newTenant(newApp(t, l, own))
	m.commit(map[string]string{
		"v2/web.yaml":      unrenderable,
		"refused/web.yaml": strings.Replace(webService, "8080", "0", 1),
		"stuck/web.yaml":   deployment("never-ready"),
		"crashed/job.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: web, image: failed}]}}}}",
		"wrong/web.yaml":   deployment("http-500") + "---\n" + webService,
	})
	m.submit("{}")
	m.awaitChain(own, "render Broken")
	m.change("{template: {spec: {source: {path: $APP/refused}}}}")
	m.awaitChain(own, "apply Broken", "port", "diff")
	m.change("{template: {spec: {source: {path: $APP/stuck}}}}")
	m.awaitChain(own, "workload Waiting", "tree")
	m.change("{template: {spec: {source: {path: $APP/crashed}}}}")
	m.awaitChain(own, "workload Broken", "Degraded")
	m.change("{template: {spec: {source: {path: $APP/wrong}}}, checks: [{name: ready, http: {service: web, port: 8080}}]}")
	m.awaitChain(own, "check Broken", "request id", "logs")
}
