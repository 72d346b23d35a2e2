package lab

import (
	"strings"
	"testing"
)

func TestRestartTargets(t *testing.T) {
	o := Options{Spokes: 2, Simulated: 1, HubReplicas: 2}
	for target, want := range map[string]string{
		"hub":             "hub-1 hub-2",
		"hub/2":           "hub-2",
		"agent/spoke-2":   "agent-spoke-2",
		"hub/3":           "there is no hub/3; this lab has hub/1 to hub/2",
		"agent/spoke-3":   `there is no cluster "spoke-3"; this lab has spoke-1 to spoke-2 and sim-00001`,
		"agent/sim-00001": "sim-00001 is simulated and has no process of its own; cut and heal it to make it reconnect",
		"spoke-1":         `cannot restart "spoke-1"; name hub, hub/N or agent/CLUSTER`,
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
