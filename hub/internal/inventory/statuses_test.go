package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func startStatuses(t *testing.T, replica string) *Statuses {
	mgr := hubtest.Manager(t, api.Config, "default")
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	ledgers, err := ledger.NewStore(t.Context(), mgr, "default")
	must(t, err)
	statuses, err := SetupStatuses(t.Context(), mgr, StatusOptions{
		Options: Options{Replica: replica, Fleet: view}, Ledgers: ledgers,
		Holds: func(l *ledger.Ledger, app *unstructured.Unstructured) bool {
			project, _, _ := unstructured.NestedString(app.Object, "spec", "project")
			return string(l.Revisions[0].Template.Spec.Raw) == specIn(project)
		},
	})
	must(t, err)
	hubtest.Start(t, mgr)
	return statuses
}

func specIn(project string) string {
	return fmt.Sprintf(`{"destination":{"namespace":"web"},"project":%q,"source":{"path":"web","repoURL":"https://git.example.com/web.git"}}`, project)
}

// shipment is one delivered Application. It plays the part of delivery, and its site that of the agent.
type shipment struct {
	*site
	ledgers *ledger.Store
	key     client.ObjectKey
	order   string
	// whole is what the agent answers, guarded by the site's lock.
	whole *towlinev1.WholeStatus
}

func newShipment(t *testing.T, hub, other *Statuses) *shipment {
	s := &shipment{site: newSite(t), ledgers: hub.Ledgers}
	s.key = ledger.Key(v1alpha1.KindApplication, client.ObjectKeyFromObject(s.object("web")))
	s.create()
	s.deliver(s.name, "one")
	s.listen(hub)
	s.setStatus(hub.Replica, metav1.ConditionTrue, time.Time{})
	// Both act as leaders, and one whose cache lags would withdraw the status for a moment.
	apitest.Eventually(t, func() error {
		for _, replica := range []*Statuses{hub, other} {
			if len(replica.Ledgers.Naming(s.name)) == 0 || !replica.Fleet.Cluster(s.name).Fresh {
				return fmt.Errorf("replica %s has not caught up", replica.Replica)
			}
		}
		return nil
	})
	s.report(wholeStatus("v1"))
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v1")
	return s
}

func (s *shipment) create() {
	object := s.object("web")
	object.Object["spec"] = map[string]any{"project": "one", "destination": map[string]any{}}
	must(s.t, s.Create(s.t.Context(), object))
}

func (s *shipment) deliver(cluster, project string) {
	content := ledger.Content{Name: "web", Literal: true, Template: v1alpha1.ApplicationTemplate{Spec: runtime.RawExtension{Raw: []byte(specIn(project))}}}
	next := &ledger.Ledger{
		App: s.key, Epoch: "e", Origin: ledger.Origin{Cluster: cluster}, Revisions: []*ledger.Revision{{Number: 1, Content: content}},
		Members: map[string]*ledger.Assignment{s.name: {Sequence: 1, Revision: 1}},
	}
	if cluster != "" {
		next.Members[cluster] = next.Members[s.name]
	}
	order, err := next.Order(s.name)
	must(s.t, err)
	s.order = order.GetApply().Digest
	prev, err := s.ledgers.Get(s.key)
	must(s.t, err)
	must(s.t, s.ledgers.Save(s.t.Context(), prev, next))
}

// listen opens a stream that answers every request.
func (s *shipment) listen(hub *Statuses) {
	var h *hearing
	answer := func() {
		var batch towlinev1.Orders
		h.Fill(&batch)
		s.mu.Lock()
		defer s.mu.Unlock()
		for range batch.Wanted.GetStatuses() {
			s.asked++
			if err := h.Absorb(&towlinev1.Status{Statuses: []*towlinev1.WholeStatus{s.whole}}); err != nil {
				s.t.Error(err)
			}
		}
	}
	h = hub.Open(s.name, func() { go answer() }).(*hearing)
	s.t.Cleanup(h.Close)
	if s.exchange = h; s.whole != nil {
		s.report(s.whole)
	}
	answer()
}

func (s *shipment) report(whole *towlinev1.WholeStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.whole, whole.App = whole, s.key.String()
	must(s.t, s.exchange.Absorb(&towlinev1.Status{Reports: []*towlinev1.Report{{App: whole.App, Digest: s.order, StatusDigest: whole.Digest}}}))
}

// awaitNote waits for a status that is healthy at a revision or, with none, has no verdict.
func (s *shipment) awaitNote(kind, revision string, fragments ...string) *hubApp {
	s.t.Helper()
	var app *hubApp
	apitest.Eventually(s.t, func() error {
		live := s.object("web")
		if err := s.Get(s.t.Context(), client.ObjectKeyFromObject(live), live); err != nil {
			return err
		}
		app = hubAppOf(live)
		lacks := func(fragment string) bool { return !strings.Contains(app.shown.note.Message, fragment) }
		if healthy := app.status.Health.Status == "Healthy"; app.shown.note.Type != kind || app.status.Sync.Revision != revision ||
			healthy != (revision != "") || slices.ContainsFunc(fragments, lacks) {
			return fmt.Errorf("want %q at %q with %q: %+v", kind, revision, fragments, app.status)
		}
		return nil
	})
	return app
}

func TestStatuses(t *testing.T) {
	installArgoCD(t)
	a, b := startStatuses(t, "a"), startStatuses(t, "b")
	for name, test := range map[string]func(*shipment, *Statuses){
		"follow the cluster and are repaired": testStatusFollows,
		"say which command they follow":       testStatusFollowsCommand,
		"never stand for a changed spec":      testStatusOfChangedSpec,
		"go stale with no stream":             testStatusGoesStale,
		"survive a change of replica":         testStatusHandOver,
		"return to a remade Application":      testStatusOfRemade,
		"come only from the target":           testStatusOfMoved,
		"are withdrawn if they are refused":   testStatusRefused,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newShipment(t, a, b), b)
		})
	}
}

func testStatusFollows(s *shipment, _ *Statuses) {
	s.patch(s.object("web"), fmt.Sprintf(`{"status":{"health":{"status":"Degraded"},"conditions":[{"type":%q,"message":"m"}]}}`, v1alpha1.ApplicationConditionCommandError))
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v1")
	s.report(wholeStatus("v2"))
	app := s.awaitNote(v1alpha1.ApplicationConditionReported, "v2", s.name)
	if is := app.status; is.Conditions[0].Type != v1alpha1.ApplicationConditionCommandError || is.ReconciledAt != timestamp(3) || is.History[0].Revision != "v2" ||
		is.Summary.Images[0] != "web:v2" || is.OperationState.SyncResult.Resources[0].Name != "web" || is.Resources[0].Health.Status != "Healthy" {
		s.t.Errorf("the status is %v", app.Object["status"])
	}
	s.unchanged(app.Unstructured)
}

func testStatusFollowsCommand(s *shipment, _ *Statuses) {
	ended := &towlinev1.CommandResult{Sequence: 7, State: towlinev1.CommandState_COMMAND_STATE_SUCCEEDED}
	must(s.t, s.exchange.Absorb(&towlinev1.Status{Reports: []*towlinev1.Report{{App: s.key.String(), Digest: s.order, StatusDigest: "v1", Command: ended}}}))
	s.unchanged(s.awaitNote(v1alpha1.ApplicationConditionReported, "v1", command.After(7)).Unstructured)
}

func testStatusOfChangedSpec(s *shipment, _ *Statuses) {
	s.patch(s.object("web"), `{"spec":{"project":"two"}}`)
	s.awaitNote(v1alpha1.ApplicationConditionPending, "")
	s.report(wholeStatus("v2")) // still of the old order
	s.deliver(s.name, "two")
	s.unchanged(s.awaitNote(v1alpha1.ApplicationConditionPending, "").Unstructured)
	s.report(wholeStatus("v2"))
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v2")

	s.exchange.Close() // the cluster does not yet count as stale
	s.deliver(s.name, "three")
	s.patch(s.object("web"), `{"spec":{"project":"three"}}`)
	s.awaitNote(v1alpha1.ApplicationConditionPending, "")
}

func testStatusGoesStale(s *shipment, other *Statuses) {
	s.exchange.Close()
	contact := time.Now().Add(-time.Hour)
	s.setStatus("dead", metav1.ConditionFalse, contact)
	s.unchanged(s.awaitNote(v1alpha1.ApplicationConditionStale, "", timestamp(contact.Unix())).Unstructured)
	s.listen(other)
	s.setStatus(other.Replica, metav1.ConditionTrue, time.Time{})
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v1")
}

func testStatusHandOver(s *shipment, other *Statuses) {
	before, old := s.awaitNote(v1alpha1.ApplicationConditionReported, "v1"), s.exchange
	s.listen(other)
	s.setStatus(other.Replica, metav1.ConditionTrue, time.Time{})
	apitest.Eventually(s.t, func() error {
		if old.(*hearing).statuses.hearing(s.name) != nil || other.hearing(s.name) == nil {
			return fmt.Errorf("%s has not changed hands", s.name)
		}
		return nil
	})
	must(s.t, old.Absorb(&towlinev1.Status{Dropped: []string{s.key.String()}}))
	s.unchanged(before.Unstructured)
	s.report(wholeStatus("v2"))
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v2")
}

func testStatusOfRemade(s *shipment, _ *Statuses) {
	must(s.t, s.Delete(s.t.Context(), s.object("web")))
	s.create()
	s.awaitNote(v1alpha1.ApplicationConditionReported, "v1")
}

func testStatusOfMoved(s *shipment, _ *Statuses) {
	target := newSite(s.t)
	target.setStatus("another", metav1.ConditionTrue, time.Time{})
	s.deliver(target.name, "one")
	moved := s.awaitNote(v1alpha1.ApplicationConditionPending, "", target.name)
	s.report(wholeStatus("v2"))
	s.unchanged(moved.Unstructured)
	s.deliver("", "one")
	s.awaitNote("", "")
}

func testStatusRefused(s *shipment, _ *Statuses) {
	whole := wholeStatus("v2")
	whole.Reconciled = 1 << 50
	s.report(whole)
	s.unchanged(s.awaitNote(v1alpha1.ApplicationConditionPending, "", "refuses").Unstructured)
}
