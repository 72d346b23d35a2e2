package command

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

// fixture is a namespace on the shared API server, for one test's apps and Leases. The test plays the hub.
type fixture struct {
	*testing.T
	api        client.Client
	ns         string
	kubeconfig string
	terminal   string // what is typed; if empty, there is no terminal
}

var namespaces atomic.Int32

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return soleFixture(t)
}

// soleFixture is for a test that has the whole server to itself.
func soleFixture(t *testing.T) *fixture {
	f := &fixture{T: t, ns: fmt.Sprintf("team%03d", namespaces.Add(1))}
	scheme := runtime.NewScheme()
	f.must(clientgoscheme.AddToScheme(scheme))
	f.must(v1alpha1.AddToScheme(scheme))
	f.must(clusterv1.Install(scheme))
	f.must(addonv1beta1.Install(scheme))
	var err error
	f.api, err = client.New(server.Config, client.Options{Scheme: scheme})
	f.must(err)
	f.useKubeconfig(server.Env.KubeConfig)
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.ns}})
	f.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "hub-1", Labels: map[string]string{"towline.io/replica": "true"}}})
	f.renew(0)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) useKubeconfig(content []byte) {
	f.kubeconfig = filepath.Join(f.TempDir(), "hub.kubeconfig")
	f.must(os.WriteFile(f.kubeconfig, content, 0o600))
}

func (f *fixture) create(o client.Object) { f.Helper(); f.must(f.api.Create(f.Context(), o)) }

func (f *fixture) patch(o client.Object, patch string) {
	f.Helper()
	f.must(f.api.Patch(f.Context(), o, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (f *fixture) refresh(o client.Object) {
	f.Helper()
	f.must(f.api.Get(f.Context(), client.ObjectKeyFromObject(o), o))
}

// renew dates the hub's Lease, which lasts an hour so that no slow machine outlives it.
func (f *fixture) renew(ago time.Duration) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "hub-1"}}
	f.refresh(lease)
	lease.Spec = coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-ago)))}
	f.must(f.api.Update(f.Context(), lease))
}

func (f *fixture) killHub() { f.renew(20*time.Hour + time.Minute) }

// Statuses of an app, in YAML.
const (
	ready = `{summary: {selected: 3, updated: 3, healthy: 3},
conditions: [{type: Ready, status: "True", reason: RolledOut, message: all is well}]}`
	failing = `{summary: {selected: 4, updated: 2, healthy: 1, failed: 1, stale: 2},
clusters: [{name: edge-1, state: Failed, layer: Render, message: no such path}, {name: edge-2, state: Stale}],
conditions: [{type: Ready, status: "False", reason: ClustersFailed, message: one failed}]}`
	held = `{summary: {selected: 3}, heldRemoval: {id: abc123, count: 3, clusters: [edge-1, edge-2]},
conditions: [{type: RemovalHeld, status: "True", reason: OverBudget, message: too many}]}`
)

func (f *fixture) app(name, status string) *v1alpha1.FleetApplication {
	app := &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{
		Namespace: f.ns, Name: name, Labels: map[string]string{"app": name}, Finalizers: []string{"towline.io/removal"},
	}}
	app.Spec.PlacementRef.Name = "prod"
	app.Spec.Template.Spec.Raw = []byte(`{"project":"shop"}`)
	f.create(app)
	if status != "" {
		f.report(app, status)
	}
	return app
}

// report writes the status of the app's current generation.
func (f *fixture) report(app *v1alpha1.FleetApplication, status string) {
	f.Helper()
	f.refresh(app)
	app.Status = v1alpha1.FleetApplicationStatus{ObservedGeneration: app.Generation}
	f.must(yaml.UnmarshalStrict([]byte(status), &app.Status))
	stamp(app.Status.Conditions, app.Generation)
	f.must(f.api.Status().Update(f.Context(), app))
}

func (f *fixture) release(app *v1alpha1.FleetApplication) {
	f.refresh(app)
	app.Finalizers = nil
	f.must(f.api.Update(f.Context(), app))
}

// Statuses of a cluster, in YAML.
const (
	connected = `{link: {replica: hub-1, claim: 4}, agent: {version: v1.2.3},
apps: [{name: shop/a, state: Healthy}, {name: shop/b, state: Failed, layer: Apply, message: denied, unclaimed: true}, {name: shop/c, state: Removed}],
conditions: [{type: Connected, status: "True", reason: Up}, {type: Fresh, status: "True", reason: Up}]}`
	silent = `{link: {replica: hub-1, claim: 7, lastContact: "2020-01-01T00:00:00Z"}, apps: [{name: shop/a, state: Healthy}],
conditions: [{type: Connected, status: "False", reason: Lost}, {type: Fresh, status: "False", reason: Lost, message: the link is down}]}`
)

// cluster makes a FleetCluster, and a ManagedCluster that has the label test=NAMESPACE.
func (f *fixture) cluster(suffix, status string) *v1alpha1.FleetCluster {
	cluster := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: f.ns + "-" + suffix}}
	f.create(cluster)
	f.create(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster.Name, Labels: map[string]string{"test": f.ns}}})
	f.must(yaml.UnmarshalStrict([]byte(status), &cluster.Status))
	stamp(cluster.Status.Conditions, 0)
	f.must(f.api.Status().Update(f.Context(), cluster))
	return cluster
}

func stamp(conditions []metav1.Condition, generation int64) {
	for i := range conditions {
		conditions[i].ObservedGeneration, conditions[i].LastTransitionTime = generation, metav1.Now()
	}
}

func (f *fixture) wantAnnotation(o client.Object, key, want string) {
	f.Helper()
	if f.refresh(o); o.GetAnnotations()[key] != want {
		f.Errorf("%s is %q, want %q", key, o.GetAnnotations()[key], want)
	}
}

// invocation is a command line that runs in this process.
type invocation struct {
	*testing.T
	out, log transcript
	code     int
	done     chan struct{}
}

func (f *fixture) start(args ...string) *invocation { return f.startAs("towline", args...) }

func (f *fixture) startAs(program string, args ...string) *invocation {
	run := &invocation{T: f.T, done: make(chan struct{})}
	s := newSession(genericiooptions.IOStreams{In: strings.NewReader(f.terminal), Out: &run.out, ErrOut: &run.log})
	s.interactive = f.terminal != ""
	args = slices.Concat([]string{program, "--kubeconfig=" + f.kubeconfig, "--hub-namespace=" + f.ns, "--namespace=" + f.ns}, args)
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Minute)
	go func() {
		defer close(run.done)
		defer cancel()
		run.code = s.run(ctx, args)
	}()
	return run
}

// run waits for a command, and checks its exit code.
func (f *fixture) run(code int, args ...string) *invocation {
	f.Helper()
	return f.start(args...).exits(code)
}

func (r *invocation) exits(code int) *invocation {
	r.Helper()
	if <-r.done; r.code != code {
		r.Fatalf("exit code %d, want %d\n%s%s", r.code, code, &r.out, &r.log)
	}
	return r
}

func (r *invocation) prints(want ...string) *invocation { r.Helper(); return r.finds(&r.out, want) }
func (r *invocation) logs(want ...string) *invocation   { r.Helper(); return r.finds(&r.log, want) }

func (r *invocation) finds(in *transcript, want []string) *invocation {
	r.Helper()
	for _, text := range want {
		if err := in.holds(text); err != nil {
			r.Error(err)
		}
	}
	return r
}

func (r *invocation) omits(text string) *invocation {
	r.Helper()
	if r.out.holds(text) == nil {
		r.Errorf("%q is in:\n%s", text, &r.out)
	}
	return r
}

func (r *invocation) awaitLog(text string) {
	r.Helper()
	apitest.Eventually(r.T, func() error { return r.log.holds(text) })
}

func (r *invocation) decode(into any) {
	r.Helper()
	if err := yaml.UnmarshalStrict([]byte(r.out.String()), into); err != nil {
		r.Fatalf("%v in:\n%s", err, &r.out)
	}
}

// transcript can be read while a command writes to it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// holds takes any run of white space for one space.
func (t *transcript) holds(text string) error {
	if all := t.String(); !strings.Contains(strings.Join(strings.Fields(all), " "), text) {
		return fmt.Errorf("%q is not in:\n%s", text, all)
	}
	return nil
}
