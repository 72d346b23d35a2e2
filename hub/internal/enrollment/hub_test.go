package enrollment

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

// hub runs enrollment, and does by hand what OCM's controllers would. The tests share a server, so the names that
// they give to clusters and enrollments get the hub's namespace as a prefix.
type hub struct {
	testing.TB
	client    client.Client
	namespace string
	stop      func()
	writes    atomic.Int64
	// patience is read at start. No agent answers here, so it is short unless a test plays one.
	patience time.Duration

	replicasDead    atomic.Bool
	replicasChanged func()
}

func newHub(t testing.TB, clusters ...string) *hub {
	h := &hub{TB: t, patience: time.Millisecond}
	kinds := runtime.NewScheme()
	h.must(errors.Join(scheme.AddToScheme(kinds), clusterv1.Install(kinds), clusterv1beta1.Install(kinds),
		clusterv1beta2.Install(kinds), addonv1beta1.Install(kinds), v1alpha1.AddToScheme(kinds)))
	var err error
	h.client, err = client.New(server.Config, client.Options{Scheme: kinds})
	h.must(err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "hub-"}}
	h.create(namespace)
	h.namespace = namespace.Name
	h.create(&clusterv1beta2.ManagedClusterSet{ObjectMeta: metav1.ObjectMeta{Name: h.namespace}})
	h.create(&clusterv1beta2.ManagedClusterSetBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: h.namespace},
		Spec:       clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: h.namespace},
	})
	for _, cluster := range clusters {
		h.create(&corev1.Namespace{ObjectMeta: h.global(cluster)})
		h.create(h.managed(cluster))
	}
	h.start()
	return h
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (h *hub) start() {
	counted := rest.CopyConfig(server.Config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && r.Method != http.MethodGet && response.StatusCode != http.StatusConflict {
				h.writes.Add(1)
			}
			return response, err
		})
	})
	mgr, err := ctrl.NewManager(counted, ctrl.Options{
		Scheme: h.client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	h.must(err)
	ctx, cancel := context.WithCancel(h.Context())
	view, err := fleet.NewView(ctx, mgr.GetCache(), func(string) bool { return !h.replicasDead.Load() })
	h.must(errors.Join(err, Setup(mgr, Options{
		Namespace: h.namespace, Fleet: view, ReplicasChanged: func(f func()) { h.replicasChanged = f }, releasePatience: h.patience,
	})))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	h.stop = sync.OnceFunc(func() { cancel(); h.must(<-stopped) })
	h.Cleanup(h.stop)
}

func (h *hub) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hub) create(o client.Object) { h.Helper(); h.must(h.client.Create(h.Context(), o)) }
func (h *hub) delete(o client.Object) { h.Helper(); h.must(h.client.Delete(h.Context(), o)) }

func (h *hub) get(o client.Object) error {
	return h.client.Get(h.Context(), client.ObjectKeyFromObject(o), o)
}

func (h *hub) patch(o client.Object, format string, args ...any) {
	h.Helper()
	h.must(h.client.Patch(h.Context(), o, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (h *hub) annotate(o client.Object, key, value string) {
	h.Helper()
	h.patch(o, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

func (h *hub) global(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: h.namespace + "-" + name}
}

func (h *hub) local(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: h.namespace, Name: h.global(name).Name}
}

func (h *hub) managed(cluster string) *clusterv1.ManagedCluster {
	c := &clusterv1.ManagedCluster{ObjectMeta: h.global(cluster)}
	c.Labels = map[string]string{clusterv1beta2.ClusterSetLabel: h.namespace}
	return c
}

func (h *hub) fleetCluster(cluster string) *v1alpha1.FleetCluster {
	return &v1alpha1.FleetCluster{ObjectMeta: h.global(cluster)}
}

func (h *hub) addon(cluster string) *addonv1beta1.ManagedClusterAddOn {
	return &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: h.global(cluster).Name, Name: addon.Name}}
}

func (h *hub) enrollment(name string) *v1alpha1.FleetEnrollment {
	return &v1alpha1.FleetEnrollment{ObjectMeta: h.local(name)}
}

// enrol makes an enrollment with the shortest grace, and a Placement of the same name.
func (h *hub) enrol(name string, budget int, clusters ...string) {
	h.create(&clusterv1beta1.Placement{ObjectMeta: h.local(name)})
	decision := &clusterv1beta1.PlacementDecision{ObjectMeta: h.local(name)}
	decision.Labels = map[string]string{clusterv1beta1.PlacementLabel: decision.Name}
	h.create(decision)
	h.decide(name, clusters...)
	e := h.enrollment(name)
	e.Spec.PlacementRef.Name = e.Name
	e.Spec.Removal = v1alpha1.RemovalLimits{Grace: &metav1.Duration{Duration: time.Second}, Budget: new(intstr.FromInt(budget))}
	h.create(e)
}

func (h *hub) decide(name string, clusters ...string) {
	placement, decision := &clusterv1beta1.Placement{ObjectMeta: h.local(name)}, &clusterv1beta1.PlacementDecision{ObjectMeta: h.local(name)}
	h.must(errors.Join(h.get(placement), h.get(decision)))
	decision.Status.Decisions = []clusterv1beta1.ClusterDecision{}
	for _, cluster := range clusters {
		decision.Status.Decisions = append(decision.Status.Decisions, clusterv1beta1.ClusterDecision{ClusterName: h.global(cluster).Name})
	}
	placement.Status.NumberOfSelectedClusters = int32(len(clusters))
	h.must(errors.Join(h.client.Status().Update(h.Context(), decision), h.client.Status().Update(h.Context(), placement)))
}

// awaitOwner waits until the clusters belong to an enrollment and have the addon or, for no owner, do neither.
func (h *hub) awaitOwner(owner string, clusters ...string) {
	h.Helper()
	if owner != "" {
		owner = h.global(owner).Name
	}
	for _, cluster := range clusters {
		apitest.Eventually(h, func() error {
			fc, addonErr := h.fleetCluster(cluster), h.get(h.addon(cluster))
			if err := errors.Join(h.get(fc), client.IgnoreNotFound(addonErr)); err != nil {
				return err
			}
			if got := fc.Labels[v1alpha1.LabelEnrollment]; got != owner || (addonErr == nil) != (owner != "") {
				return fmt.Errorf("%s belongs to %q, want %q; its addon: %w", cluster, got, owner, addonErr)
			}
			return nil
		})
	}
}

// brief is a status in short. Reason is the Ready condition's.
type brief struct {
	Enrolled, Fresh, Overlapping, Held int32
	Reason                             string
}

func (h *hub) awaitStatus(name string, want brief) (e *v1alpha1.FleetEnrollment) {
	h.Helper()
	apitest.Eventually(h, func() error {
		e = h.enrollment(name)
		h.must(h.get(e))
		got := brief{Enrolled: e.Status.Enrolled, Fresh: e.Status.Fresh, Overlapping: e.Status.Overlapping}
		if e.Status.HeldRemoval != nil {
			got.Held = e.Status.HeldRemoval.Count
		}
		for _, c := range e.Status.Conditions {
			if c.Type == v1alpha1.ConditionReady {
				got.Reason = c.Reason
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("%s\n%v", diff, e.Status.Conditions)
		}
		return nil
	})
	return e
}

func (h *hub) awaitGone(o client.Object) {
	h.Helper()
	apitest.Eventually(h, func() error {
		if err := h.get(o); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("still there: %+v", o)
	})
}

func (h *hub) addonUID(cluster string) types.UID {
	h.Helper()
	a := h.addon(cluster)
	h.must(h.get(a))
	return a.UID
}
