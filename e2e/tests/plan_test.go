//go:build e2e

package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/answer"
)

func (a *app) file(text string) string {
	path := filepath.Join(a.t.TempDir(), "change.yaml")
	must(a.t, os.WriteFile(path, []byte(a.expand(text)), 0o600))
	return path
}

func wantExit(t *testing.T, r labtest.Result, code int, fragments ...string) {
	t.Helper()
	if err := mentions(r.Stdout+r.Stderr, fragments...); r.Code != code || err != nil {
		t.Fatalf("%s: exit status %d, want %d; %v\n%s%s", r.Command, r.Code, code, err, r.Stdout, r.Stderr)
	}
}

func TestPlanForATeam(t *testing.T) {
	l := calm.Join(t)
	own, other := l.Spokes[0].Name, l.Spokes[1].Name
	m := newTenant(newApp(t, l, own))
	plan := func(args ...string) labtest.Result {
		return l.Towline(t, append([]string{"plan", "--as=" + m.name, "--namespace=" + m.name}, args...)...)
	}
	const placement = "apiVersion: cluster.open-cluster-management.io/v1beta1\nkind: Placement\nmetadata: {name: all}\nspec: {}\n"
	const orders = `apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: $APP}
spec:
  placementRef: {name: all}
  template:
    spec:
      project: $APP
      source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v1, helm: {parameters: [{name: password, value: planted-secret}]}}
      destination: {namespace: $APP}
`
	const clean = placement + "---\n" + orders
	// The hub plans from its caches, which may not have the team's set and project yet.
	labtest.Eventually(t, func() error { return mentions(plan("-f", m.file(clean)).Stdout, "Plan: 1 to gain") })
	want := plan("-f", m.file(clean))
	wantExit(t, want, 1, "gain on 1 cluster: "+own, m.name+"/v1", l.Git(t, "rev-parse", m.name), "Plan: 1 to gain, 0 to change, 0 to lose.")
	if all := want.Stdout + want.Stderr; strings.Contains(all, other) || strings.Contains(all, "planted-secret") {
		t.Errorf("the plan tells too much:\n%s", all)
	}
	for form, text := range map[string]string{
		"CRLF and a BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"comments":       "---\n# nothing\n---\n" + strings.ReplaceAll(clean, "\n", " # why\n") + "---\nkind: ConfigMap\n",
		"anchors":        strings.NewReplacer("{name: $APP}", "{name: &app $APP}", "project: $APP", "project: *app").Replace(clean),
		"JSON":           fmt.Sprintf(`{"kind": "List", "items": [%s, %s]}`, m.json(orders), m.json(placement)),
	} {
		if got := plan("-f", m.file(text)); got.Code != want.Code || got.Stdout != want.Stdout {
			t.Errorf("with %s: exit status %d\n%s%s", form, got.Code, got.Stdout, got.Stderr)
		}
	}
	edited := func(old, with string) labtest.Result { return plan("-f", m.file(strings.Replace(clean, old, with, 1))) }
	wantExit(t, edited("spec: {}", "spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {a: true}}}}]}"), 2, `:4:`, `write "true"`)
	wantExit(t, edited("project: $APP", "project: demo"), 1, "refuse on 1 cluster", "layer Project")
	wantExit(t, edited("$APP/v1", `"{{ .cluster"`), 2, "spec.source.path")
	if left := m.kubectl("get fleetapplications,placements -o name").Must(t); left != "" {
		t.Errorf("planning made %s", left)
	}

	m.submit("{}")
	m.sees(healthy(1))
	wantExit(t, plan(m.name), 0, "No cluster would change.")
	wantExit(t, plan("--label", own, "unread=1"), 0, "No cluster would change.")
	wantExit(t, plan("--label", own, m.name+"-"), 1, "lose on 1 cluster (held): "+own, "removal held (PlacementEmpty)")
	// In every namespace, other tests' apps have a say in the exit status.
	everywhere := l.Towline(t, "plan", "--label", own, m.name+"-")
	wantExit(t, everywhere, max(everywhere.Code, 1), m.name+"/"+m.name, "lose on 1 cluster (held): "+own)
	for _, edit := range []string{"unread=1", m.name + "=in"} {
		hidden, absent := plan("--label", other, edit), plan("--label", "nowhere", edit)
		if wantExit(t, hidden, 2); strings.ReplaceAll(hidden.Stderr, other, "nowhere") != absent.Stderr {
			t.Errorf("another team's cluster can be told from none:\n%s%s", hidden.Stderr, absent.Stderr)
		}
	}
	m.sees(healthy(1))
}

// One after another, their look-ups would take a second each, and the plan would run out of time.
func TestPlanOfManyAppsInOneRepository(t *testing.T) {
	const count = 25
	l := calm.Join(t)
	a := ship(t, l, l.Spokes[0].Name) // the limit lasts only while some app follows the repository
	var apps []string
	for i := range count {
		name := fmt.Sprintf("%s-%d", a.name, i)
		l.Git(t, "branch", name, a.name)
		apps = append(apps, fmt.Sprintf(`{apiVersion: towline.io/v1alpha1, kind: FleetApplication, metadata: {name: %s}, spec: {
  placementRef: {name: $APP},
  template: {spec: {project: demo, source: {repoURL: "$REPO", targetRevision: %[1]s, path: $APP/v1}, destination: {namespace: $APP}}}}}`, name))
	}
	r := l.Towline(t, "plan", "--namespace="+teamNamespace, "-f", a.file("---\n"+strings.Join(apps, "\n---\n")))
	wantExit(t, r, 1, fmt.Sprintf("Plan: %d to gain", count))
}

func TestPlanComesTrue(t *testing.T) {
	l := calm.Join(t)
	planRandomChanges(t, l, 2, 3, l.Spokes[0].Name, l.Spokes[1].Name)
}

// course is what befalls an app's clusters.
type course struct {
	// Clusters has an action for each, and the wave if there is one.
	Clusters map[string]string
	// Held is the reason of RemovalHeld.
	Held string
}

// Every wave needs an approval, which is how the test sees who is in it.
const plannedApp = `
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: $APP, namespace: demo}
spec:
  placementRef: {name: $APP}
  removal: {grace: 1s, budget: %d}
  template:
    spec:
      project: demo
      source: {repoURL: "$REPO", targetRevision: $APP, path: $APP/v%d}
      destination: {namespace: $APP}
      syncPolicy: {automated: {prune: true}}
  overrides:
  - {selector: {matchLabels: {$APP-size: small}}, patch: {spec: {source: {path: $APP/v%d}}}}
  rollout:
    waves:
    - {name: canary, selector: {matchLabels: {$APP-ring: canary}}, optional: true, approval: Manual}
    - {name: early, size: 30%%, optional: true, approval: Manual}
    - {name: rest, maxConcurrent: 2, approval: Manual}
`

const plannedPlacement = `
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: $APP, namespace: demo}
spec:
  predicates:
  - requiredClusterSelector: {labelSelector: {matchExpressions: [{key: $APP, operator: In, values: [%s]}]}}
`

// planRandomChanges plans a change, makes it, and compares, until so many have moved a cluster.
// The first cluster stays in the Placement.
func planRandomChanges(t *testing.T, l *labtest.Lab, seed uint64, changes int, clusters ...string) {
	a, random := newApp(t, l, clusters...), rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	held := map[string]int64{}
	a.await(a.decided) // an app is planned on the decisions as they stand
	for i, felt := 0, 0; felt < changes; i++ {
		if i > 10*changes {
			t.Fatalf("only %d of %d changes were felt", felt, i)
		}
		var args []string
		var apply func()
		switch kind := random.IntN(5); {
		case i == 0 || kind == 0:
			args = []string{"-f", a.file(fmt.Sprintf(plannedApp, random.IntN(changes), 1+random.IntN(2), 1+random.IntN(2)))}
		case kind == 1:
			args = []string{"-f", a.file(fmt.Sprintf(plannedPlacement, pick("in", "in, spare")))}
		default:
			var edits [][]string
			for _, n := range random.Perm(len(clusters) - 1)[:1+random.IntN(min(3, len(clusters)-1))] {
				edit := []string{clusters[1+n], a.name + pick("=in", "=in", "=spare", "-", "-size=small", "-size-", "-ring=canary")}
				args, edits = append(args, "--label", edit[0], edit[1]), append(edits, edit)
			}
			apply = func() { a.relabel(edits) }
		}
		if apply == nil {
			apply = func() { l.Hub.Kubectl(t, "apply", "-f", args[1]).Must(t) }
		}
		if i == 0 { // the hub plans from its caches, which may not have the decisions yet
			labtest.Eventually(t, func() error {
				if first := a.predict(args); len(first.Clusters) != len(clusters) {
					return fmt.Errorf("the first plan is %v", first)
				}
				return nil
			})
		}
		want := a.predict(args)
		a.expect(a.holds(held)) // planning changed nothing, and the last change has nothing more to come
		apply()
		t.Logf("seed %d, change %d, %v: %v", seed, i, args, want)
		a.comesTrue(want, held)
		felt += min(len(want.Clusters), 1)
	}
}

// relabel pauses the app meanwhile, since a plan is of all the edits as one.
func (a *app) relabel(edits [][]string) {
	a.towline("pause").Must(a.t)
	for _, edit := range edits {
		a.lab.Hub.Kubectl(a.t, "label", "--overwrite", "managedcluster", edit[0], edit[1]).Must(a.t)
	}
	a.await(a.decided)
	a.towline("resume").Must(a.t)
}

// decided passes once the Placement's decisions have every cluster that its selector matches.
func (a *app) decided(*app) error {
	placement := a.placement()
	if err := a.lab.Hub.Get(a.t.Context(), client.ObjectKeyFromObject(placement), placement); err != nil {
		return err
	}
	selector := metav1.FormatLabelSelector(&placement.Spec.Predicates[0].RequiredClusterSelector.LabelSelector)
	want := a.lab.Hub.Kubectl(a.t, "get", "managedclusters", "-l", selector, "-o=jsonpath={.items[*].metadata.name}").Must(a.t)
	got := a.lab.Hub.Kubectl(a.t, "get", "placementdecision", a.name+"-decision-1", "-n", teamNamespace, "--ignore-not-found",
		"-o=jsonpath={.status.decisions[*].clusterName}").Must(a.t)
	if counted := int(placement.Status.NumberOfSelectedClusters); got != want || counted != len(strings.Fields(want)) {
		return fmt.Errorf("the decision has %q and the Placement counts %d, want %q", got, counted, want)
	}
	return nil
}

func (a *app) predict(args []string) course {
	a.t.Helper()
	r := a.lab.Towline(a.t, append([]string{"plan", a.name, "--namespace=" + teamNamespace, "-o=json"}, args...)...)
	var plan answer.Plan
	if err := json.Unmarshal([]byte(r.Stdout), &plan); err != nil {
		a.t.Fatalf("%s: %v\n%s", r.Command, err, r.Stderr)
	}
	want := course{Clusters: map[string]string{}}
	for _, app := range plan.Apps {
		for _, step := range app.Steps {
			for _, cluster := range step.Clusters {
				want.Clusters[cluster] = strings.TrimSpace(string(step.Action) + " " + step.Wave)
			}
		}
		if app.Removal != nil {
			want.Held = app.Removal.Reason
		}
	}
	wantExit(a.t, r, min(len(want.Clusters), 1))
	return want
}

// orders returns the number of the order that each agent says it holds.
func (a *app) orders() (map[string]int64, error) {
	var clusters v1alpha1.FleetClusterList
	err := a.lab.Hub.List(a.t.Context(), &clusters)
	orders := map[string]int64{}
	for _, c := range clusters.Items {
		for _, report := range c.Status.Apps {
			if report.Name == a.id() && report.State != v1alpha1.AppRemoved && report.State != v1alpha1.AppRemoving {
				orders[c.Name] = report.Sequence
			}
		}
	}
	return orders, err
}

func (a *app) holds(want map[string]int64) check {
	return func(*app) error {
		got, err := a.orders()
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("the clusters hold the orders %v, want %v", got, want)
		}
		return err
	}
}

// comesTrue approves whatever asks for it until the app is at rest, and keeps held up to date.
func (a *app) comesTrue(want course, held map[string]int64) {
	a.t.Helper()
	got, gate := course{Clusters: map[string]string{}}, "/"
	a.await(onStatus(func(status v1alpha1.FleetApplicationStatus) error {
		now, err := a.orders()
		if err != nil {
			return err
		}
		for _, cluster := range slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(held))) {
			switch wave := strings.Split(gate, "/")[1]; {
			case now[cluster] == held[cluster]:
			case now[cluster] == 0:
				got.Clusters[cluster] = "Lose"
				delete(held, cluster)
			case held[cluster] == 0:
				got.Clusters[cluster], held[cluster] = strings.TrimSpace("Gain "+wave), now[cluster]
			default:
				got.Clusters[cluster], held[cluster] = strings.TrimSpace("Change "+wave), now[cluster]
			}
		}
		if r := status.Rollout; r != nil && r.Gate != "" && r.Gate != gate {
			gate = r.Gate
			a.towline("promote").Must(a.t)
		}
		// A hold for incomplete decisions ends by itself once OCM has caught up.
		hold := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRemovalHeld)
		if status.HeldRemoval != nil && got.Held == "" && hold.Reason != "DecisionsIncomplete" {
			got.Held = hold.Reason
			a.towline("approve-removal", "--yes").Must(a.t)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("-planned +happened:\n%s", diff)
		}
		return nil
	}), a.decided, func(*app) error { return healthy(len(held))(a) }, condition(v1alpha1.ConditionReconciling, metav1.ConditionFalse, "Idle"))
}
