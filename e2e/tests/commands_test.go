//go:build e2e

package tests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// byHand is the spec of an app that Argo CD does not sync by itself, so that drift stays until a command undoes it.
const byHand = "{template: {spec: {syncPolicy: null}}}"

func TestCommandsReachTheChosenClusters(t *testing.T) {
	s := newStaged(t)
	s.commit(map[string]string{"v1/extra.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}"})
	s.create(byHand)
	s.await(healthy(2))
	canary, rest := s.canary.Cluster, s.rest.Cluster
	s.drift(canary)
	s.drift(rest)

	s.command("sync", "--selector="+s.name+"-ring=canary").succeededOn(t, canary.Name)
	s.await(s.canary.runs("v1"), s.rest.runs("local"))
	s.command("refresh", "--hard").succeededOn(t, rest.Name, canary.Name)
	s.expect(s.rest.runs("local"))
	refusal(t, s.towline("sync", "--cluster=nowhere"), "is not on nowhere")

	s.usePath("v2")
	s.await(s.canary.runs("v2"), s.rest.runs("v2"))
	s.command("sync", "--cluster="+canary.Name).succeededOn(t, canary.Name)
	s.command("sync", "--cluster="+rest.Name, "--prune").succeededOn(t, rest.Name)
	canary.Kubectl(t, "get", "configmap", "extra", "-n", s.name).Must(t)
	labtest.Eventually(t, func() error { // a prune ends with the garbage collector
		return mentions(rest.Kubectl(t, "get", "configmap", "extra", "-n", s.name).Stderr, "NotFound")
	})
}

func TestOfflineSyncRunsExactlyOnce(t *testing.T) {
	l := rough.Own(t)
	spoke := l.Spokes[0]
	a := newApp(t, l, spoke.Name)
	a.commit(map[string]string{"v3/web.yaml": deployment("v3")})
	a.create(byHand)
	a.await(healthy(1))
	syncs := a.countCommandedSyncs(spoke)
	restartBoth := func() {
		l.Do(t, "restart", "hub")
		l.Do(t, "restart", "agent/"+spoke.Name)
	}

	heal := l.Break(t, "cut", spoke.Name)
	a.towline("sync", "--wait=false").Must(t)
	for _, path := range []string{"v2", "v3"} {
		a.await(commandIs(spoke.Name, v1alpha1.CommandPending))
		a.usePath(path)
	}
	a.await(commandIs(spoke.Name, v1alpha1.CommandPending))
	restartBoth()
	a.expect(syncs(0), runs(spoke, "v1"))

	heal()
	a.await(commandIs(spoke.Name, v1alpha1.CommandSucceeded), healthy(1), runs(spoke, "v3"), syncs(1))

	a.drift(spoke)
	reconnected := a.newStream(spoke)
	restartBoth()
	a.await(reconnected, commandIs(spoke.Name, v1alpha1.CommandSucceeded))
	a.hold(syncs(1), runs(spoke, "local"))
}

func TestDeletingOnHubAndSpokeAtOnceLeavesNothing(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	apps := make([]*app, 10)
	for i := range apps {
		apps[i] = newApp(t, l, spoke.Name)
		apps[i].create()
	}
	for _, a := range apps {
		a.await(healthy(1))
		if noTrace(spoke)(a) == nil {
			t.Fatal("the traces of an app that runs were not found")
		}
	}

	// The order takes a while to arrive, so the spoke's deletion is put before, around and after that.
	var deletions sync.WaitGroup
	errs := make([]error, 2*len(apps))
	for i, a := range apps {
		deletions.Go(func() { errs[2*i] = l.Hub.Delete(t.Context(), &v1alpha1.FleetApplication{ObjectMeta: a.meta()}) })
		deletions.Go(func() {
			time.Sleep(time.Duration(i*i) * 10 * time.Millisecond)
			errs[2*i+1] = client.IgnoreNotFound(spoke.Delete(t.Context(), a.application()))
		})
	}
	deletions.Wait()
	must(t, errors.Join(errs...))

	gone := []check{deleted, noApplication(spoke), noWorkload(spoke), noTrace(spoke)}
	for _, a := range apps {
		a.await(gone...)
	}
	time.Sleep(settle)
	for _, a := range apps {
		a.expect(gone...)
	}
}

func TestSyncWindowHoldsACommand(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.confine(teamNamespace, "{}")
	a.create(byHand, "{template: {spec: {project: $APP}}}")
	a.await(healthy(1))
	syncs := a.countCommandedSyncs(spoke)

	a.editProject(`{syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["*"]}]}`)
	labtest.Eventually(t, func() error {
		return mentions(spoke.Kubectl(t, "get", "appproject", a.name, "-n", argoCDNamespace, "-o", "jsonpath={.spec.syncWindows}").Stdout, "deny")
	})
	a.drift(spoke)
	refusal(t, a.towline("sync", "--expires=1s"), "did not succeed")
	a.await(commandIs(spoke.Name, v1alpha1.CommandExpired))

	a.towline("sync", "--wait=false").Must(t)
	held := commandIs(spoke.Name, v1alpha1.CommandPending, "window")
	a.await(held)
	a.hold(held, syncs(0), runs(spoke, "local"))

	a.editProject("{syncWindows: null}")
	a.await(commandIs(spoke.Name, v1alpha1.CommandSucceeded), runs(spoke, "v1"), syncs(1))
}

func TestTerminateEndsAStuckSync(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l, spoke.Name)
	a.commit(map[string]string{"v1/hook.yaml": a.hook(spoke, "PostSync", "never-ready")})
	a.create(byHand)
	a.await(waitsForHook(spoke))
	intact := a.intact(spoke)

	a.command("terminate", a.asTeam()).succeededOn(t, spoke.Name)
	ended := phase(spoke, "Failed")
	a.await(ended)
	a.hold(ended, intact)
}

func TestLocalCommandNeedsTheOwnersConsent(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := newApp(t, l)
	a.configure(spoke, "{mode: Autonomous}")
	a.createLocal(spoke, "null")
	a.await(inMode(spoke.Name, v1alpha1.ModeAutonomous, true))
	labtest.Eventually(t, func() error {
		return mentions(l.Towline(t, "get", "local-apps", a.name, "--cluster="+spoke.Name).Must(t), "OutOfSync")
	})
	syncs := a.countCommandedSyncs(spoke)
	local := []string{"--local", "--cluster=" + spoke.Name}
	refusal(t, a.towline("sync", local...), "does not allow commands")

	// The refusal is the agent's, and does not depend on the CLI.
	command, err := json.Marshal(v1alpha1.Command{Issued: metav1.NowMicro(), Verb: v1alpha1.VerbSync, Application: a.name})
	must(t, err)
	a.alter(spoke, fmt.Sprintf("metadata: {annotations: {towline.io/command: %q}}", command), "metadata: {annotations: {towline.io/command: null}}")
	a.await(onCluster(spoke.Name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		if s.Command.State != v1alpha1.CommandRefused || s.Command.Sequence == 0 {
			return fmt.Errorf("the answer is %+v", s.Command)
		}
		return nil
	}))

	a.configure(spoke, `{mode: Autonomous, allowCommands: "true"}`)
	labtest.Eventually(t, func() error { return mentions(l.Towline(t, "get", "clusters", spoke.Name).Must(t), "allows commands") })
	a.hold(syncs(0), noWorkload(spoke))
	a.command("sync", local...).succeededOn(t, spoke.Name)
	a.await(runs(spoke, "v1"), syncs(1))
	a.command("refresh", local...).succeededOn(t, spoke.Name)
	refusal(t, l.Towline(t, append([]string{"sync", "absent"}, local...)...), "did not succeed")
}

// outcomes is what a command prints as JSON.
type outcomes v1alpha1.CommandStatus

// command runs a verb of the CLI that must succeed.
func (a *app) command(verb string, flags ...string) (o outcomes) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.towline(verb, append(flags, "--output=json", "--timeout=2m")...).Must(a.t)), &o))
	return o
}

func (o outcomes) succeededOn(t *testing.T, clusters ...string) {
	t.Helper()
	if !slices.EqualFunc(o.Clusters, clusters, func(c v1alpha1.ClusterCommand, name string) bool {
		return c.Name == name && c.State == v1alpha1.CommandSucceeded
	}) {
		t.Fatalf("got %+v, want success on just %v", o, clusters)
	}
}

// commandIs checks how the command in the app's annotation stands on a cluster.
func commandIs(cluster string, state v1alpha1.CommandState, fragments ...string) check {
	return func(a *app) error {
		return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
			var asked v1alpha1.Command
			if err := json.Unmarshal([]byte(a.hub.Annotations[v1alpha1.AnnotationCommand]), &asked); err != nil {
				return err
			}
			if s.Command != nil && s.Command.Sequence == asked.Issued.UnixMilli() {
				for _, c := range s.Command.Clusters {
					if c.Name == cluster && c.State == state {
						return mentions(c.Message, fragments...)
					}
				}
			}
			return fmt.Errorf("the command is %+v, want %s on %s", s.Command, state, cluster)
		})(a)
	}
}

// countCommandedSyncs returns a check of how often a spoke's Argo CD has been handed a command's sync since now.
func (a *app) countCommandedSyncs(spoke *labtest.Cluster) func(want int32) check {
	a.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(a.application().GroupVersionKind())
	var count atomic.Int32
	var running bool
	a.watch(spoke, list, argoCDNamespace, func(object runtime.Object) {
		if object, ok := object.(*unstructured.Unstructured); ok {
			info, _, _ := unstructured.NestedSlice(object.Object, "operation", "info")
			was := running
			if running = mentions(fmt.Sprint(info), "Towline command") == nil; running && !was {
				count.Add(1)
			}
		}
	})
	return func(want int32) check {
		return func(*app) error {
			if got := count.Load(); got != want {
				return fmt.Errorf("%s ran %d commanded syncs, want %d", spoke.Name, got, want)
			}
			return nil
		}
	}
}

// asTeam returns the flag for a user who has only the rights that commands need, in the app's namespace.
func (a *app) asTeam() string {
	a.t.Helper()
	kubectl := func(args ...string) labtest.Result {
		return a.lab.Hub.Kubectl(a.t, append(args, "-n", teamNamespace)...)
	}
	kubectl("create", "role", a.name, "--verb=get,list,watch,patch", "--resource=fleetapplications").Must(a.t)
	kubectl("create", "rolebinding", a.name, "--role="+a.name, "--user="+a.name).Must(a.t)
	as := "--as=" + a.name
	labtest.Eventually(a.t, func() error {
		return mentions(kubectl("auth", "can-i", "patch", "fleetapplications", as).Stdout, "yes")
	})
	return as
}

// drift gives a spoke's Deployment the version "local".
func (a *app) drift(spoke *labtest.Cluster) {
	a.t.Helper()
	a.patch(spoke, a.workload(), `spec: {template: {spec: {containers: [{name: web, image: "web:local"}]}}}`)
	a.await(runs(spoke, "local"))
}

// noTrace checks that the app is in no ledger and no cluster's status, and that the agent keeps at most the
// tombstone that refuses a late order.
func noTrace(spoke *labtest.Cluster) check {
	return func(a *app) error {
		var records corev1.ConfigMapList
		if err := spoke.List(a.t.Context(), &records, client.InNamespace(agentNamespace)); err != nil {
			return err
		}
		for _, record := range records.Items {
			if text := fmt.Sprint(record.Data); strings.Contains(text, a.id()) && (strings.Contains(text, `"desired"`) || strings.Contains(text, `"remains"`)) {
				return fmt.Errorf("the agent of %s keeps %s", spoke.Name, text)
			}
		}
		ledger := &v1alpha1.FleetRollout{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: teamNamespace + "." + a.name}}
		return errors.Join(a.lacks(a.lab.Hub, "FleetRollout", ledger), onCluster(spoke.Name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
			if i := slices.IndexFunc(s.Apps, func(r v1alpha1.AppStatus) bool { return r.Name == a.id() }); i >= 0 {
				return fmt.Errorf("it reports %+v", s.Apps[i])
			}
			return nil
		})(a))
	}
}

// createLocal makes the app's Application on a spoke, as the spoke's owner would.
func (a *app) createLocal(spoke *labtest.Cluster, syncPolicy string) {
	a.t.Helper()
	must(a.t, spoke.Create(a.t.Context(), a.object(`
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: $APP, namespace: argocd}
spec: {sourceRepos: ["$REPO"], destinations: [{server: "*", namespace: $APP}]}
`)))
	must(a.t, spoke.Create(a.t.Context(), a.object(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: $APP, namespace: argocd}
spec:
  project: $APP
  source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v1}
  destination: {server: "https://kubernetes.default.svc", namespace: $APP}
  syncPolicy: `+syncPolicy)))
	a.t.Cleanup(func() { must(a.t, client.IgnoreNotFound(spoke.Delete(context.Background(), a.application()))) })
}
