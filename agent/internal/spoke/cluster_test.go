package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/check"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/internal/apitest"
	pb "towline.io/towline/proto/towline/v1"
)

var (
	server     apitest.Server
	namespaces atomic.Int32
)

func TestMain(m *testing.M) { apitest.Main(m, &server, "argocd") }

const (
	orders = "shop/orders"

	progressing = pb.State_STATE_PROGRESSING
	healthy     = pb.State_STATE_HEALTHY
	failed      = pb.State_STATE_FAILED
	removing    = pb.State_STATE_REMOVING
	removed     = pb.State_STATE_REMOVED
)

// cluster is an agent with a namespace of its own. The test plays the hub, Argo CD's controller and local users.
type cluster struct {
	*testing.T
	*Spoke
	namespace string
	user      *kube.Clients
	stop      func()
	// answer, if set, runs the checks.
	answer atomic.Pointer[func(context.Context, string, *pb.Check) check.Result]
	// fault, if set, carries the agent's requests.
	fault atomic.Pointer[func(*http.Request, http.RoundTripper) (*http.Response, error)]
}

func newCluster(t *testing.T) *cluster {
	c := withoutNamespace(t)
	c.createNamespace()
	c.restart()
	return c
}

func withoutNamespace(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{T: t, namespace: fmt.Sprint("spoke-", namespaces.Add(1)), stop: func() {}}
	var err error
	c.user, err = kube.New(server.Config, c.namespace, c.namespace)
	c.must(err)
	t.Cleanup(func() { c.stop() })
	return c
}

func (c *cluster) createNamespace() {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(c.namespace)
	_, err := dynamic.NewForConfigOrDie(server.Config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).
		Create(c.Context(), namespace, metav1.CreateOptions{})
	c.must(err)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// beforeDelete calls hook ahead of each of the agent's deletions, and fails the deletion if it returns an error.
func (c *cluster) beforeDelete(hook func() error) {
	c.fault.Store(new(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodDelete {
			if err := hook(); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(r)
	}))
}

// restart runs a new agent, which knows only what is on the cluster.
func (c *cluster) restart() {
	c.stop()
	config := rest.CopyConfig(server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if fault := c.fault.Load(); fault != nil {
				return (*fault)(r, next)
			}
			return next.RoundTrip(r)
		})
	})
	clients, err := kube.New(config, c.namespace, c.namespace)
	c.must(err)
	spoke := New(clients, c, link.NewOutbox(), slog.New(slog.NewTextHandler(c.Output(), nil)))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { spoke.Run(ctx) })
	c.Spoke, c.stop = spoke, func() { cancel(); running.Wait() }
	<-spoke.Ready()
}

func (c *cluster) Run(ctx context.Context, namespace string, which *pb.Check) check.Result {
	return (*c.answer.Load())(ctx, namespace, which)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// spec takes further fields, each with a leading comma. It syncs automatically unless they say otherwise.
func spec(path string, fields ...string) string {
	more := strings.Join(fields, "")
	if !strings.Contains(more, "syncPolicy") {
		more += `,"syncPolicy":{"automated":{}}`
	}
	return fmt.Sprintf(`{"project":"shop","destination":{"name":"in-cluster","namespace":"shop"},"source":{"repoURL":"r","path":%q}%s}`, path, more)
}

// order has the agent run an Application named "orders".
func (c *cluster) order(app string, sequence int64, spec string, edits ...func(*pb.Apply)) {
	apply := &pb.Apply{Name: "orders", Spec: []byte(spec), Digest: fmt.Sprint("digest-", sequence)}
	for _, edit := range edits {
		edit(apply)
	}
	c.Accept([]*pb.Order{{App: app, Version: &pb.Version{Epoch: "e", Sequence: sequence}, Action: &pb.Order_Apply{Apply: apply}}})
}

func (c *cluster) orderRemoval(app string, sequence int64, cascade bool) {
	c.Accept([]*pb.Order{{App: app, Version: &pb.Version{Epoch: "e", Sequence: sequence}, Action: &pb.Order_Remove{Remove: &pb.Remove{Cascade: cascade}}}})
}

// deploy takes a first order all the way to healthy.
func (c *cluster) deploy(edits ...func(*pb.Apply)) {
	c.Helper()
	c.order(orders, 1, spec("v1"), edits...)
	c.reports(orders, 1, progressing)
	c.refresh()
	c.reports(orders, 1, healthy)
}

func (c *cluster) report(app string) *pb.Report {
	for _, report := range c.outbox.Snapshot().GetReports() {
		if report.GetApp() == app {
			return report
		}
	}
	return nil
}

func (c *cluster) reports(app string, sequence int64, state pb.State) (report *pb.Report) {
	c.Helper()
	c.until(func() (any, bool) {
		report = c.report(app)
		return report, report.GetVersion().GetSequence() == sequence && report.GetState() == state
	})
	return report
}

func (c *cluster) reconciling(want bool) (state *pb.ArgoCD) {
	c.Helper()
	c.until(func() (any, bool) {
		state = c.outbox.Snapshot().GetArgocd()
		return state, state.GetReconciling() == want
	})
	return state
}

func (c *cluster) until(check func() (seen any, done bool)) {
	c.Helper()
	apitest.Eventually(c.T, func() error {
		if seen, done := check(); !done {
			text, _ := json.Marshal(seen)
			return fmt.Errorf("still %s", text)
		}
		return nil
	})
}

// live returns nil if there is no Application.
func (c *cluster) live() *argo.Application {
	c.Helper()
	live, err := c.user.Applications.Get(c.Context(), "orders", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.must(err)
	return live
}

func (c *cluster) becomes(want func(*argo.Application) bool) {
	c.Helper()
	c.until(func() (any, bool) {
		live := c.live()
		return live, live != nil && want(live)
	})
}

func (c *cluster) runs(spec string) {
	c.Helper()
	c.becomes(func(live *argo.Application) bool {
		return live.DeletionTimestamp == nil && argo.SameSpec(live.Spec, []byte(spec))
	})
}

func (c *cluster) edit(mergePatch string) {
	c.Helper()
	_, err := c.user.Applications.Patch(c.Context(), "orders", types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	c.must(err)
}

func (c *cluster) deleteLocally() {
	c.Helper()
	c.must(c.user.Applications.Delete(c.Context(), "orders", metav1.DeleteOptions{}))
}

// refresh answers as Argo CD does for a healthy Application: in one patch, with no precondition.
func (c *cluster) refresh() {
	c.Helper()
	c.refreshAs("Synced", "Healthy")
}

func (c *cluster) refreshAs(sync, health string) {
	c.Helper()
	var spec map[string]json.RawMessage
	c.must(json.Unmarshal(c.live().Spec, &spec))
	c.edit(fmt.Sprintf(`{"metadata":{"annotations":{%q:null}},"status":{"health":{"status":%q},
		"sync":{"status":%q,"comparedTo":{"source":%s,"destination":%s}}}}`, argo.AnnotationRefresh, health, sync, spec["source"], spec["destination"]))
}
