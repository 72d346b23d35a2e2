//go:build e2e && long

package tests

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestLongRotationsLeaveNoGap(t *testing.T) {
	const rotations = 10
	l := labtest.Start(t, "--spokes=2", "--simulated=2", "--hub-replicas=2", "--cert-lifetime=1m")
	awake, sleeper := l.Spokes[0], l.Spokes[1]
	clusters := []string{awake.Name, "sim-00001", "sim-00002"}
	a, missed := ship(t, l, clusters...), ship(t, l, sleeper.Name)
	pids := func() map[string]int {
		all := map[string]int{}
		for _, name := range []string{"hub-1", "hub-2", "agent-" + awake.Name, "agent-" + sleeper.Name, "sim"} {
			all[name] = l.Pid(t, name)
		}
		return all
	}
	started, intact, old := pids(), a.intact(awake), a.serverCAs()
	stop := a.never("stale", anyStale)
	e := &editor{app: a, spoke: awake, clusters: clusters, expiries: map[string][]int64{}}

	// The old CAs are retired more than a lifetime after the cut, so the sleeper's certificate has expired by then.
	l.Do(t, "cut", "--api", sleeper.Name)
	missed.usePath("v2")
	a.forceCAChange()
	e.editUntil("the CAs were replaced", 5*time.Minute, func() bool {
		cas := a.serverCAs()
		return len(cas) == 1 && cas[0] != old[0]
	})
	missed.expect(trusts(sleeper.Name, old...), runs(sleeper, "v1"), stale(sleeper.Name))

	l.Do(t, "heal", sleeper.Name)
	recovered := []check{healthy(1), runs(sleeper, "v2"), trusts(sleeper.Name, a.serverCAs()...)}
	e.editUntil("the sleeper was back", 3*time.Minute, func() bool { return missed.run(recovered) == nil })

	e.editUntil("every cluster had renewed ten times", 15*time.Minute, func() bool {
		return !slices.ContainsFunc(clusters, func(name string) bool { return len(e.expiries[name]) <= rotations })
	})
	stop()
	a.expect(intact)
	for _, name := range clusters {
		a.expect(trusts(name, a.serverCAs()...))
	}
	if now := pids(); !maps.Equal(started, now) {
		t.Errorf("the processes went from %v to %v", started, now)
	}
	var requests certificatesv1.CertificateSigningRequestList
	must(t, l.Hub.List(t.Context(), &requests, client.MatchingFields{"spec.signerName": "towline.io/agent"}))
	if limit := 2 * (len(clusters) + 1); len(requests.Items) > limit {
		t.Errorf("%d certificate requests are left, want at most %d", len(requests.Items), limit)
	}
}

// editor changes an app again and again, and requires that each change reach every cluster.
type editor struct {
	*app
	spoke    *labtest.Cluster
	clusters []string
	edits    int
	// expiries has that of each certificate that a cluster has connected with.
	expiries map[string][]int64
}

func (e *editor) editUntil(what string, limit time.Duration, done func() bool) {
	e.t.Helper()
	began, slowest := time.Now(), time.Duration(0)
	for !done() {
		if time.Since(began) > limit {
			e.t.Fatalf("gave up after %s waiting until %s", limit, what)
		}
		slowest = max(slowest, e.editOnce())
		time.Sleep(time.Second)
	}
	e.t.Logf("%s after %s; %d edits so far, the slowest of this part took %s",
		what, time.Since(began).Round(time.Second), e.edits, slowest.Round(time.Millisecond))
}

func (e *editor) editOnce() time.Duration {
	e.t.Helper()
	e.edits++
	began, want := time.Now(), strconv.Itoa(e.edits)
	e.edit(fmt.Sprintf("{template: {metadata: {labels: {edit: %q}}}}", want))
	e.await(healthy(len(e.clusters)), func(a *app) error {
		object := a.application()
		if err := a.read(e.spoke, object); err != nil || object.GetLabels()["edit"] == want {
			return err
		}
		return fmt.Errorf("%s has the labels %v after edit %s", e.spoke.Name, object.GetLabels(), want)
	})
	for _, name := range e.clusters {
		e.expect(onCluster(name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
			e.expiries[name] = slices.Compact(append(e.expiries[name], s.Agent.CertificateExpiry.Unix()))
			return nil
		}))
	}
	return time.Since(began)
}
