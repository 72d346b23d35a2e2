package soak

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

const spoke = "spoke-1"

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// wantError takes an empty text to mean no error.
func wantError(t *testing.T, name string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q", name, err, text)
	}
}

// asked is a history in which each app has had two edits and commits a and b, and roaming was ordered off the spoke once.
func asked() *history {
	h := newHistory(newTally(func() {}), []string{spoke, canary})
	for _, app := range append(apps, outsider) {
		h.edits[app], h.commits[app] = 2, []string{"a", "b"}
	}
	h.leaves[place{spoke, roaming}], h.commands = []time.Time{second(0)}, []int64{10, 20}
	return h
}

func got(at int, cluster, app string, edit int, commit string) deed {
	return deed{at: second(at), place: place{cluster, app}, edit: edit, commit: commit, renderedFor: cluster}
}

func TestHistoryJudgesDeeds(t *testing.T) {
	lost := func(app string, how act) deed { return deed{at: second(10), place: place{spoke, app}, act: how} }
	did := func(n int64) deed { return deed{place: place{spoke, near}, act: ran, command: n} }
	stray := got(0, spoke, wide, 1, "a")
	stray.renderedFor = canary
	for name, c := range map[string]struct {
		deeds []deed
		want  string
	}{
		"forwards":             {[]deed{got(0, spoke, wide, 0, "a"), got(1, spoke, wide, 2, "b"), got(2, spoke, wide, 2, "b")}, ""},
		"an older edit":        {[]deed{got(0, spoke, wide, 2, "a"), got(1, spoke, wide, 1, "b")}, "went back"},
		"an older commit":      {[]deed{got(0, spoke, wide, 1, "b"), got(1, spoke, wide, 2, "a")}, "went back"},
		"back over a removal":  {[]deed{got(0, spoke, roaming, 2, "a"), lost(roaming, removed), got(1, spoke, roaming, 1, "a")}, "went back"},
		"a branch":             {[]deed{got(0, spoke, wide, 1, "main")}, "not one of the app's revisions"},
		"an edit never made":   {[]deed{got(0, spoke, wide, 3, "a")}, "not one of the app's revisions"},
		"another's order":      {[]deed{stray}, "rendered for"},
		"an unbound namespace": {[]deed{got(0, spoke, outsider, 0, "a")}, "never selected"},
		"not in the Placement": {[]deed{got(0, "sim-00010", near, 0, "a")}, "never selected"},
		"an ordered removal":   {[]deed{lost(roaming, workloadRemoved), lost(roaming, removed)}, ""},
		"one removal too many": {[]deed{lost(roaming, removed), lost(roaming, removed)}, "removal 2, of 1 ordered"},
		"within the grace":     {[]deed{{at: second(5), place: place{spoke, roaming}, act: removed}}, "after 5s of a grace"},
		"a lost workload":      {[]deed{lost(wide, workloadRemoved)}, "the Deployment of wide"},
		"commands in order":    {[]deed{did(10), did(20)}, ""},
		"a command twice":      {[]deed{did(10), did(10)}, "again"},
		"an older command":     {[]deed{did(20), did(10)}, "not after"},
		"a command not issued": {[]deed{did(30)}, "not issued"},
		"after the soak":       {[]deed{got(0, canary, waved, 1, "a"), got(2, spoke, waved, 1, "a")}, ""},
		"during the soak":      {[]deed{got(0, canary, waved, 1, "a"), got(0, spoke, waved, 1, "a")}, "before the canary"},
		"on old evidence":      {[]deed{got(0, canary, waved, 1, "a"), got(9, spoke, waved, 1, "b")}, "before the canary"},
	} {
		h := asked()
		for _, d := range c.deeds {
			h.see(d)
		}
		wantError(t, name, h.err(), c.want)
	}
}

func TestSettledNeedsTheSpokesAndTheHubToAgree(t *testing.T) {
	type world struct {
		*history
		statuses []v1alpha1.FleetApplication
		cluster  v1alpha1.FleetCluster
	}
	for want, spoil := range map[string]func(*world){
		"":                     func(*world) {},
		"is missing":           func(w *world) { delete(w.holds, place{canary, wide}) },
		"not edit 3":           func(w *world) { w.edits[wide]++ },
		"has not been removed": func(w *world) { w.out[place{canary, roaming}] = true },
		"has not run command":  func(w *world) { clear(w.runs) },
		"has not ended":        func(w *world) { w.statuses[0].Status.Command.Succeeded = 0 },
		"is not ready":         func(w *world) { w.statuses[0].Status.Summary.Leaving = 1 },
		"is not fresh":         func(w *world) { w.cluster.Status.Conditions = nil },
		"as unclaimed":         func(w *world) { w.cluster.Status.Apps = []v1alpha1.AppStatus{{Unclaimed: true}} },
	} {
		w := &world{history: asked(), cluster: cluster(canary, true)}
		w.runs[place{canary, near}] = []int64{20}
		commands := &v1alpha1.CommandStatus{Sequence: 20, Succeeded: 1}
		for _, app := range apps {
			w.holds[place{canary, app}] = w.latest(app)
			w.statuses = append(w.statuses, v1alpha1.FleetApplication{ObjectMeta: named(app), Status: v1alpha1.FleetApplicationStatus{
				Summary:    v1alpha1.Summary{Selected: 1, Updated: 1, Healthy: 1},
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}},
				Command:    commands,
			}})
		}
		spoil(w)
		wantError(t, want, w.settled([]string{canary}, w.statuses, []v1alpha1.FleetCluster{w.cluster}), want)
	}
}

func TestARealSpokeMustBeSeenToRunSomeCommand(t *testing.T) {
	h, p := asked(), place{spoke, near}
	h.holds[p] = h.latest(near)
	wantError(t, "none", h.settledAt(p), "never been seen")
	h.runs[p] = []int64{10}
	wantError(t, "the last was missed", h.settledAt(p), "")
}

func TestVersionsOfAnApplicationShowItsDeeds(t *testing.T) {
	const (
		idle    = `{metadata: {uid: one}, spec: {source: {targetRevision: a}, info: [{name: edit, value: "1"}, {name: cluster, value: spoke-1}]}`
		syncing = idle + `, operation: {info: [{name: Towline command, value: "10"}]}`
	)
	remade := strings.Replace(idle, "one", "two", 1)
	for name, c := range map[string]struct {
		versions []string
		want     string
	}{
		"one long sync": {[]string{idle, syncing, syncing, idle}, ""},
		"two syncs":     {[]string{idle, syncing, idle, syncing}, "ran command 10 again"},
		"another UID":   {[]string{idle, remade}, "was removed"},
		"deleted":       {[]string{idle, ""}, "was removed"},
		"an older edit": {[]string{idle, strings.Replace(idle, `"1"`, `"0"`, 1)}, "went back"},
	} {
		h := asked()
		var before *unstructured.Unstructured
		for _, text := range c.versions {
			var after *unstructured.Unstructured
			if text != "" {
				after = &unstructured.Unstructured{}
				if err := yaml.Unmarshal([]byte(text+"}"), &after.Object); err != nil {
					t.Fatal(err)
				}
			}
			for _, d := range applicationDeeds(deed{place: place{spoke, near}}, before, after) {
				h.see(d)
			}
			before = after
		}
		wantError(t, name, h.err(), c.want)
	}
}
