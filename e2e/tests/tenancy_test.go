//go:build e2e

package tests

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// tenant is a second team. Its namespace, user, cluster set, project and app all have the name of the test's app.
// The user has the chart's strongest role for a team, and the project allows any namespace.
type tenant struct{ *app }

// newTenant binds the team to the clusters that the app has joined.
func newTenant(a *app) tenant {
	a.t.Helper()
	a.lab.Hub.ApplyYAML(a.t, a.expand(`
apiVersion: v1
kind: Namespace
metadata: {name: $APP}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: $APP}
spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {$APP: in}}}}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: $APP, namespace: $APP}
spec: {clusterSet: $APP}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: team, namespace: $APP}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: towline-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: $APP}]
`)).Must(a.t)
	a.confine("$APP", `{destinations: [{server: "*", namespace: "*"}]}`)
	m := tenant{a}
	m.awaitRight("create fleetapplications")
	return m
}

// awaitRight is for a new binding, which the authorizer reads from a cache.
func (m tenant) awaitRight(right string) {
	m.t.Helper()
	labtest.Eventually(m.t, func() error { return mentions(m.kubectl("auth can-i "+right).Stdout, "yes") })
}

// kubectl runs a command as the team's user, in its namespace unless the command names another.
func (m tenant) kubectl(command string, more ...string) labtest.Result {
	m.t.Helper()
	return m.lab.Hub.Kubectl(m.t, append(strings.Fields(m.expand("--as=$APP -n $APP "+command)), more...)...)
}

func (m tenant) apply(documents string) labtest.Result {
	m.t.Helper()
	return m.lab.Hub.ApplyYAML(m.t, m.expand(documents), "--as="+m.name, "--namespace="+m.name)
}

// submit makes the team's app, with a Placement of every cluster that has the annotations.
func (m tenant) submit(annotations string) (withdraw func()) {
	m.t.Helper()
	m.apply(`
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: all, annotations: ` + annotations + `}
spec: {}
---
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: $APP}
spec:
  placementRef: {name: all}
  template:
    spec:
      project: $APP
      source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v2}
      destination: {namespace: $APP}
      syncPolicy: {automated: {prune: true, selfHeal: true}, retry: {limit: 0}}
`).Must(m.t)
	withdraw = sync.OnceFunc(func() {
		m.lab.Towline(m.t, "delete", m.name, "--namespace="+m.name, "--yes", "--approve-removal").Must(m.t)
	})
	m.t.Cleanup(withdraw)
	return withdraw
}

// change merges YAML into the spec of the team's app.
func (m tenant) change(spec string) {
	m.t.Helper()
	m.kubectl("patch fleetapplication $APP --type=merge -p", string(m.json("spec: "+spec))).Must(m.t)
}

// sees waits until the checks pass for the team's app.
func (m tenant) sees(checks ...check) {
	m.t.Helper()
	labtest.Eventually(m.t, func() error {
		theirs := *m.app
		theirs.hub = &v1alpha1.FleetApplication{}
		err := m.lab.Hub.Get(m.t.Context(), client.ObjectKey{Namespace: m.name, Name: m.name}, theirs.hub)
		for i := 0; err == nil && i < len(checks); i++ {
			err = checks[i](&theirs)
		}
		return err
	})
}

func TestTenantStaysInItsSets(t *testing.T) {
	l := calm.Join(t)
	own, other := l.Spokes[0], l.Spokes[1]
	m := newTenant(newApp(t, l, own.Name))
	const decision = `
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata: {name: forged, labels: {cluster.open-cluster-management.io/placement: all}}
`
	refusal(t, m.apply(decision), "forbidden")
	refusal(t, m.apply(`
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: global}
spec: {clusterSet: global}
`), "forbidden")
	refusal(t, m.kubectl("label managedcluster "+other.Name+" $APP=in"), "forbidden")

	// Other roles on a hub may let a team write decisions.
	for _, command := range []string{
		"create role decide -n $APP --verb=get,create,patch --resource=placementdecisions,placementdecisions/status",
		"create rolebinding decide -n $APP --role=decide --user=$APP",
	} {
		l.Hub.Kubectl(t, strings.Fields(m.expand(command))...).Must(t)
	}
	m.awaitRight("create placementdecisions")
	m.submit(`{cluster.open-cluster-management.io/experimental-scheduling-disable: "true"}`)
	m.apply(decision).Must(t)
	m.kubectl("patch placementdecision forged --subresource=status --type=merge -p", string(m.json(fmt.Sprintf(
		"status: {decisions: [{clusterName: %s, reason: mine}, {clusterName: %s, reason: theirs}]}", own.Name, other.Name)))).Must(t)
	m.sees(healthy(1), runs(own, "v2"))
	m.hold(noApplication(other))
}

func TestTenantKeepsToItsProjects(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	m := newTenant(newApp(t, l, spoke.Name))
	m.submit("{}")
	m.sees(healthy(1))
	intact := m.intact(spoke)
	m.label("{$APP-project: demo}", spoke.Name)

	// A commit needs no look-up, so pinning does not stand in the way.
	commit := l.Git(t, "rev-parse", m.name)
	for _, try := range []struct{ project, overrides, refused string }{
		{"demo", "null", "demo"},
		{"null", "null", "default"},
		{`'{{ index .cluster.labels "$APP-project" }}'`, "null", "demo"},
		{"$APP", "[{selector: {}, patch: {spec: {project: demo}}}]", "demo"},
	} {
		m.change(fmt.Sprintf("{template: {spec: {project: %s, source: {targetRevision: %q, path: $APP/v1}}}, overrides: %s}", try.project, commit, try.overrides))
		m.sees(failed(spoke.Name, v1alpha1.LayerProject, fmt.Sprintf("no AppProject %q", try.refused)))
		m.expect(intact, hasPath(spoke, "v2"))
	}
	refusal(t, m.kubectl("patch appproject demo -n argocd --type=merge -p", `{"spec": {"sourceNamespaces": ["*"]}}`), "forbidden")

	m.change("{overrides: null}")
	m.sees(healthy(1), runs(spoke, "v1"))
}

func TestReservedNamespaces(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[0]
	m := newTenant(newApp(t, l, spoke.Name))
	m.deploy("unnamed", settingsIn(""))
	m.deploy(argoCDNamespace, settingsIn(argoCDNamespace))
	m.deploy(agentNamespace, settingsIn(agentNamespace))
	m.submit("{}")
	try := func(path, destination string) {
		t.Helper()
		m.change(fmt.Sprintf("{template: {spec: {source: {path: $APP/%s}, destination: {namespace: %s}}}}", path, destination))
	}

	for _, reserved := range []string{argoCDNamespace, agentNamespace} {
		try("unnamed", reserved)
		m.sees(failed(spoke.Name, v1alpha1.LayerProject, reserved+" is reserved"))
		try(reserved, "$APP")
		m.sees(failed(spoke.Name, v1alpha1.LayerProject, reserved+" is not permitted"))
	}
	try("unnamed", "null")
	m.sees(failed(spoke.Name, v1alpha1.LayerSpec, "Namespace for", "is missing"))
	m.hold(noSettings(spoke, argoCDNamespace), noSettings(spoke, agentNamespace))

	m.editProject(`{destinations: [{server: "*", namespace: "*"}, {server: "*", namespace: argocd}]}`)
	try("unnamed", argoCDNamespace)
	m.sees(healthy(1))
	must(t, m.read(spoke, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: m.name}}))
}

func TestTenantCannotTakeAName(t *testing.T) {
	l := calm.Join(t)
	spoke := l.Spokes[1]
	a := ship(t, l, spoke.Name)
	intact, m := a.intact(spoke), newTenant(a)
	taken := failed(spoke.Name, v1alpha1.LayerConflict, "another team")

	withdraw := m.submit("{}")
	m.sees(taken)

	// Not even by adoption, from within the same project.
	a.editProject("{sourceNamespaces: [$APP, demo]}")
	a.edit("{template: {spec: {project: $APP}}}")
	a.await(healthy(1))
	m.change("{adopt: true}")
	m.sees(taken)
	told := m.kubectl("get fleetapplication $APP -o yaml").Must(t) + l.Hub.Kubectl(t, "get", "events", "-n", m.name, "-o=yaml").Must(t)
	if strings.Contains(told, a.id()) {
		t.Errorf("the team is told of %s:\n%s", a.id(), told)
	}

	for _, mark := range []string{"towline.io/owner", "towline.io/break-glass"} {
		m.change("{overrides: [{selector: {}, patch: {metadata: {annotations: {" + mark + ": demo/$APP}}}}]}")
		m.sees(failed(spoke.Name, v1alpha1.LayerTemplate, mark, "Towline's own"))
	}
	m.change("{overrides: [{selector: {}, patch: {metadata: {finalizers: [example.com/stay]}}}]}")
	m.sees(condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "InvalidTemplate", "metadata.finalizers"))

	withdraw()
	a.hold(healthy(1), intact, hasPath(spoke, "v1"))
}

func TestTenantReadsOnlyItsOwn(t *testing.T) {
	l := calm.Join(t)
	m := newTenant(newApp(t, l))
	m.kubectl("get fleetapplications,placements,placementdecisions").Must(t)
	for _, command := range []string{
		"get fleetapplications -n demo",
		"get fleetapplications --all-namespaces",
		"get events -n demo",
		"get fleetclusters",
		"get fleetrollouts -n " + hubNamespace,
		"get fleetenrollments -n " + hubNamespace,
		"get applications.argoproj.io -n " + l.Spokes[0].Name,
		"get appprojects -n argocd",
		"get secrets -n argocd",
	} {
		refusal(t, m.kubectl(command), "forbidden")
	}
	if answer := m.kubectl("auth can-i patch fleetapplications --subresource=status").Stdout; answer != "no\n" {
		t.Errorf("may the team write its own status? %q", answer)
	}
}
