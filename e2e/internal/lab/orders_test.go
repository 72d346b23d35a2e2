package lab

import (
	"strings"
	"testing"
)

func TestRestartTargets(t *testing.T) {
	o := Options{Spokes: 2, Simulated: 1, HubReplicas: 2}
	for target, want := range map[string]string{
		"hub":               "hub-1 hub-2",
		"hub/2":             "hub-2",
		"agent/spoke-2":     "agent-spoke-2",
		"hub/3":             "there is no hub/3; this lab has hub/1 to hub/2",
		"agent/spoke-3":     `there is no cluster "spoke-3"; this lab has spoke-1 to spoke-2 and sim-00001`,
		"agent/sim-00001":   "sim-00001 is simulated and has no process of its own; cut and heal it to make it reconnect",
		"spoke-1":           `"spoke-1" is no process; name hub, hub/N, agent/CLUSTER, apiserver/hub, apiserver/CLUSTER, etcd or argocd/hub`,
		"argocd/hub":        "argocd/hub needs a lab that was started with --applicationsets",
		"etcd":              "etcd",
		"apiserver/hub":     "kube-apiserver-hub",
		"apiserver/spoke-2": "kube-apiserver-spoke-2",
		"apiserver/x":       `there is no cluster "x"; this lab has spoke-1 to spoke-2 and sim-00001`,
	} {
		names, err := o.processesOf(target)
		got := strings.Join(names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}
