package delivery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const orders1 = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: orders
  namespace: argocd
  uid: first
  finalizers: [resources-finalizer.argocd.argoproj.io]
  labels: {apps.open-cluster-management.io/pull-to-ocm-managed-cluster: "true", team: shop}
  annotations: {apps.open-cluster-management.io/ocm-managed-cluster: a, argocd.argoproj.io/skip-reconcile: "true", note: "{{ .text }}"}
spec:
  source: {repoURL: "https://git.example.com/shop", path: v1}
  destination: {server: "https://a-control-plane", namespace: orders}
`

const deleted = `metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`

// world runs passes over one Application, and stores the ledger and the patch as the controller would.
type world struct {
	t *testing.T
	observation
	object   []byte
	clusters map[string]fleet.Cluster
	now      time.Time
	keeper   ledger.Ledger
	approved string
}

func newWorld(t *testing.T, edits ...string) *world {
	w := &world{t: t, now: time.Unix(2e9, 0), clusters: map[string]fleet.Cluster{}}
	for _, name := range []string{"a", "b"} {
		w.clusters[name] = fleet.Cluster{Name: name, Fresh: true, Managed: &clusterv1.ManagedCluster{}, Fleet: &v1alpha1.FleetCluster{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}},
		}}
	}
	w.observation = observation{
		key: ledger.Key(v1alpha1.KindApplication, types.NamespacedName{Namespace: "argocd", Name: "orders"}), storedAs: "stored",
		cluster: func(name string) fleet.Cluster { return w.clusters[name] },
		permit:  func(string, *towlinev1.Apply) string { return "" },
	}
	w.create(edits...)
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) create(edits ...string) {
	w.object = []byte("{}")
	w.edit(append([]string{orders1}, edits...)...)
}

func (w *world) edit(edits ...string) {
	for _, edit := range edits {
		w.object = must(jsonpatch.MergePatch(w.object, must(yaml.YAMLToJSON([]byte(edit)))))
	}
	w.pass(0)
}

func (w *world) vanish() {
	w.object = nil
	w.pass(0)
}

func (w *world) read() *unstructured.Unstructured {
	var u unstructured.Unstructured
	return must(&u, u.UnmarshalJSON(w.object))
}

// pass lets time go by, and plans until nothing changes.
func (w *world) pass(after time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(after)
	for range 5 {
		if w.app = nil; w.object != nil {
			w.app = must(decode(w.read()))
		}
		p := next(w.observation, w.now)
		w.keeper.App = keeperOf(p.ledger)
		grant(&w.keeper, []*ledger.Ledger{p.ledger}, w.approved, time.Time{}, w.now)
		var patch []byte
		if w.app != nil {
			patch = patchFor(w.app, p, w.now)
		}
		if patch == nil && w.ledger != nil && w.ledger.Equal(p.ledger) && slices.Equal(w.granted, w.keeper.Granted) {
			return
		}
		if patch != nil {
			w.object = must(jsonpatch.MergePatch(w.object, patch))
		}
		if p.settled != "" {
			p.ledger.Origin.Asked = ""
		}
		w.ledger = must(ledger.Decode(must(ledger.Encode(p.ledger))))
		w.granted = w.keeper.Granted
	}
	w.t.Fatal("the passes do not settle")
}

// want checks the standing orders, such as "a:1 b:Delete".
func (w *world) want(orders string) {
	w.t.Helper()
	var got []string
	for name, a := range w.ledger.Members {
		if a.Leaving() {
			got = append(got, name+":"+string(a.Remove))
		} else {
			got = append(got, fmt.Sprintf("%s:%d", name, a.Sequence))
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != orders {
		w.t.Fatalf("orders: %v, want %q", got, orders)
	}
}

// says checks a condition for a text, or for its absence.
func (w *world) says(kind, text string) {
	w.t.Helper()
	got := ""
	for _, c := range w.app.Status.Conditions {
		if c.Type == kind {
			got = c.Message
		}
	}
	if !strings.Contains(got, text) || text == "" && got != "" {
		w.t.Fatalf("%s: %q, want %q", kind, got, text)
	}
}

func (w *world) report(cluster string, state v1alpha1.AppState, command v1alpha1.CommandState) {
	a := w.ledger.Members[cluster]
	w.clusters[cluster].Fleet.Status.Apps = []v1alpha1.AppStatus{{
		Name: w.key.String(), Epoch: w.ledger.EpochOf(a), Sequence: a.Sequence, Outcome: v1alpha1.Outcome{State: state},
		Command: v1alpha1.CommandOutcome{Sequence: w.ledger.Command.Sequence, State: command},
	}}
	w.pass(0)
}

func TestTheClusterGetsTheApplicationAsWritten(t *testing.T) {
	w := newWorld(t)
	apply := must(w.ledger.Order("a")).GetApply()
	got := fmt.Sprintf("%s %v %v %s", apply.Name, apply.Labels, apply.Annotations, apply.Spec)
	if want := `orders map[team:shop] map[note:{{ .text }}] {"destination":{"namespace":"orders","server":"https://kubernetes.default.svc"},` +
		`"source":{"path":"v1","repoURL":"https://git.example.com/shop"}}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	w.edit(`{metadata: {annotations: {notified.notifications.argoproj.io: x, towline.io/removal-grace: 2m}}, status: {health: {status: Healthy}}}`)
	w.want("a:1")
	edited := w.read()
	edited.SetLabels(map[string]string{v1alpha1.LabelPull: "true"})
	if !Holds(w.ledger, w.read()) || Holds(w.ledger, edited) {
		t.Error("the ledger holds the Application, and not one with other labels")
	}
	w.edit(`spec: {source: {path: v2}}`)
	if w.want("a:2"); len(w.ledger.Revisions) != 1 {
		t.Errorf("%d revisions are kept", len(w.ledger.Revisions))
	}
}

func TestRoutes(t *testing.T) {
	const byName = `{metadata: {annotations: {apps.open-cluster-management.io/ocm-managed-cluster: null}}, spec: {destination: {name: b}}}`
	newWorld(t, byName, `metadata: {labels: {towline.io/deliver: "true"}}`).want("b:1")
	newWorld(t, `metadata: {labels: {towline.io/deliver: "true", apps.open-cluster-management.io/pull-to-ocm-managed-cluster: "false"}}`).want("a:1")
	newWorld(t, `metadata: {labels: {towline.io/deliver: "false"}}`).want("")
	newWorld(t, `metadata: {annotations: {`+v1alpha1.LabelMirror+`: argocd}}`).want("")
}

func TestAnInvalidEditLeavesTheClusterWhatItHas(t *testing.T) {
	for edit, why := range map[string]string{
		`metadata: {annotations: {towline.io/removal-grace: soon}}`:                          "must be a duration",
		`metadata: {annotations: {towline.io/removal-budget: "-1"}}`:                         "must be a number",
		`metadata: {annotations: {apps.open-cluster-management.io/destination-name: other}}`: "that cluster only",
		`spec: {info: [{name: big, value: ` + strings.Repeat("x", 1<<20) + `}]}`:             "over the limit",
	} {
		w := newWorld(t)
		w.edit(edit, `spec: {source: {path: v2}}`)
		w.want("a:1")
		w.says(v1alpha1.ApplicationConditionDeliveryError, why)
	}
}

func TestDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		delete func(*world)
		want   string
	}{
		"with the finalizer":      {func(w *world) { w.edit(deleted) }, "a:Delete"},
		"without":                 {func(w *world) { w.edit(`metadata: {finalizers: [other]}`, deleted) }, "a:Orphan"},
		"that was never seen":     {func(*world) {}, "a:Orphan"},
		"along with a namespace":  {func(w *world) { w.swept = true; w.edit(deleted) }, "a:Orphan"},
		"of one that has changed": {func(w *world) { w.edit(deleted); w.create(`metadata: {uid: second}`) }, "a:Orphan"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.delete(w); w.app.DeletionTimestamp != nil && w.app.cascades() {
				t.Error("the finalizer stays")
			}
			w.vanish()
			w.pass(59 * time.Second)
			w.want("a:1")
			w.pass(time.Second)
			w.want(c.want)
			w.report("a", v1alpha1.AppRemoved, "")
			w.want("")
		})
	}
}

func TestAnApplicationThatComesBackChangesNothing(t *testing.T) {
	w := newWorld(t)
	before := must(w.ledger.Order("a")).String()
	w.edit(deleted)
	w.vanish()
	w.pass(59 * time.Second)
	w.create(`metadata: {uid: second}`)
	w.pass(time.Hour)
	if after := must(w.ledger.Order("a")).String(); after != before {
		t.Errorf("the order was %s, and is %s", before, after)
	}
}

func TestGraceRunsOnlyWhileTheClusterIsReachable(t *testing.T) {
	w := newWorld(t)
	w.clusters["a"].Managed.Spec.Taints = []clusterv1.Taint{{Key: clusterv1.ManagedClusterTaintUnreachable}}
	w.edit(deleted)
	w.pass(time.Hour)
	w.clusters["a"].Managed.Spec.Taints = nil
	w.pass(time.Hour)
	w.want("a:1")
	w.pass(time.Minute)
	w.want("a:Delete")
}

func TestAMoveWaitsForItsTarget(t *testing.T) {
	w := newWorld(t)
	w.bar = "not enrolled"
	w.edit(`metadata: {annotations: {apps.open-cluster-management.io/ocm-managed-cluster: b}}`)
	w.pass(time.Hour)
	w.want("a:1")
	w.bar = ""
	w.pass(0)
	w.want("a:1 b:2")
	w.says(v1alpha1.ApplicationConditionDeliveryError, "")
	w.pass(time.Hour)
	for _, state := range []v1alpha1.AppState{v1alpha1.AppFailed, v1alpha1.AppStale, v1alpha1.AppProgressing} {
		w.report("b", state, "")
		w.pass(time.Hour)
		w.want("a:1 b:2")
	}
	w.report("b", v1alpha1.AppHealthy, "")
	b := w.clusters["b"]
	for _, b.Fresh = range []bool{false, true} {
		w.clusters["b"] = b
		w.pass(time.Hour)
		w.want("a:1 b:2")
	}
	w.pass(time.Minute)
	w.want("a:Delete b:2")
}

func TestANamespaceThatGoesWithinTheGraceKeepsTheWorkloads(t *testing.T) {
	w := newWorld(t)
	w.edit(deleted)
	w.vanish()
	w.swept = true
	w.pass(time.Minute)
	w.want("a:Orphan")
}

func TestADeleteThatIsOnItsWayIsCalledOff(t *testing.T) {
	for _, c := range []struct{ rival, bar, want string }{{want: "a:3"}, {rival: "RHACM", want: "a:Orphan"}, {bar: "not bound", want: "a:Orphan"}} {
		w := newWorld(t)
		w.edit(deleted)
		w.vanish()
		w.pass(time.Minute)
		w.want("a:Delete")
		w.rival, w.bar = c.rival, c.bar
		w.create(`metadata: {uid: second}`)
		w.want(c.want)
	}
}

func TestAnotherDelivererKeepsTheWorkloadsAndTheFinalizer(t *testing.T) {
	w := newWorld(t)
	w.rival = "RHACM"
	w.edit(deleted)
	w.want("a:Orphan")
	if w.says(v1alpha1.ApplicationConditionLeftAlone, "RHACM"); !w.app.cascades() {
		t.Error("the finalizer is gone")
	}
}

func TestARestoredLedgerRemovesNothingUnasked(t *testing.T) {
	w := newWorld(t)
	epoch := w.ledger.Epoch
	w.storedAs = "restored"
	w.vanish()
	w.pass(time.Hour)
	if w.want("a:1"); w.keeper.Held == nil || w.ledger.Epoch == epoch {
		t.Fatalf("held: %v, in epoch %s", w.keeper.Held, w.ledger.Epoch)
	}
	w.approved = w.keeper.Held.ID
	w.pass(0)
	if w.want("a:Orphan"); must(w.ledger.Order("a")).Version.Epoch != epoch {
		t.Error("the removal is in an epoch that the agent would refuse")
	}
}

func TestTheBudgetIsTheSets(t *testing.T) {
	now, set := time.Unix(2e9, 0), &ledger.Ledger{App: ledger.Key(v1alpha1.KindApplicationSet, types.NamespacedName{Name: "orders"}), Epoch: "e"}
	var apps []*ledger.Ledger
	for i := range 30 {
		apps = append(apps, &ledger.Ledger{App: types.NamespacedName{Name: fmt.Sprintf("%02d", i)}, Members: map[string]*ledger.Assignment{"a": {}}})
	}
	step := func(gone int, approved string, after time.Duration, granted int, held bool) {
		t.Helper()
		for _, l := range apps[:gone] {
			if l.Origin.Absent == nil {
				l.Origin.Absent = map[string]int64{"a": now.UnixMilli()}
			}
		}
		now = now.Add(after)
		if grant(set, apps, approved, time.Time{}, now); len(set.Granted) != granted || held != (set.Held != nil) {
			t.Fatalf("%d are granted, and %v is held", len(set.Granted), set.Held)
		}
	}
	step(10, "", setGrace-time.Second, 0, false)
	step(10, "", time.Second, 10, false)
	step(10, "", time.Second, 10, false) // a grant is paid for once
	step(11, "", setGrace, 10, true)
	stale := set.Held.ID
	step(12, stale, setGrace, 10, true)
	step(12, set.Held.ID, 0, 12, false)
}

func TestApplicationsInNoSetShareTheirNamespacesBudget(t *testing.T) {
	now := time.Unix(2e9, 0)
	all, hour := v1alpha1.RemovalLimits{Budget: new(intstr.FromString("100%"))}, v1alpha1.RemovalLimits{Grace: &metav1.Duration{Duration: time.Hour}}
	for name, c := range map[string]struct {
		gone    []v1alpha1.RemovalLimits
		granted int
		held    bool
	}{
		"within the default":      {make([]v1alpha1.RemovalLimits, 10), 10, false},
		"over it":                 {make([]v1alpha1.RemovalLimits, 11), 0, true},
		"all allow more":          {slices.Repeat([]v1alpha1.RemovalLimits{all}, 11), 11, false},
		"one does not":            {append(slices.Repeat([]v1alpha1.RemovalLimits{all}, 10), v1alpha1.RemovalLimits{}), 0, true},
		"each with its own grace": {[]v1alpha1.RemovalLimits{hour, {}, hour}, 1, false},
	} {
		var apps []*ledger.Ledger
		for i, limits := range c.gone {
			apps = append(apps, &ledger.Ledger{
				App:     ledger.Key(v1alpha1.KindApplication, types.NamespacedName{Namespace: "argocd", Name: strconv.Itoa(i)}),
				Members: map[string]*ledger.Assignment{"a": {}}, Origin: ledger.Origin{Limits: limits, Absent: map[string]int64{"a": now.UnixMilli()}},
			})
			if got := keeperOf(apps[i]).String(); got != "argocd/namespace:argocd" {
				t.Fatalf("the keeper is %s", got)
			}
		}
		keeper := &ledger.Ledger{App: keeperOf(apps[0])}
		if grant(keeper, apps, "", time.Time{}, now.Add(time.Minute)); len(keeper.Granted) != c.granted || c.held != (keeper.Held != nil) {
			t.Errorf("%s: %d are granted, and %v is held", name, len(keeper.Granted), keeper.Held)
		}
	}
}

func TestASyncRunsOnceAndAsAskedFor(t *testing.T) {
	const sync = `operation: {sync: {dryRun: true, revision: abc, source: {repoURL: "https://git.example.com/shop", path: v1}}, initiatedBy: {username: admin}}`
	w := newWorld(t)
	w.edit(sync)
	first := w.ledger.Command
	if first.Verb != v1alpha1.VerbSync || first.Operation != `{"sync":{"revision":"abc","dryRun":true}}` || !w.ledger.Commanded.Has("a") {
		t.Fatalf("command: %+v", first)
	}
	w.edit(`metadata: {annotations: {argocd.argoproj.io/refresh: hard}}`)
	w.report("a", v1alpha1.AppHealthy, v1alpha1.CommandSucceeded)
	if w.ledger.Command != first || w.app.Operation == nil {
		t.Fatal("the sync did not wait for its status")
	}
	w.edit(fmt.Sprintf(`status: {operationState: {phase: Succeeded, operation: {info: [{value: "%d"}]}}}`, first.Sequence))
	if c := w.ledger.Command; w.app.Operation != nil || c.Verb != v1alpha1.VerbRefresh || !c.Hard {
		t.Fatalf("after the sync: %+v, with operation %s", c, w.app.Operation)
	}
	if w.report("a", v1alpha1.AppHealthy, v1alpha1.CommandSucceeded); w.app.Annotations[annotationRefresh] == "" {
		t.Fatal("the refresh did not wait for its status")
	}
	w.edit(fmt.Sprintf(`status: {conditions: [{type: %s, message: %q}]}`, v1alpha1.ApplicationConditionReported, command.After(w.ledger.Command.Sequence)))
	w.edit(sync)
	if c := w.ledger.Command; c.Verb != v1alpha1.VerbSync || c.Sequence <= first.Sequence || w.app.Annotations[annotationRefresh] != "" {
		t.Fatalf("the same sync again: %+v", c)
	}
	w.edit(`status: {operationState: {phase: Terminating}}`)
	if w.ledger.Command.Verb != v1alpha1.VerbTerminate {
		t.Fatalf("terminate: %+v", w.ledger.Command)
	}
	w.report("a", v1alpha1.AppHealthy, v1alpha1.CommandSucceeded)
	if w.pass(statusLag); w.app.Operation != nil || w.app.Status.OperationState.Phase != "" {
		t.Errorf("after terminate: %s", w.object)
	}
	w.want("a:1")
}

func TestASyncThatDoesNotRunSaysWhy(t *testing.T) {
	for operation, why := range map[string]string{
		`{sync: {manifests: [x]}}`:           "manifests",
		`{sync: {source: {repoURL: other}}}`: "other sources",
		`{retry: {limit: 1}}`:                "no sync",
		`{sync: {}}`:                         "within 1h",
	} {
		w := newWorld(t)
		w.edit("operation: " + operation)
		w.pass(commandTimeout)
		if w.says(v1alpha1.ApplicationConditionCommandError, why); w.app.Operation != nil || w.ledger.Command.Due(nil, w.now) != nil {
			t.Errorf("%s is still asked for", operation)
		}
		if phase := w.app.Status.OperationState.Phase; phase != "Error" {
			t.Errorf("%s has the phase %q", operation, phase)
		}
	}
}

func TestAnEarlierRefusalGoesThoughTheFirstWriteIsLost(t *testing.T) {
	w := newWorld(t, `operation: {sync: {}}`)
	w.edit(`status: {conditions: [{type: ` + v1alpha1.ApplicationConditionCommandError + `, message: "Sync did not run"}]}`)
	w.says(v1alpha1.ApplicationConditionCommandError, "")
}

func TestASyncIsNotRunAgainAfterABreakInDelivery(t *testing.T) {
	for _, edit := range []string{
		`metadata: {labels: {towline.io/deliver: "false"}}`,
		`metadata: {annotations: {apps.open-cluster-management.io/ocm-managed-cluster: null}}`,
		`metadata: {annotations: {apps.open-cluster-management.io/ocm-managed-cluster: b}}`,
	} {
		w := newWorld(t, `operation: {sync: {}}`)
		w.report("a", v1alpha1.AppProgressing, v1alpha1.CommandRunning)
		w.edit(edit)
		if w.edit(orders1, `metadata: {labels: {towline.io/deliver: null}}`); w.app.Operation != nil || w.ledger.Command.Verb != "" {
			t.Errorf("after %s: operation %s, command %+v", edit, w.app.Operation, w.ledger.Command)
		}
	}
}

func TestASyncThatArgoCDWritesBackIsTheSameSync(t *testing.T) {
	w := newWorld(t, `operation: {sync: {prune: false, syncOptions: [], syncStrategy: {hook: {}}, resources: [{group: "", kind: Service, name: web}]}, retry: {limit: 0}}`)
	first := w.ledger.Command
	w.edit(`operation: {sync: {prune: null, syncOptions: null, resources: [{kind: Service, name: web}]}, retry: {limit: null}, initiatedBy: {}}`)
	if w.ledger.Command != first {
		t.Errorf("the command was %+v, and is %+v", first, w.ledger.Command)
	}
	if w.edit(`operation: {sync: {syncStrategy: {hook: null, apply: {}}}}`); w.ledger.Command.Sequence == first.Sequence {
		t.Error("another strategy passes for the same sync")
	}
}

func TestAClustersOwnSyncCanBeTerminated(t *testing.T) {
	w := newWorld(t)
	step := func(edit string, standsIn bool, verb v1alpha1.Verb) {
		t.Helper()
		if w.edit(edit); w.app.standsIn != standsIn || w.ledger.Command.Verb != verb {
			t.Fatalf("after %s: command %+v for %s", edit, w.ledger.Command, w.object)
		}
	}
	const running, terminating = `status: {operationState: {phase: Running}}`, `status: {operationState: {phase: Terminating}}`
	step(terminating, false, "") // by someone on the cluster
	step(running, true, "")
	step(`operation: {retry: {}}`, true, "") // as Argo CD's server writes it back
	step(terminating, true, v1alpha1.VerbTerminate)
	step(`status: {operationState: {phase: Succeeded}}`, false, "") // it must not stop the next one
	step(running, true, "")
	step(`metadata: {labels: {towline.io/deliver: "false"}}`, false, "")
	step(`metadata: {labels: {towline.io/deliver: null}}`, true, "")
	step(`operation: {sync: {}}`, false, v1alpha1.VerbSync)
}

func TestASyncThatIsTakenOffIsWithdrawn(t *testing.T) {
	w := newWorld(t, `operation: {sync: {}}`)
	first := w.ledger.Command
	w.edit(`operation: null`)
	if l := w.ledger; l.Commanded.Has("a") || l.Command.Sequence <= first.Sequence {
		t.Errorf("command: %s", must(json.Marshal(l.Command)))
	}
}
