package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/version"
)

// expect compares the series that are not zero, each as its name and its labels' values.
func expect(t *testing.T, collect func(sink), want map[string]float64) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(series chan<- prometheus.Metric) { collect(series) }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		for _, series := range family.Metric {
			key := strings.TrimPrefix(family.GetName(), "towline_")
			for _, label := range series.Label {
				key += " " + label.GetValue()
			}
			if value := series.Gauge.GetValue(); value != 0 {
				got[key] = value
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func decode[T any](t *testing.T, text string) (object T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestClusters(t *testing.T) {
	cluster := func(name string, fresh bool, text string) fleet.Cluster {
		c := decode[v1alpha1.FleetCluster](t, text)
		c.Labels = map[string]string{v1alpha1.LabelEnrollment: "all"}
		return fleet.Cluster{Name: name, Fleet: &c, Fresh: fresh}
	}
	const vouched = `status: {link: {claim: 1}, conditions: [{type: Connected, status: "True"}, {type: Fresh, status: "True"}], apps: [
  {name: "a/application:one", state: Failed}, {name: "a/application:two", state: Healthy, unclaimed: true}, {name: a/orders, state: Healthy}]}`
	clusters := []fleet.Cluster{
		cluster("fresh", true, vouched),
		cluster("replica-lost", false, vouched),
		cluster("silent", false, `status: {link: {claim: 1, lastContact: "1970-01-01T00:01:00Z"}, agent: {certificateExpiry: "1970-01-01T00:02:00Z"}}`),
		cluster("argocd-down", false, `status: {link: {claim: 1}, conditions: [{type: Connected, status: "True"}, {type: Fresh, status: "False"}]}`),
		cluster("new", false, `{}`),
		cluster("revoked", false, `{spec: {revoked: true}, status: {link: {claim: 1, lastContact: "1970-01-01T00:01:00Z"}}}`),
		cluster("forgotten", false, `{metadata: {annotations: {towline.io/forget: "1"}}, status: {link: {claim: 1, lastContact: "1970-01-01T00:01:00Z"}}}`),
		{Name: "unenrolled", Fleet: &v1alpha1.FleetCluster{}},
		{Name: "just-deleted"},
	}
	expect(t, func(s sink) { s.clusters(clusters) }, map[string]float64{
		"clusters Fresh": 1, "clusters Silent": 2, "clusters NotReconciling": 1, "clusters NeverConnected": 1, "clusters Revoked": 1,
		"cluster_last_contact_timestamp_seconds silent": 60, "cluster_certificate_expiry_timestamp_seconds silent": 120,
		"delivered_applications Failed": 1, "delivered_applications Stale": 1,
	})
}

func TestApps(t *testing.T) {
	apps := decode[[]v1alpha1.FleetApplication](t, `
- metadata: {namespace: a, name: done}
  status:
    conditions: [{type: Ready, status: "True"}, {type: Pinned, status: "False", reason: Unresolved}]
    summary: {healthy: 2, updated: 2}
    rollout: {phase: Completed, waves: [{name: all, clusters: 2, healthy: 2}]}
- metadata: {namespace: a, name: edited, generation: 2}
  status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}
- metadata: {namespace: a, name: failing}
  status: {conditions: [{type: Ready, status: "False"}, {type: Pinned, status: "False", reason: PinningOff}], summary: {failed: 1}}
- metadata: {namespace: a, name: unheard}
  status: {conditions: [{type: Ready, status: Unknown}, {type: Reconciling, status: "True"}], summary: {stale: 3}}
- metadata: {namespace: a, name: stuck}
  status:
    conditions: [{type: Stalled, status: "True"}, {type: Reconciling, status: "True"}]
    rollout: {phase: Stalled, waves: [{name: remaining, clusters: 3, stale: 2}, {name: remaining, clusters: 4}]}`)
	expect(t, func(s sink) { s.apps(apps) }, map[string]float64{
		"app_state a/done Ready": 1, "app_clusters a/done Healthy": 2, "app_updated_clusters a/done": 2, "rollout_phase a/done Completed": 1,
		"app_sources_unresolved a/done":   1,
		"app_state a/edited Reconciling":  1,
		"app_state a/failing Reconciling": 1, "app_clusters a/failing Failed": 1,
		"app_state a/unheard Unknown": 1, "app_clusters a/unheard Stale": 3,
		"app_state a/stuck Stalled": 1, "rollout_phase a/stuck Stalled": 1,
		"wave_clusters a/stuck Stale remaining": 2, "wave_clusters a/stuck Pending remaining": 5,
	})
}

func TestRemovals(t *testing.T) {
	apps := decode[[]v1alpha1.FleetApplication](t, `[{metadata: {namespace: a, name: b}, status: {heldRemoval: {count: 1}}}, {}]`)
	enrollments := decode[[]v1alpha1.FleetEnrollment](t, `[{metadata: {namespace: a, name: b}, status: {heldRemoval: {count: 2}}}, {}]`)
	set := &ledger.Ledger{
		App:  ledger.Key(v1alpha1.KindApplicationSet, types.NamespacedName{Namespace: "a", Name: "b"}),
		Held: &v1alpha1.HeldApplications{HeldRemoval: v1alpha1.HeldRemoval{Count: 3}},
	}
	expect(t, func(s sink) { s.removals(apps, enrollments, []*ledger.Ledger{set}) }, map[string]float64{
		"held_removals FleetApplication a/b": 1, "held_removals FleetEnrollment a/b": 2, "held_removals ApplicationSet a/b": 3,
	})
}

func TestOnlyTheLeaderSpeaksForTheFleet(t *testing.T) {
	follower := &collector{Options: Options{LongestWait: func() time.Duration { return time.Minute }}}
	expect(t, func(s sink) { follower.Collect(s) }, map[string]float64{"build_info " + version.String(): 1, "oldest_unacknowledged_order_seconds": 60})
}
