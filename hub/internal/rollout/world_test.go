package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// world is one app and its clusters, in memory.
type world struct {
	t        testing.TB
	now      time.Time
	app      *v1alpha1.FleetApplication
	ledger   *ledger.Ledger
	clusters map[string]*fleet.Cluster
	// absent clusters are not in the Placement. Those that are also unbound are in none of the namespace's sets.
	absent, unbound map[string]bool
	// head is what the branch resolves to.
	head   Resolution
	permit func(string, *towlinev1.Apply) v1alpha1.Outcome
	events []string
}

func newWorld(t testing.TB, clusters ...string) *world {
	w := &world{
		t: t, now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), clusters: map[string]*fleet.Cluster{}, absent: map[string]bool{}, head: Resolution{Pin: "c1"},
		app: &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "first"}},
	}
	w.permit = func(string, *towlinev1.Apply) v1alpha1.Outcome { return v1alpha1.Outcome{} }
	w.edit("v1")
	for _, name := range clusters {
		w.join(name)
	}
	return w
}

func (w *world) join(name string) *fleet.Cluster {
	w.clusters[name] = &fleet.Cluster{
		Name:    name,
		Managed: &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}},
		Fleet:   &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}},
		Fresh:   true,
	}
	return w.clusters[name]
}

// edit sets the template's path.
func (w *world) edit(path string) {
	w.app.Generation++
	w.app.Spec.Template.Spec = runtime.RawExtension{Raw: fmt.Appendf(nil, `{"source":{"repoURL":"https://git.example.com/r","path":%q}}`, path)}
}

func (w *world) label(cluster, key, value string) { w.clusters[cluster].Managed.Labels[key] = value }

func (w *world) annotate(key, value string) {
	metav1.SetMetaDataAnnotation(&w.app.ObjectMeta, key, value)
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.clusters)) }

func (w *world) input(leave ...string) Input {
	in := Input{App: w.app, Ledger: w.ledger, Removal: membership.Removal{Leave: leave}, Permit: w.permit, Resolve: func(render.Source) Resolution { return w.head }}
	for _, name := range w.names() {
		if !w.absent[name] {
			in.Selected = append(in.Selected, *w.clusters[name])
		} else if w.ledger != nil && w.ledger.Members[name] != nil {
			in.Others = append(in.Others, Other{Cluster: *w.clusters[name], Bound: !w.unbound[name]})
		}
	}
	return in
}

// pass plans once, letting the named clusters go.
func (w *world) pass(leave ...string) Plan {
	in := w.input(leave...)
	plan := Next(in, w.now)
	w.ledger, w.app.Status = plan.Ledger, Status(in, plan, condition.Cause{})
	for _, e := range plan.Events {
		w.events = append(w.events, e.Reason)
	}
	return plan
}

// answer has agents report on their standing orders.
func (w *world) answer(state v1alpha1.AppState, clusters ...string) {
	for _, name := range clusters {
		w.clusters[name].Fleet.Status.Apps = []v1alpha1.AppStatus{{
			Name: "shop/orders", Epoch: w.ledger.EpochOf(w.ledger.Members[name]), Sequence: w.ledger.Members[name].Sequence, Outcome: v1alpha1.Outcome{State: state},
		}}
	}
}

// given returns the path in a cluster's order and any commit but the first, "remove" for a removal, or "-" for no order.
func (w *world) given(cluster string) string {
	if w.ledger.Members[cluster] == nil {
		return "-"
	}
	order, err := w.ledger.Order(cluster)
	if err != nil {
		w.t.Fatal(err)
	}
	if order.GetRemove() != nil {
		return "remove"
	}
	return describeOrder(order)
}

func describeOrder(order *towlinev1.Order) string {
	field := func(name string) string {
		_, value, _ := strings.Cut(string(order.GetApply().GetSpec()), `"`+name+`":"`)
		value, _, _ = strings.Cut(value, `"`)
		return value
	}
	return strings.TrimSuffix(field("path")+"@"+field("targetRevision"), "@c1")
}

// wantGiven takes what each cluster is given, in order of name.
func (w *world) wantGiven(want string) {
	w.t.Helper()
	var got []string
	for _, name := range w.names() {
		got = append(got, w.given(name))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("clusters %v are given %v, want %s", w.names(), got, want)
	}
}

// wantReady takes the condition as "status/reason".
func (w *world) wantReady(want string) {
	w.t.Helper()
	c := meta.FindStatusCondition(w.app.Status.Conditions, v1alpha1.ConditionReady)
	if got := string(c.Status) + "/" + c.Reason; got != want {
		w.t.Fatalf("Ready is %s (%s), want %s", got, c.Message, want)
	}
}

// running returns a world in which every cluster is healthy at v1.
func running(t testing.TB, clusters ...string) *world {
	w := newWorld(t, clusters...)
	w.pass()
	w.answer(v1alpha1.AppHealthy, clusters...)
	w.pass()
	w.wantReady("True/RolledOut")
	return w
}
