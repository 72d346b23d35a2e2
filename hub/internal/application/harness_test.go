package application

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	server apitest.Server
	must   = hubtest.Must
)

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

// world is a hub with a set of enrolled clusters. Tests make each pass themselves, on a fake clock.
type world struct {
	client.Client
	mgr       manager.Manager
	view      *fleet.View
	namespace string
	set       string
}

func newWorld(t *testing.T, clusters ...string) *world {
	w := &world{Client: hubtest.Client(t, server.Config)}
	w.namespace = hubtest.Namespace(t, w)
	w.set = w.namespace
	w.mgr = hubtest.Manager(t, server.Config, w.namespace)
	var err error
	w.view, err = fleet.NewView(t.Context(), w.mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	must(t, w.Create(t.Context(), &clusterv1beta2.ManagedClusterSet{ObjectMeta: metav1.ObjectMeta{Name: w.set}}))
	for _, name := range clusters {
		for _, object := range []client.Object{
			&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1beta2.ClusterSetLabel: w.set}}},
			&v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}},
		} {
			must(t, w.Create(t.Context(), object))
			t.Cleanup(func() { must(t, client.IgnoreNotFound(w.Delete(context.Background(), object))) })
		}
	}
	hubtest.Start(t, w.mgr)
	return w
}

// team is one app, "orders", in a namespace of its own that is bound to the world's clusters.
type team struct {
	*world
	t     *testing.T
	key   client.ObjectKey
	clock *clocktesting.FakePassiveClock
	hub   *reconciler
}

func (w *world) newTeam(t *testing.T) *team {
	m := &team{world: w, t: t, key: client.ObjectKey{Namespace: hubtest.Namespace(t, w), Name: "orders"}, clock: clocktesting.NewFakePassiveClock(time.Now())}
	must(t, w.Create(t.Context(), m.binding()))
	must(t, w.Create(t.Context(), &v1alpha1.FleetApplication{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.key.Namespace, Name: m.key.Name},
		Spec: v1alpha1.FleetApplicationSpec{
			PlacementRef: v1alpha1.PlacementRef{Name: "prod"},
			Template:     v1alpha1.ApplicationTemplate{Spec: runtime.RawExtension{Raw: []byte(`{"project":"shop","destination":{"namespace":"orders"}}`)}},
		},
	}))
	m.restart()
	return m
}

func (m *team) binding() *clusterv1beta2.ManagedClusterSetBinding {
	return &clusterv1beta2.ManagedClusterSetBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.key.Namespace, Name: m.set},
		Spec:       clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: m.set},
	}
}

// permissive allows every app everything.
type permissive struct{}

func (permissive) WaitForSync(context.Context) error { return nil }
func (permissive) Subscribe(func())                  {}

func (permissive) Permit(string, string, *towlinev1.Apply) v1alpha1.Outcome {
	return v1alpha1.Outcome{}
}

// restart keeps nothing but what is in the API server.
func (m *team) restart() {
	ledgers, err := ledger.NewStore(m.t.Context(), m.mgr, m.namespace)
	must(m.t, err)
	if stored := m.stored(); stored != nil {
		apitest.Eventually(m.t, func() error {
			var cached v1alpha1.FleetRollout
			if err := m.mgr.GetClient().Get(m.t.Context(), client.ObjectKeyFromObject(stored), &cached); err != nil || cached.ResourceVersion != stored.ResourceVersion {
				return fmt.Errorf("the cache is behind: %w", err)
			}
			return nil
		})
	}
	m.hub = &reconciler{
		Options: Options{Namespace: m.namespace, Fleet: m.view, Ledgers: ledgers, Tenancy: permissive{}},
		client:  m.Client, live: m.Client, clock: m.clock, events: &events.FakeRecorder{},
		membership: membership.NewReader(m.Client, m.Client, m.view),
	}
}

func (m *team) stored() *v1alpha1.FleetRollout {
	var rollout v1alpha1.FleetRollout
	err := m.Get(m.t.Context(), client.ObjectKey{Namespace: m.namespace, Name: m.key.Namespace + "." + m.key.Name}, &rollout)
	must(m.t, client.IgnoreNotFound(err))
	if err != nil {
		return nil
	}
	return &rollout
}

// pass lets time go by, and then reconciles until that meets no conflict.
func (m *team) pass(after time.Duration) {
	m.t.Helper()
	m.clock.SetTime(m.clock.Now().Add(after))
	apitest.Eventually(m.t, func() error {
		pace := m.hub.pace(m.key)
		result, err := m.hub.Reconcile(m.t.Context(), reconcile.Request{NamespacedName: m.key})
		must(m.t, err)
		if result.RequeueAfter == pace {
			return fmt.Errorf("conflict")
		}
		return nil
	})
}

func (m *team) app() *v1alpha1.FleetApplication {
	var app v1alpha1.FleetApplication
	must(m.t, m.Get(m.t.Context(), m.key, &app))
	return &app
}

// reason returns the reason of a condition that is True, or "".
func (m *team) reason(kind string) string {
	if c := meta.FindStatusCondition(m.app().Status.Conditions, kind); c != nil && c.Status == metav1.ConditionTrue {
		return c.Reason
	}
	return ""
}

func (m *team) annotate(key, value string) {
	app := m.app()
	metav1.SetMetaDataAnnotation(&app.ObjectMeta, key, value)
	must(m.t, m.Update(m.t.Context(), app))
}

func (m *team) members() (staying, leaving []string) {
	stored, err := m.hub.Ledgers.Get(m.key)
	must(m.t, err)
	for _, name := range slices.Sorted(maps.Keys(stored.Members)) {
		if stored.Members[name].Leaving() {
			leaving = append(leaving, name)
		} else {
			staying = append(staying, name)
		}
	}
	return staying, leaving
}

func (m *team) wantLeaving(want ...string) {
	m.t.Helper()
	if _, leaving := m.members(); !slices.Equal(leaving, want) {
		m.t.Fatalf("leaving: %v, want %v", leaving, want)
	}
}

// put creates or replaces an object, and then its status.
func (m *team) put(object client.Object) {
	ctx := m.t.Context()
	object.SetNamespace(m.key.Namespace)
	object.SetOwnerReferences(nil)
	object.SetManagedFields(nil)
	object.SetUID("")
	object.SetResourceVersion("")
	written := object.DeepCopyObject().(client.Object)
	if current := object.DeepCopyObject().(client.Object); m.Get(ctx, client.ObjectKeyFromObject(object), current) == nil {
		written.SetResourceVersion(current.GetResourceVersion())
		must(m.t, m.Update(ctx, written))
	} else {
		must(m.t, m.Create(ctx, written))
	}
	object.SetResourceVersion(written.GetResourceVersion())
	must(m.t, m.Status().Update(ctx, object))
}

// decide has the Placement select exactly these clusters.
func (m *team) decide(clusters ...string) {
	decision := &clusterv1beta1.PlacementDecision{
		ObjectMeta: metav1.ObjectMeta{Name: "prod-decision-1", Labels: map[string]string{clusterv1beta1.PlacementLabel: "prod"}},
		Status:     clusterv1beta1.PlacementDecisionStatus{Decisions: []clusterv1beta1.ClusterDecision{}},
	}
	for _, name := range clusters {
		decision.Status.Decisions = append(decision.Status.Decisions, clusterv1beta1.ClusterDecision{ClusterName: name})
	}
	m.put(decision)
	m.put(&clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "prod"}, Status: clusterv1beta1.PlacementStatus{NumberOfSelectedClusters: int32(len(clusters))}})
}

// editCluster changes a ManagedCluster and waits for the hub to see it.
func (m *team) editCluster(name string, edit func(*clusterv1.ManagedCluster)) {
	c := m.view.Cluster(name).Managed.DeepCopy()
	edit(c)
	must(m.t, m.Update(m.t.Context(), c))
	apitest.Eventually(m.t, func() error {
		if m.view.Cluster(name).Managed.ResourceVersion != c.ResourceVersion {
			return fmt.Errorf("the cache is behind")
		}
		return nil
	})
}
