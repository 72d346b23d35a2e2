//go:build e2e && long

package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// TestLongLabFaults shows that each fault reaches Towline, and that an edit still arrives after it.
func TestLongLabFaults(t *testing.T) {
	const simulated = "sim-00001"
	l := labtest.Start(t, "--spokes=1", "--simulated=1", "--faults")
	spoke := l.Spokes[0]
	a := ship(t, l, spoke.Name, simulated)
	intact, edits := a.intact(spoke), 0
	edit := func() string {
		edits++
		a.edit(fmt.Sprintf("{template: {spec: {info: [{name: edit, value: edit-%d.}]}}}", edits))
		return fmt.Sprintf("edit-%d.", edits)
	}
	fault := func(name string, happens func()) {
		began := time.Now()
		happens()
		a.await(logged("sim-journal", edit(), 1), healthy(2))
		t.Logf("%s: %s", name, time.Since(began).Round(100*time.Millisecond))
	}
	redials := func(command string, logs ...string) {
		var checks []check
		for _, log := range logs {
			const connected = "connected to the hub"
			checks = append(checks, logged(log, connected, strings.Count(l.Log(t, log), connected)+1))
		}
		l.Do(t, strings.Fields(command)...)
		a.await(checks...)
	}

	fault("half-open", func() {
		redials("half-open "+spoke.Name, "agent-"+spoke.Name)
		redials("half-open "+simulated, "sim")
	})
	fault("reconnect", func() { redials("reconnect all", "agent-"+spoke.Name, "sim") })
	fault("slow", func() {
		l.Do(t, "slow", spoke.Name)
		redials("slow "+simulated, "sim")
	})
	l.Do(t, "heal", spoke.Name)
	fault("skew", func() {
		l.Do(t, "skew", simulated, "--by=-48h")
		a.await(logged("sim", "not yet valid", 1))
		redials("skew --by=-1h "+simulated, "sim")
		redials("skew --by=1h "+simulated, "sim")
	})
	fault("flap", func() {
		l.Do(t, "flap", simulated)
		a.await(reportsApps(simulated, 500))
		l.Do(t, "heal", simulated)
		a.await(reportsApps(simulated, 1))
	})
	fault("deafen", func() {
		l.Do(t, "deafen", simulated)
		a.await(logged("sim", "the link is cut", 1), clusterCondition(simulated, v1alpha1.ConditionConnected, metav1.ConditionTrue, "StreamOpen"))
		unread := edit()
		a.await(counts(v1alpha1.Summary{Selected: 2, Updated: 1, Healthy: 1, Progressing: 1}))
		a.hold(clusterCondition(simulated, v1alpha1.ConditionConnected, metav1.ConditionTrue, "StreamOpen"))
		if strings.Contains(l.Log(t, "sim-journal"), unread) {
			t.Error("a deaf agent obeyed an order")
		}
		l.Do(t, "heal", simulated)
	})
	for target, log := range map[string]string{"hub": "api-proxy-hub", "agent/" + spoke.Name: "api-proxy-" + spoke.Name} {
		fault("expire "+target, func() {
			l.Do(t, "expire", target)
			a.await(logged(log, "msg=expired", 1))
		})
		fault("spoil "+target, func() {
			l.Do(t, "spoil", target, "--percent=100")
			edit()
			a.await(logged(log, "msg=spoiled", 3))
			l.Do(t, "heal", target)
		})
	}
	for _, p := range [][2]string{
		{"hub", "hub-1"}, {"agent/spoke-1", "agent-spoke-1"}, {"etcd", "etcd"},
		{"apiserver/hub", "kube-apiserver-hub"}, {"apiserver/spoke-1", "kube-apiserver-spoke-1"},
	} {
		fault("kill "+p[0], func() {
			l.Do(t, "kill", p[0])
			labtest.Consistently(t, 2*time.Second, func() error {
				if _, err := os.Stat(filepath.Join(l.Dir, "pids", p[1])); !os.IsNotExist(err) {
					return fmt.Errorf("%s is not down", p[1])
				}
				return nil
			})
			if p[0] == "apiserver/hub" {
				defer l.ExpectForbidden()() // it refuses everything until it has read its Roles
			}
			l.Do(t, "revive", p[0])
		})
	}
	a.expect(intact)
}

func logged(name, text string, times int) check {
	return func(a *app) error {
		if n := strings.Count(a.lab.Log(a.t, name), text); n < times {
			return fmt.Errorf("%s.log has %q %d times, not %d", name, text, n, times)
		}
		return nil
	}
}

func reportsApps(cluster string, n int) check {
	return func(a *app) error {
		var c v1alpha1.FleetCluster
		if err := a.lab.Hub.Get(a.t.Context(), client.ObjectKey{Name: cluster}, &c); err != nil {
			return err
		}
		if len(c.Status.Apps) != n {
			return fmt.Errorf("%s reports %d apps, not %d", cluster, len(c.Status.Apps), n)
		}
		return nil
	}
}
