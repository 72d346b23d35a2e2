package why

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
)

func whole() facts {
	return facts{
		app: &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}},
		cluster: fleet.Cluster{Name: "edge", Fresh: true, Managed: &clusterv1.ManagedCluster{}, Fleet: &v1alpha1.FleetCluster{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}},
		}},
		bound: true, selected: true, planned: true, order: &ledger.Assignment{Revision: 3},
		position: rollout.Position{Outcome: v1alpha1.Outcome{State: v1alpha1.AppHealthy}},
	}
}

func reports(state v1alpha1.AppState, layer v1alpha1.Layer, message string) func(*facts) {
	return func(f *facts) { f.position.Outcome = v1alpha1.Outcome{State: state, Layer: layer, Message: message} }
}

func fails(layer v1alpha1.Layer) func(*facts) { return reports(v1alpha1.AppFailed, layer, "no") }

func held(reason string) func(*facts) {
	return func(f *facts) { f.position.Hold = condition.Cause{Reason: reason, Message: "held"} }
}

func TestWholeChain(t *testing.T) {
	var got []string
	for _, link := range walk(whole()).Links {
		got = append(got, link.Name+"="+string(link.State))
	}
	const want = "binding=OK placement=OK enrollment=OK link=OK wave=OK project=OK repository=OK render=OK apply=OK workload=OK check=OK"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v", got)
	}
}

func TestChainStopsAtTheFirstFault(t *testing.T) {
	for _, c := range []struct {
		name  string
		spoil func(*facts)
		// want has the links that are not OK, and the command.
		want string
	}{
		{"unbound, and worse", func(f *facts) { f.bound, f.selected, f.cluster.Fresh = false, false, false }, "binding=Broken"},
		{"no Placement", func(f *facts) { f.fault = condition.Cause{Reason: "PlacementNotFound", Message: "none"} }, "placement=Broken"},
		{"not selected", func(f *facts) { f.selected = false }, "placement=Broken plan"},
		{"deleted", func(f *facts) { f.app.DeletionTimestamp = &metav1.Time{} }, "placement=Broken status"},
		{"dropped only for being offline", func(f *facts) {
			f.selected, f.cluster.Fresh = false, false
			f.cluster.Managed.Spec.Taints = []clusterv1.Taint{{Key: clusterv1.ManagedClusterTaintUnreachable}}
		}, "link=Broken get"},
		{"never enrolled", func(f *facts) { f.cluster.Fleet = nil }, "enrollment=Broken"},
		{"autonomous", func(f *facts) { f.cluster.Fleet.Spec.Mode = v1alpha1.ModeAutonomous }, "enrollment=Broken"},
		{"suspended", func(f *facts) { f.cluster.Fleet.Spec.Suspended = true }, "enrollment=Broken"},
		{"revoked", func(f *facts) { f.cluster.Fleet.Spec.Revoked = true }, "link=Broken"},
		{"stale hides a failure", func(f *facts) { fails(v1alpha1.LayerApply)(f); f.cluster.Fresh = false }, "link=Broken get"},
		{"not planned", func(f *facts) { f.planned = false }, "wave=Waiting"},
		{"approval", held("AwaitingApproval"), "wave=Waiting promote"},
		{"paused", held("Paused"), "wave=Waiting resume"},
		{"soak", held("Soaking"), "wave=Waiting status"},
		{"rolled back", held("RolledBack"), "wave=Broken retry"},
		{"ahead", reports(v1alpha1.AppAhead, "", "ahead"), "wave=Broken resume"},
		{"project", fails(v1alpha1.LayerProject), "project=Broken"},
		{"repository", fails(v1alpha1.LayerRepository), "project=Unknown repository=Broken"},
		{"template", func(f *facts) { fails(v1alpha1.LayerTemplate)(f); f.position.Withheld = true }, "wave=Unknown project=Unknown repository=Unknown render=Broken"},
		{"render", fails(v1alpha1.LayerRender), "project=Unknown repository=Unknown render=Broken"},
		{"no AppProject yet", reports(v1alpha1.AppProgressing, v1alpha1.LayerProject, "waiting"), "project=Waiting"},
		{"no credentials yet", reports(v1alpha1.AppProgressing, v1alpha1.LayerRepository, "waiting"), "project=Unknown repository=Waiting"},
		{"a fix to a crashing app", reports(v1alpha1.AppProgressing, v1alpha1.LayerWorkload, "as before this order"), "workload=Waiting tree"},
		{"a sync wave", reports(v1alpha1.AppProgressing, v1alpha1.LayerWorkload, "syncing: waiting for healthy state"), "apply=Waiting tree"},
		{"timed out uncompared", reports(v1alpha1.AppFailed, v1alpha1.LayerRender, "timed out after 1m0s: waiting"), "project=Unknown repository=Unknown render=Broken"},
		{"timed out at no layer", reports(v1alpha1.AppFailed, v1alpha1.LayerApply, "timed out after 1m0s: terminating"), "project=Unknown repository=Unknown render=Unknown apply=Broken"},
		{"timed out adrift", reports(v1alpha1.AppFailed, v1alpha1.LayerApply, "timed out after 1m0s: OutOfSync after a sync: look"), "apply=Broken drift"},
		{"conflict", fails(v1alpha1.LayerConflict), "project=Unknown repository=Unknown render=Unknown apply=Broken"},
		{"a later agent's layer", fails("Quota"), "project=Unknown repository=Unknown render=Unknown apply=Broken"},
		{"apply", fails(v1alpha1.LayerApply), "apply=Broken diff"},
		{"drift", reports(v1alpha1.AppProgressing, "", "OutOfSync after a sync: look"), "apply=Waiting drift"},
		{"workload", fails(v1alpha1.LayerWorkload), "workload=Broken tree"},
		{"check", fails(v1alpha1.LayerCheck), "check=Broken logs"},
	} {
		f := whole()
		c.spoil(&f)
		why := walk(f)
		var got []string
		for _, link := range why.Links {
			if link.State != answer.LinkOK {
				got = append(append(got, link.Name+"="+string(link.State)), link.Run[:min(1, len(link.Run))]...)
			}
		}
		if stop := why.Stop(); strings.Join(got, " ") != c.want || stop != &why.Links[len(why.Links)-1] || stop.Next == "" || stop.Message == "" {
			t.Errorf("%s: got %v ending in %+v, want %s and a next step", c.name, got, stop, c.want)
		}
	}
}

func TestUnboundClusterLooksLikeNone(t *testing.T) {
	others, none := whole(), whole()
	others.bound, none.bound, none.cluster = false, false, fleet.Cluster{Name: "edge"}
	if a, b := fmt.Sprint(walk(others)), fmt.Sprint(walk(none)); a != b {
		t.Errorf("%s\ndiffers from\n%s", a, b)
	}
}

func TestLeftOut(t *testing.T) {
	for spec, want := range map[string]string{
		"predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {env: prod}}}}]": "env=prod",
		"numberOfClusters: 1": "numberOfClusters",
		"{}":                  "has not caught up",
	} {
		var placement clusterv1beta1.Placement
		if err := yaml.UnmarshalStrict([]byte(spec), &placement.Spec); err != nil {
			t.Fatal(err)
		}
		if got := leftOut(&placement, &clusterv1.ManagedCluster{}, time.Time{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}
