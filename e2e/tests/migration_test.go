//go:build e2e

package tests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestMigrationAndBackInterruptedAtEveryWrite(t *testing.T) {
	f := newFormerFleet(t, rough.Own(t))

	plan, done := f.migrate(0, "--dry-run")
	must(t, mentions(plan.Stdout, "create FleetEnrollment", "orphan it", "stop its agents", "nothing was changed"))
	if !done {
		t.Fatal("a dry run tried to write")
	}

	result := f.stepThrough("--cluster="+f.pull.spoke.Name, "--cluster="+f.agent.spoke.Name)
	must(t, mentions(result.Stderr, "keep running until a run without --cluster"))
	if strings.Contains(result.Stdout, "Done") {
		t.Errorf("two agents deliver, but it said:\n%s", result.Stdout)
	}
	f.pull.await(f.pull.withTowline)
	f.push.expect(f.push.asBefore)

	result = f.stepThrough("--remove-addon")
	f.awaitMoved()
	must(t, mentions(result.Stdout, "argocd/"+f.push.spoke.Name+"-pusher-cluster-secret", f.push.spoke.Name+"/pusher"))
	if _, config := f.lab.PushConfig(t, f.push.spoke); strings.Contains(plan.Stdout+result.Stdout+result.Stderr, config[len(config)-60:len(config)-20]) {
		t.Error("a credential was printed")
	}
	must(t, f.agent.read(f.lab.Hub, f.agent.enrollment()))

	f.stepThrough("--back")
	f.awaitBack()
}

// formerFleet has an ApplicationSet in each of RHACM's three models, each on a spoke of its own.
type formerFleet struct {
	t                 *testing.T
	lab               *labtest.Lab
	pull, agent, push *mover

	// server leads to the hub's API, and refuses writes once writesLeft has run out.
	server     string
	writesLeft atomic.Int32
}

// mover is an ApplicationSet with one Application.
type mover struct {
	appSet
	spoke *labtest.Cluster
	// untouched checks that the workload's objects are those that it began with.
	untouched check
	// written is the hub's Application and ApplicationSet as they began.
	written string
	// theirs checks that RHACM delivers.
	theirs check
}

func newFormerFleet(t *testing.T, l *labtest.Lab) *formerFleet {
	f := &formerFleet{t: t, lab: l}
	f.startProxy()
	crds := strings.Join([]string{
		rhacmCRD("apps", "v1beta1", "gitopsclusters", "GitOpsCluster"),
		rhacmCRD("policy", "v1", "policies", "Policy"),
		rhacmCRD("authentication", "v1beta1", "managedserviceaccounts", "ManagedServiceAccount"),
	}, "---")
	l.Hub.ApplyYAML(t, crds).Must(t)
	l.Push(t)
	f.pull, f.agent, f.push = newMover(t, l, l.Spokes[0]), newMover(t, l, l.Spokes[1]), newMover(t, l, l.Spokes[2])
	f.pull.startPull()
	f.agent.startAgentMode()
	f.push.startPush()
	for _, m := range f.all() {
		m.await(runs(m.spoke, "v1"), m.theirs)
	}
	f.pull.edit(`{template: {metadata: {labels: {towline.io/deliver: null}}}}`)
	for _, m := range f.all() {
		m.await(func(*app) (err error) {
			if m.written, err = m.definition(); strings.Contains(m.written, v1alpha1.LabelDeliver) {
				return errors.New("the Application still opts out")
			}
			return err
		})
		m.untouched = m.sameObjects()
	}
	return f
}

func (f *formerFleet) all() []*mover { return []*mover{f.pull, f.agent, f.push} }

func (f *formerFleet) startProxy() {
	target, err := url.Parse(f.lab.Hub.Config.Host)
	must(f.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(f.lab.Hub.Config)
	must(f.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && f.writesLeft.Add(-1) < 0 {
			http.Error(w, "interrupted", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	f.server = server.URL
}

// migrate runs the command until it ends or is about to exceed so many writes, and checks every workload.
func (f *formerFleet) migrate(writes int32, flags ...string) (result labtest.Result, done bool) {
	f.t.Helper()
	f.writesLeft.Store(writes)
	result = f.lab.Towline(f.t, append([]string{"migrate", "--yes", "--timeout=3m", "--server=" + f.server}, flags...)...)
	if done = f.writesLeft.Load() >= 0; done {
		result.Must(f.t)
	} else {
		must(f.t, mentions(result.Stderr, "Go on with: towline migrate"))
	}
	for _, m := range f.all() {
		m.expect(m.untouched)
	}
	return result, done
}

// stepThrough allows each run one write.
func (f *formerFleet) stepThrough(flags ...string) labtest.Result {
	f.t.Helper()
	for runs := 1; runs < 100; runs++ {
		if result, done := f.migrate(1, flags...); done {
			f.t.Logf("migrate %v took %d runs", flags, runs)
			return result
		}
	}
	f.t.Fatalf("migrate %v does not end", flags)
	return labtest.Result{}
}

func (f *formerFleet) awaitMoved() {
	f.t.Helper()
	for _, m := range f.all() {
		m.await(m.withTowline)
	}
	f.pull.expect(func(a *app) error { return a.lacks(a.lab.Hub, "ManifestWork", f.pull.work()) })
	for _, object := range append(f.agent.addonObjects(), f.agent.object(agentGitOpsCluster)) {
		must(f.t, f.agent.lacks(f.lab.Hub, object.GetKind(), object))
	}
	if on, err := agentEnabled(f.t.Context(), f.lab.Hub, f.agent.object(agentPolicy)); on || err != nil {
		f.t.Fatalf("the agent was not stopped: %v", err)
	}
}

func (f *formerFleet) awaitBack() {
	f.t.Helper()
	for _, m := range f.all() {
		m.await(m.asBefore)
	}
}

func newMover(t *testing.T, l *labtest.Lab, spoke *labtest.Cluster) *mover {
	m := &mover{appSet: newAppSet(t, l, spoke.Name), spoke: spoke}
	t.Cleanup(func() {
		for _, object := range []client.Object{m.appSet.object(), m.hubApp(), m.work()} {
			m.purge(l.Hub, object)
		}
		m.purge(spoke, m.hubApp())
	})
	return m
}

// purge deletes an object that no controller of RHACM's is left to finalize.
func (m *mover) purge(c *labtest.Cluster, object client.Object) {
	ctx := context.Background() // the test's own has ended
	must(m.t, client.IgnoreNotFound(c.Delete(ctx, object)))
	if object.GetObjectKind().GroupVersionKind().Kind == "Application" {
		must(m.t, client.IgnoreNotFound(c.Patch(ctx, object, noFinalizers)))
	}
}

// provide creates an object for the length of the test, once its kind is served.
func (m *mover) provide(c *labtest.Cluster, object *unstructured.Unstructured) {
	labtest.Eventually(m.t, func() error { return c.Create(m.t.Context(), object) })
	m.t.Cleanup(func() { m.purge(c, object) })
}

func (m *mover) object(text string) *unstructured.Unstructured { return m.app.object(text) }

func (m *mover) hubApp() *unstructured.Unstructured { return m.generated(m.spoke.Name) }

func (m *mover) enrollment() *unstructured.Unstructured {
	return m.object(`{apiVersion: towline.io/v1alpha1, kind: FleetEnrollment, metadata: {name: argocd.$APP, namespace: towline-system}}`)
}

// provideSecret takes the place of Towline's cluster Secret.
func (m *mover) provideSecret(name, labels, server, config string) {
	m.provide(m.lab.Hub, m.object(fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: %s, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster, %s}}
stringData: {name: %s, server: %q, config: %q}`, name, labels, m.spoke.Name, server, config)))
	m.await(func(a *app) error {
		return a.lacks(a.lab.Hub, "Secret", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: m.spoke.Name + "-towline-cluster"}})
	})
}

func (m *mover) startPull() {
	// These stay, since the work agent needs them to finalize the work.
	must(m.t, client.IgnoreAlreadyExists(m.spoke.Create(m.t.Context(), m.object(workRights))))
	m.provide(m.lab.Hub, m.object(ownProject))
	m.t.Cleanup(func() { m.purge(m.spoke, m.object(ownProject)) })
	// It opts out until RHACM has it, as if Towline were installed later.
	m.create(`{template: {metadata: {labels: {towline.io/deliver: "false"}}, spec: {project: $APP, destination: {server: "https://kubernetes.default.svc"}}}}`)
	m.playPropagation()
	m.theirs = m.onSpoke(func(app *unstructured.Unstructured) bool {
		return len(app.GetOwnerReferences()) == 1 && len(app.GetFinalizers()) == 1 && app.GetAnnotations()["towline.io/owner"] == ""
	})
}

const notPulled = `{template: {metadata: {labels: null, annotations: {apps.open-cluster-management.io/ocm-managed-cluster: null}}}}`

func (m *mover) startAgentMode() {
	m.provideSecret("cluster-"+m.spoke.Name, v1alpha1.LabelAgentName+": "+m.spoke.Name, "https://"+m.spoke.Name+"-control-plane", "{}")
	m.provide(m.lab.Hub, m.object(ownProject))
	m.provide(m.spoke, m.object(ownProject))
	m.provide(m.lab.Hub, m.object(agentPolicy))
	m.provide(m.lab.Hub, m.object(agentGitOpsCluster))
	m.t.Cleanup(func() {
		placement := m.object(`{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: argocd.$APP, namespace: towline-system}}`)
		for _, object := range append(m.addonObjects(), m.enrollment(), placement) {
			m.purge(m.lab.Hub, object)
		}
	})
	// The template's skip-reconcile stays: the lab's Argo CD is too old to heed one on the Secret.
	m.create(notPulled, `{template: {spec: {project: $APP, destination: {server: null, name: "{{name}}"}}}}`)
	m.playAgentMode()
	m.theirs = m.onSpoke(func(app *unstructured.Unstructured) bool {
		return app.GetAnnotations()["argocd.argoproj.io/source-uid"] != "" && app.GetAnnotations()["towline.io/owner"] == ""
	})
}

func (m *mover) startPush() {
	server, config := m.lab.PushConfig(m.t, m.spoke)
	m.provideSecret(m.spoke.Name+"-pusher-cluster-secret", "", server, config)
	m.provide(m.lab.Hub, m.object(`{apiVersion: authentication.open-cluster-management.io/v1beta1, kind: ManagedServiceAccount, metadata: {name: pusher, namespace: `+m.spoke.Name+`}}`))
	m.create(notPulled, `{template: {metadata: {annotations: {argocd.argoproj.io/skip-reconcile: null}}}}`)
	m.theirs = func(a *app) error {
		return errors.Join(a.lacks(m.spoke, "Application", m.hubApp()), reported(m.spoke.Name, "Synced", "Healthy")(a))
	}
}

func (m *mover) onSpoke(is func(*unstructured.Unstructured) bool) check {
	return func(a *app) error {
		object := m.hubApp()
		if err := a.read(m.spoke, object); err != nil || is(object) {
			return err
		}
		return fmt.Errorf("the Application on %s has %v", m.spoke.Name, object.Object["metadata"])
	}
}

func (m *mover) withTowline(a *app) error {
	return errors.Join(reported(m.spoke.Name, "Synced", "Healthy")(a), m.onSpoke(func(app *unstructured.Unstructured) bool {
		return app.GetAnnotations()["towline.io/owner"] != "" && len(app.GetOwnerReferences()) == 0
	})(a))
}

func (m *mover) asBefore(a *app) error {
	now, err := m.definition()
	if err == nil && now != m.written {
		err = fmt.Errorf("the hub has\n%s\nand had\n%s", now, m.written)
	}
	return errors.Join(err, m.theirs(a))
}

func (m *mover) definition() (text string, err error) {
	for _, object := range []*unstructured.Unstructured{m.hubApp(), m.appSet.object()} {
		err = errors.Join(err, m.read(m.lab.Hub, object))
		text += fmt.Sprintln(object.GetUID(), object.GetLabels(), object.GetAnnotations(), object.Object["spec"])
	}
	return text, err
}

// sameObjects compares the UIDs of the Deployment, its ReplicaSets and its Pods.
func (m *mover) sameObjects() check {
	uids := func() map[types.UID]bool {
		terminating := map[types.UID]bool{}
		for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &corev1.PodList{}} {
			must(m.t, m.spoke.List(m.t.Context(), list, client.InNamespace(m.name)))
			must(m.t, meta.EachListItem(list, func(item runtime.Object) error {
				object := item.(client.Object)
				terminating[object.GetUID()] = object.GetDeletionTimestamp() != nil
				return nil
			}))
		}
		return terminating
	}
	var before map[types.UID]bool
	m.await(func(*app) error {
		if before = uids(); len(before) != 3 {
			return fmt.Errorf("the workload has %d objects", len(before))
		}
		return nil
	})
	return func(*app) error {
		if now := uids(); !maps.Equal(now, before) {
			return fmt.Errorf("the workload on %s went from %v to %v", m.spoke.Name, before, now)
		}
		return nil
	}
}
