package soak

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

func cluster(name string, fresh bool) (c v1alpha1.FleetCluster) {
	if c.Name = name; fresh {
		c.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionFresh, Status: metav1.ConditionTrue}}
	}
	return c
}

func lasted(verb lab.Verb, target string, since, until int) spell {
	return spell{fault{order: lab.Order{Verb: verb, Target: target}}, second(since), second(until)}
}

func TestASilentClusterMustShowAsStale(t *testing.T) {
	app := func(state v1alpha1.AppState, s v1alpha1.Summary) (a v1alpha1.FleetApplication) {
		a.Status.Summary, a.Status.Clusters = s, []v1alpha1.ClusterState{{Name: canary, Outcome: v1alpha1.Outcome{State: state}}}
		return a
	}
	right, silent := v1alpha1.Summary{Selected: 2, Healthy: 1, Stale: 1}, []v1alpha1.FleetCluster{cluster(canary, false)}
	wantError(t, "stale", countsAsStale(app(v1alpha1.AppStale, right), silent), "")
	wantError(t, "fresh", countsAsStale(app(v1alpha1.AppStale, right), []v1alpha1.FleetCluster{cluster(canary, true)}), "is Fresh")
	wantError(t, "failed", countsAsStale(app(v1alpha1.AppFailed, right), silent), "is Failed")
	wantError(t, "healthy", countsAsStale(app(v1alpha1.AppStale, v1alpha1.Summary{Selected: 2, Healthy: 2}), silent), "counts")
	wantError(t, "no failure", showsNoFailure(app(v1alpha1.AppStale, right)), "")
	wantError(t, "a failure", showsNoFailure(app(v1alpha1.AppFailed, right)), "has failed")
}

func TestStalenessIsDueOnlyFromAHubThatCouldNotice(t *testing.T) {
	all := spells{lasted(lab.Freeze, spoke, 0, 300), lasted(lab.Slow, canary, 0, 300), lasted(lab.Kill, "etcd", 100, 110)}
	for at, due := range map[int]bool{30: false, 50: true, 105: false, 150: false, 170: true, 301: false} {
		if got := all.silent(second(at), second(at)); len(got) > 1 || slices.Contains(got, spoke) != due {
			t.Errorf("at %d s: %v", at, got)
		}
	}
}

func TestDelaysAreTimedBesideAMisbehavingSpoke(t *testing.T) {
	all := spells{lasted(lab.Flap, canary, 10, 90), lasted(lab.Kill, "hub", 50, 55)}
	alone, beside := all.delays(
		[]timedEdit{{1, second(0)}, {2, second(20)}, {3, second(21)}, {4, second(60)}},
		[]timedEdit{{1, second(1)}, {3, second(28)}, {4, second(80)}},
	)
	if !slices.Equal(alone, []time.Duration{time.Second}) || !slices.Equal(beside, []time.Duration{8 * time.Second, 7 * time.Second}) {
		t.Fatalf("alone %v, beside %v", alone, beside)
	}
	wantError(t, "delayed", notDelayed(alone, beside), "takes 7s")
	wantError(t, "a slow machine", notDelayed([]time.Duration{2 * time.Second}, beside), "")
}

func TestGrowthIsNoticed(t *testing.T) {
	before := usage{5000, 100 * mebibyte}
	wantError(t, "noise", usage{5040, 130 * mebibyte}.flatSince(before, heapSlack("hub")), "")
	wantError(t, "a goroutine for each stream", usage{6000, 100 * mebibyte}.flatSince(before, heapSlack("hub")), "6000 goroutines")
	wantError(t, "heap", usage{5000, 200 * mebibyte}.flatSince(before, heapSlack("hub")), "200.0 MiB")
	wantError(t, "an agent's heap", usage{50, 20 * mebibyte}.flatSince(usage{50, 10 * mebibyte}, heapSlack("agent-spoke-1")), "20.0 MiB")
	wantError(t, "busy", usage{9000, 200 * mebibyte}.boundedBy(before), "")
	wantError(t, "a queue without end", usage{5000, 400 * mebibyte}.boundedBy(before), "400.0 MiB")
}

func TestAQuietHubWritesOnlyUpkeep(t *testing.T) {
	write := func(resource, name string) (q request) {
		q.Verb, q.User.Username, q.Object.Resource, q.Object.Subresource, q.Object.Name = "patch", lab.HubUser, resource, "status", name
		return q
	}
	lease, renewals := write("leases", "hub"), map[string]bool{spoke: true}
	wantError(t, "a renewal", onlyUpkeep([]request{lease, write("fleetclusters", spoke)}, renewals), "")
	wantError(t, "another cluster", onlyUpkeep([]request{lease, write("fleetclusters", canary)}, renewals), canary)
	wantError(t, "an app", onlyUpkeep([]request{lease, write("fleetapplications", wide)}, renewals), wide)
	wantError(t, "an empty log", onlyUpkeep(nil, renewals), "proves nothing")
}

func TestACheckThatWasNeverMadeFailsTheRun(t *testing.T) {
	made := newTally(func() {})
	wantError(t, "none", made.allMade(minDuration), "never checked that a removal was ordered")
	for _, c := range checks {
		if c != undelayed {
			made.judge(c, 1, nil)
		}
	}
	wantError(t, "the shortest run", made.allMade(minDuration), "")
	wantError(t, "a minute", made.allMade(time.Minute), "")
	wantError(t, "a long run", made.allMade(longRun), "delays no other")
	made.judge(undelayed, 1, nil)
	wantError(t, "all", made.allMade(longRun), "")
}

func TestTailWaitsForTheEndOfALine(t *testing.T) {
	var lines []string
	file := &tail{path: filepath.Join(t.TempDir(), "log")}
	for _, text := range []string{"one\ntw", "one\ntwo\n"} {
		if err := os.WriteFile(file.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		wantError(t, text, file.read(func(line []byte) error { lines = append(lines, string(line)); return nil }), "")
	}
	if !slices.Equal(lines, []string{"one\n", "two\n"}) {
		t.Errorf("read %q", lines)
	}
}
