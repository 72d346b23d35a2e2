package command

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

func TestStatus(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", "")
	f.run(1, "status", "orders").logs("has not yet reported on generation 1")

	f.report(app, failing)
	f.run(1, "status", "orders").prints("Ready: False: one failed", "edge-1 Failed Render - no such path", "and 1 more").logs("orders is not ready: one failed")

	f.report(app, held)
	f.run(1, "status", "orders").prints("3 clusters (set abc123): edge-1, edge-2 and 1 more",
		"towline approve-removal orders -n "+f.ns+" --id abc123 --kubeconfig")

	f.report(app, ready)
	f.run(0, "status", "orders").prints("Ready: True: all is well", "3 selected, 3 updated; 3 healthy")
	f.run(0, "status", "orders", "--watch")

	app.Spec.PlacementRef.Name = "other"
	f.must(f.api.Update(t.Context(), app))
	f.run(1, "status", "orders").prints("(of generation 1)").logs("has not yet reported on generation 2")

	f.must(f.api.Delete(t.Context(), app))
	f.report(app, ready)
	f.run(1, "status", "orders", "--watch").logs("it is being deleted")
}

func TestWatchEndsWhenReady(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", "")
	run := f.start("status", "orders", "--watch", "-o", "json")
	run.awaitLog("Waiting: the hub has not yet reported")
	f.report(app, failing)
	run.awaitLog("Waiting: one failed")
	f.report(app, ready)
	var got v1alpha1.FleetApplication
	if run.exits(0).decode(&got); got.Kind != "FleetApplication" || got.Status.Summary.Healthy != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestWatchWaitsForADeadHub(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	f.killHub()
	run := f.start("status", "orders", "--watch")
	run.awaitLog("Waiting: no hub is running")
	f.renew(0)
	run.exits(0)
}

func TestWatchEndsWhenDeleted(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", failing)
	f.release(app)
	run := f.start("status", "orders", "--watch")
	run.awaitLog("Waiting")
	f.must(f.api.Delete(t.Context(), app))
	run.exits(1).logs("was deleted before it became ready")
}

// timesOut gives a command ever longer, since on a slow machine its first read can use up the time.
func (f *fixture) timesOut(want string, args ...string) (run *invocation) {
	f.Helper()
	timeout := 100 * time.Millisecond
	apitest.Eventually(f.T, func() error {
		timeout *= 2
		run = f.run(1, append(args, "--timeout", timeout.String())...)
		return run.log.holds(want)
	})
	return run
}

func TestStatusTimeout(t *testing.T) {
	f := newFixture(t)
	f.app("orders", failing)
	f.timesOut("orders is not ready after", "status", "orders").prints("edge-1 Failed")
}

// front puts a server between the CLI and the API server. Requests that answer does not take are passed on.
func (f *fixture) front(answer func(http.ResponseWriter) bool, edit func(*http.Response) error) *httptest.Server {
	target, err := url.Parse(server.Config.Host)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(server.Config)
	f.must(err)
	proxy.ModifyResponse = edit
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer == nil || !answer(w) {
			proxy.ServeHTTP(w, r)
		}
	}))
	f.Cleanup(front.Close)
	f.useKubeconfig([]byte(`{apiVersion: v1, kind: Config, current-context: hub,
contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: "` + front.URL + `"}}]}`))
	return front
}

func TestWatchOutlastsTheAPIServer(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", failing)
	var down atomic.Bool
	front := f.front(func(w http.ResponseWriter) bool {
		if !down.Load() {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}, nil)
	run := f.start("status", "orders", "--watch")
	run.awaitLog("Waiting")
	down.Store(true)
	front.CloseClientConnections()
	run.awaitLog("Reconnecting")
	f.report(app, ready)
	down.Store(false)
	run.exits(0)
}

func TestLeasesAreJudgedByTheServersClock(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	f.front(nil, func(response *http.Response) error {
		response.Header.Set("Date", time.Now().Add(2*time.Hour).UTC().Format(http.TimeFormat))
		return nil
	})
	f.run(1, "status", "orders").logs("no hub is running")
}

// becomeReader leaves the user no right but to read the apps of the namespace, which must have one named orders.
func (f *fixture) becomeReader() {
	name := metav1.ObjectMeta{Namespace: f.ns, Name: "reader"}
	f.create(&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"towline.io"}, Resources: []string{"fleetapplications"}, Verbs: []string{"get", "list", "watch"}},
	}})
	f.create(&rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "reader"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: f.ns}},
	})
	user, err := server.Env.AddUser(envtest.User{Name: f.ns}, nil)
	f.must(err)
	kubeconfig, err := user.KubeConfig()
	f.must(err)
	f.useKubeconfig(kubeconfig)
	apitest.Eventually(f, func() error {
		run := f.start("get", "apps")
		<-run.done
		return run.out.holds("orders")
	})
}

func TestTeamWithRightsInItsNamespaceOnly(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	f.becomeReader()
	const warning = "cannot tell whether a hub is running"
	f.run(0, "get", "apps").prints("orders True").logs(warning)
	f.run(0, "status", "orders", "-o", "json").logs(warning)
	f.run(1, "get", "clusters").logs("ask the hub's administrator")
	f.run(1, "delete", "orders").logs("forbidden")
}
