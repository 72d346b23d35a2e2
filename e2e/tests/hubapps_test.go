//go:build e2e

package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestComingBackChangesNothing(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	s := newAppSet(t, l, spoke.Name)
	s.create(`{template: {metadata: {name: $APP, annotations: {towline.io/removal-grace: 1h}}}}`)
	s.await(runs(spoke, "v1"))
	intact := s.intact(spoke)

	s.leave(spoke.Name)
	s.await(noApplication(l.Hub))
	s.hold(intact)
	s.join(spoke.Name)
	s.await(s.madeAgain(""))

	first := s.application()
	must(t, s.read(l.Hub, first))
	must(t, l.Hub.Delete(t.Context(), first))
	s.await(s.madeAgain(string(first.GetUID())))
	s.hold(intact)

	s.edit(`{template: {metadata: {annotations: {towline.io/removal-grace: 1s, towline.io/removal-budget: "0"}}, spec: {source: {path: $APP/v2}}}}`)
	s.await(runs(spoke, "v2"))
	s.leave(spoke.Name)
	var held v1alpha1.FleetRollout
	s.await(removalHeld(s.name, &held))
	s.hold(runs(spoke, "v2"))
	l.Towline(t, "approve-removal", argoCDNamespace+"/applicationset:"+s.name, "--id", held.Spec.HeldRemoval.ID).Must(t)
	s.await(noApplication(spoke), noWorkload(spoke), noLedger)
}

func TestPreservedResourcesOutliveTheirApplication(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	s := newAppSet(t, l, spoke.Name)
	s.create(`{syncPolicy: {preserveResourcesOnDeletion: true}, template: {metadata: {name: $APP}}}`)
	s.await(runs(spoke, "v1"))
	same := s.sameWorkload(spoke)
	s.leave(spoke.Name)
	s.await(noApplication(spoke), noLedger)
	s.expect(same)
}

func TestAHubApplicationMoves(t *testing.T) {
	l := calm.Join(t)
	from, to := l.Spokes[0], l.Spokes[1]
	a := newApp(t, l)
	a.createOnHub(from.Name)
	a.await(runs(from, "v1"))
	intact := a.intact(from)
	if out := l.Towline(t, "get", "clusters").Must(t); !strings.Contains(out, from.Name) {
		t.Errorf("get clusters: %s", out)
	}
	l.Towline(t, "get", "apps", "--all-namespaces").Must(t)

	a.patch(l.Hub, a.application(), "spec: {destination: {name: nowhere}}")
	a.await(hubSays(v1alpha1.ApplicationConditionDeliveryError, `"nowhere" is not enrolled`))
	a.hold(intact)
	a.patch(l.Hub, a.application(), "spec: {destination: {name: "+to.Name+"}}")
	a.await(runs(to, "v1"), noApplication(from), noWorkload(from), hubSays(v1alpha1.ApplicationConditionDeliveryError, ""))

	must(t, l.Hub.Delete(t.Context(), a.application()))
	a.await(noApplication(l.Hub), noApplication(to), noWorkload(to), noLedger)
}

func TestRequestsOnAHubApplicationRunOnce(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := newApp(t, l)
	a.commit(map[string]string{"v2/hook.yaml": a.hook(spoke, "PreSync", "never-ready")})
	a.createOnHub(spoke.Name, "spec: {syncPolicy: null}")
	a.await(hasPath(spoke, "v1"))
	syncs := a.countCommandedSyncs(spoke)
	ask := func(request string, outcome ...check) {
		t.Helper()
		a.patch(l.Hub, a.application(), request)
		a.await(append(outcome, nothingAsked)...)
	}

	ask("metadata: {annotations: {argocd.argoproj.io/refresh: hard}}", noWorkload(spoke))
	ask("operation: {sync: {manifests: ['{}']}}", hubSays(v1alpha1.ApplicationConditionCommandError, "manifests"), syncs(0))
	ask("operation: {sync: {dryRun: true}}", hubSays(v1alpha1.ApplicationConditionCommandError, ""), syncs(1), noWorkload(spoke))
	ask("operation: {sync: {}}", syncs(2), runs(spoke, "v1"))

	a.patch(l.Hub, a.application(), "{spec: {source: {path: $APP/v2}}, operation: {sync: {}}}")
	a.await(syncs(3), phase(l.Hub, "Running"))
	l.ArgoCD(t, "app", "terminate-op", a.name).Must(t)
	a.await(phase(spoke, "Failed"), nothingAsked)
	a.hold(syncs(3), runs(spoke, "v1"))
}

func TestAnAutomatedSyncIsTerminatedFromTheHub(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l)
	a.commit(map[string]string{"v1/hook.yaml": a.hook(spoke, "PreSync", "never-ready")})
	a.createOnHub(spoke.Name, "spec: {syncPolicy: {retry: {limit: 0}}}")
	a.await(phase(l.Hub, "Running"), onApplication(nil, func(object *unstructured.Unstructured) error {
		if object.Object["operation"] == nil {
			return errors.New("the Application has no operation")
		}
		return nil
	}))
	l.ArgoCD(t, "app", "terminate-op", a.name).Must(t)
	a.await(phase(spoke, "Failed"), phase(l.Hub, "Failed"), nothingAsked)
	a.expect(noWorkload(spoke), hubSays(v1alpha1.ApplicationConditionCommandError, ""))
}

func TestAnApplicationIsNeverDeliveredTwice(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := newApp(t, l)
	work := a.object(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, spec: {}, metadata: {name: $APP, namespace: ` + spoke.Name + `,
  annotations: {apps.open-cluster-management.io/hub-application-namespace: argocd, apps.open-cluster-management.io/hub-application-name: $APP}}}`)
	must(t, l.Hub.Create(t.Context(), work))
	t.Cleanup(func() { must(t, l.Hub.Delete(context.Background(), work)) })
	// Not to be delivered until the hub shows that its cache has the work.
	a.createOnHub(spoke.Name, "metadata: {annotations: {argocd.argoproj.io/skip-reconcile: null}}")
	leftToRHACM := hubSays(v1alpha1.ApplicationConditionLeftAlone, "ManifestWork "+spoke.Name)
	a.await(leftToRHACM)
	a.patch(l.Hub, a.application(), "metadata: {annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}")
	a.hold(leftToRHACM, noApplication(spoke), noLedger)

	a.patch(l.Hub, work, "metadata: {annotations: {towline.io/handed-over: 'true'}}")
	a.await(runs(spoke, "v1"), hubSays(v1alpha1.ApplicationConditionLeftAlone, ""))
	same := a.sameWorkload(spoke)

	a.patch(l.Hub, a.application(), "metadata: {annotations: {argocd.argoproj.io/skip-reconcile: null}}")
	a.await(hubSays(v1alpha1.ApplicationConditionLeftAlone, "the hub's own Argo CD"), noApplication(spoke), noLedger)
	a.expect(same)

	// For a cluster of its own, or it would hold up every other test.
	secret := a.object(`{apiVersion: v1, kind: Secret, stringData: {name: $APP, server: "https://$APP"}, metadata: {name: $APP, namespace: argocd,
  labels: {argocd.argoproj.io/secret-type: cluster, argocd-agent.argoproj-labs.io/agent-name: $APP}}}`)
	must(t, l.Hub.Create(t.Context(), secret))
	t.Cleanup(func() { must(t, l.Hub.Delete(context.Background(), secret)) })
	a.patch(l.Hub, a.application(), `{metadata: {finalizers: null, annotations: {`+v1alpha1.AnnotationPullCluster+`: `+spoke.Name+`}}, spec: {destination: {name: $APP}}}`)
	a.await(hubSays(v1alpha1.ApplicationConditionLeftAlone, "agent mode"))
}

func TestATeamsApplicationNeedsABindingAndAProjectAndHasItsNamespacesBudget(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	a := newApp(t, l)
	refused := func(namespace, why string) check {
		return func(*app) error {
			return mentions(l.Hub.Kubectl(t, "get", "applications.argoproj.io", a.name, "-n", namespace, "-o=jsonpath={.status.conditions}").Must(t), why)
		}
	}
	a.createOnHub(spoke.Name, "metadata: {namespace: default}")
	a.createOnHub(spoke.Name, "{metadata: {namespace: demo}, spec: {project: default}}")
	a.await(refused("default", "ManagedClusterSetBinding"), refused(teamNamespace, "sourceNamespaces"), noLedger)

	own := a.application()
	own.SetNamespace(teamNamespace)
	a.patch(l.Hub, own, `{metadata: {annotations: {towline.io/removal-budget: "0"}}, spec: {project: demo}}`)
	a.await(runs(spoke, "v1"))

	// Here, since a hold in Argo CD's namespace would stop the removals of other tests.
	must(t, l.Hub.Delete(t.Context(), own))
	var held v1alpha1.FleetRollout
	a.await(removalHeld(teamNamespace, &held))
	a.hold(runs(spoke, "v1"))
	l.Towline(t, "approve-removal", teamNamespace+"/namespace:"+teamNamespace, "--id", held.Spec.HeldRemoval.ID).Must(t)
	a.await(noApplication(spoke), noWorkload(spoke), noLedger)
}

// createOnHub makes an Application for a cluster by Towline's own route, with any YAML merged into it.
func (a *app) createOnHub(cluster string, edits ...string) {
	a.t.Helper()
	object := a.object(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: $APP
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
  labels: {towline.io/deliver: "true"}
  annotations: {argocd.argoproj.io/skip-reconcile: "true", towline.io/removal-grace: 1s, towline.io/removal-budget: 100%}
spec:
  project: demo
  source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v1}
  destination: {name: `+cluster+`, namespace: $APP}
  syncPolicy: {automated: {}}
`, edits...)
	must(a.t, a.lab.Hub.Create(a.t.Context(), object))
	a.t.Cleanup(func() { must(a.t, client.IgnoreNotFound(a.lab.Hub.Delete(context.Background(), object))) })
}

// onApplication makes a check of the app's Application.
func onApplication(c *labtest.Cluster, f func(*unstructured.Unstructured) error) check {
	return func(a *app) error {
		object := a.application()
		if err := a.read(cmp.Or(c, a.lab.Hub), object); err != nil {
			return err
		}
		return f(object)
	}
}

// madeAgain checks that the hub has the Application, under another UID than this.
func (a *app) madeAgain(uid string) check {
	return onApplication(a.lab.Hub, func(object *unstructured.Unstructured) error {
		if string(object.GetUID()) == uid {
			return fmt.Errorf("the Application is still %s", uid)
		}
		return nil
	})
}

// hubSays checks a condition of the Application on the hub for a text or, if that is empty, for its absence.
func hubSays(kind, text string) check {
	return onApplication(nil, func(object *unstructured.Unstructured) error {
		conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
		message := ""
		for _, c := range conditions {
			if c := c.(map[string]any); c["type"] == kind {
				message = c["message"].(string)
			}
		}
		if !strings.Contains(message, text) || text == "" && message != "" {
			return fmt.Errorf("want %s with %q, and have %v", kind, text, conditions)
		}
		return nil
	})
}

var nothingAsked = onApplication(nil, func(object *unstructured.Unstructured) error {
	if refresh := object.GetAnnotations()["argocd.argoproj.io/refresh"]; refresh != "" || object.Object["operation"] != nil {
		return fmt.Errorf("the Application still asks for refresh %q and operation %v", refresh, object.Object["operation"])
	}
	return nil
})

func phase(c *labtest.Cluster, want string) check {
	return onApplication(c, func(object *unstructured.Unstructured) error {
		if got, _, _ := unstructured.NestedString(object.Object, "status", "operationState", "phase"); got != want {
			return fmt.Errorf("the sync on %s is %q, want %s", c.Name, got, want)
		}
		return nil
	})
}

func (a *app) ledgersOf(name string) ([]v1alpha1.FleetRollout, error) {
	var all v1alpha1.FleetRolloutList
	err := a.lab.Hub.List(a.t.Context(), &all, client.InNamespace(hubNamespace))
	return slices.DeleteFunc(all.Items, func(l v1alpha1.FleetRollout) bool { return l.Spec.Application.Name != name }), err
}

func noLedger(a *app) error {
	left, err := a.ledgersOf(a.name)
	if len(left) > 0 {
		return fmt.Errorf("FleetRollout %s is there", left[0].Name)
	}
	return err
}

func removalHeld(keeper string, found *v1alpha1.FleetRollout) check {
	return func(a *app) error {
		all, err := a.ledgersOf(keeper)
		for _, l := range all {
			if *found = l; l.Spec.HeldRemoval != nil {
				return nil
			}
		}
		return cmp.Or(err, errors.New("no removal is held"))
	}
}
