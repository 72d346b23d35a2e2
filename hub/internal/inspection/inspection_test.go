package inspection

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

type spec = v1alpha1.FleetInspectionSpec

// hub has the app "orders" in a team's namespace. Its clusters are named for that namespace: "fresh" and "stale" are
// members, "unbound" is one that has left the team's set, and "other" is in the set without the app.
type hub struct {
	*testing.T
	client    client.Client
	own, team string
	clock     *clocktesting.FakeClock
	spokes    *Spokes
}

func newHub(t *testing.T, answerers map[v1alpha1.Question]Answerer) *hub {
	t.Parallel()
	c := hubtest.Client(t, server.Config)
	h := &hub{T: t, client: c, own: hubtest.Namespace(t, c), team: hubtest.Namespace(t, c), clock: clocktesting.NewFakeClock(time.Now()), spokes: NewSpokes()}
	inSet := map[string]string{clusterv1beta2.ClusterSetLabel: h.team}
	h.must(c.Create(t.Context(), &clusterv1beta2.ManagedClusterSet{ObjectMeta: metav1.ObjectMeta{Name: h.team}}))
	h.must(c.Create(t.Context(), &clusterv1beta2.ManagedClusterSetBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.team, Name: h.team}, Spec: clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: h.team},
	}))
	l := &ledger.Ledger{App: types.NamespacedName{Namespace: h.team, Name: "orders"}, Epoch: "e", Sequence: 1, Members: map[string]*ledger.Assignment{}}
	l.Put(&ledger.Revision{Number: 1, Content: ledger.Content{Name: "orders", Template: v1alpha1.ApplicationTemplate{
		Spec: runtime.RawExtension{Raw: []byte(`{"project":"p","source":{"repoURL":"https://git.invalid/r"},"destination":{"namespace":"n"}}`)},
	}}})
	for _, kind := range []string{"fresh", "stale", "unbound", "other"} {
		managed := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: h.cluster(kind)}}
		if kind != "unbound" {
			managed.Labels = inSet
		}
		h.must(c.Create(t.Context(), managed))
		enrolled := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: managed.Name, Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}}
		h.must(c.Create(t.Context(), enrolled))
		if kind != "stale" {
			enrolled.Status.Link.Replica = "self"
			enrolled.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionFresh, Status: metav1.ConditionTrue, Reason: "Heard", LastTransitionTime: metav1.Now()}}
			h.must(c.Status().Update(t.Context(), enrolled))
		}
		if kind != "other" {
			l.Members[managed.Name] = &ledger.Assignment{Sequence: 1, Revision: 1}
		}
	}

	// Each test's hub sees only its own namespaces' questions.
	mgr, err := manager.New(server.Config, manager.Options{
		Scheme: c.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.FleetRollout{}:    {Namespaces: map[string]cache.Config{h.own: {}}},
			&v1alpha1.FleetInspection{}: {Namespaces: map[string]cache.Config{h.own: {}, h.team: {}}, Transform: Trim},
		}},
	})
	h.must(err)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	h.must(err)
	ledgers, err := ledger.NewStore(t.Context(), mgr, h.own)
	h.must(err)
	h.must(setup(mgr, Options{Namespace: h.own, Replica: "self", Fleet: view, Ledgers: ledgers, Spokes: h.spokes, Answerers: answerers}, h.clock))
	hubtest.Start(t, mgr)
	<-mgr.Elected()
	h.must(ledgers.Save(t.Context(), ledger.Stored{}, l))
	return h
}

func (h *hub) must(err error)             { h.Helper(); hubtest.Must(h, err) }
func (h *hub) cluster(kind string) string { return h.team + "-" + kind }

func (h *hub) tree(kind string) spec {
	return spec{Question: v1alpha1.QuestionTree, Application: "orders", Cluster: h.cluster(kind)}
}

func (h *hub) ask(namespace string, question spec) *v1alpha1.FleetInspection {
	h.Helper()
	in := &v1alpha1.FleetInspection{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "q-"}, Spec: question}
	h.must(h.client.Create(h.Context(), in))
	return in
}

func (h *hub) expect(in *v1alpha1.FleetInspection, outcome v1alpha1.InspectionOutcome, message string) {
	h.Helper()
	apitest.Eventually(h, func() error {
		if h.must(h.client.Get(h.Context(), client.ObjectKeyFromObject(in), in)); in.Status.Outcome == "" {
			return errors.New("no outcome")
		}
		return nil
	})
	if in.Status.Outcome != outcome || !strings.Contains(in.Status.Message, message) {
		h.Errorf("%+v: %s %q, want %s %q", in.Spec, in.Status.Outcome, in.Status.Message, outcome, message)
	}
}

// agent is the stream of the fresh cluster.
type agent struct {
	stream.Exchange
	woken chan struct{}
}

func (h *hub) connect() agent {
	woken := make(chan struct{}, maxPerNamespace)
	return agent{h.spokes.Open(h.cluster("fresh"), func() { woken <- struct{}{} }), woken}
}

func (a agent) next() string {
	<-a.woken
	var batch towlinev1.Orders
	a.Fill(&batch)
	return batch.Questions[0]
}

// rpc plays an agent's side of Inspect.
type rpc struct {
	towlinev1.InspectionService_InspectServer
	replies  []*towlinev1.Reply
	question *towlinev1.Question
}

func reply(id string, parts ...*towlinev1.Reply) *rpc {
	return &rpc{replies: append([]*towlinev1.Reply{{Id: id}}, parts...)}
}

func (r *rpc) Send(q *towlinev1.Question) error { r.question = q; return nil }

func (r *rpc) Recv() (next *towlinev1.Reply, err error) {
	if len(r.replies) == 0 {
		return nil, io.EOF
	}
	next, r.replies = r.replies[0], r.replies[1:]
	return next, nil
}

func TestANamespaceReachesOnlyItsOwn(t *testing.T) {
	h := newHub(t, nil)
	for _, kind := range []string{"unbound", "other", "missing"} {
		h.expect(h.ask(h.team, h.tree(kind)), v1alpha1.InspectionFailed, "was not given to a cluster")
	}
	h.expect(h.ask(h.own, h.tree("fresh")), v1alpha1.InspectionFailed, "to no cluster")
	h.expect(h.ask(h.team, spec{Question: v1alpha1.QuestionUpgrade, Cluster: h.cluster("fresh")}), v1alpha1.InspectionFailed, "an administrator's")
	h.expect(h.ask(h.team, h.tree("stale")), v1alpha1.InspectionStale, "has not connected")

	in := h.ask(h.team, spec{Question: v1alpha1.QuestionClusters, Application: "orders"})
	h.expect(in, v1alpha1.InspectionAnswered, "")
	var got answer.Clusters
	h.must(answer.Decode(in.Status.Answer, &got))
	if c := got.Clusters; len(c) != 2 || c[0].Name != h.cluster("fresh") || c[0].State != v1alpha1.AppProgressing || c[1].State != v1alpha1.AppStale {
		t.Errorf("the clusters are %+v", c)
	}
}

func TestNoAnswerIsStoredForGood(t *testing.T) {
	h := newHub(t, nil)
	in := &v1alpha1.FleetInspection{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.team, Name: "kept", Finalizers: []string{"example.com/keep"}},
		Spec:       spec{Question: v1alpha1.QuestionClusters, Application: "orders"},
	}
	h.must(h.client.Create(t.Context(), in))
	h.expect(in, v1alpha1.InspectionFailed, "finalizer")
}

func TestOneNamespaceCannotFillAClustersQueue(t *testing.T) {
	spokes := NewSpokes()
	spokes.Open("c", func() {})
	admitted := map[string]int{}
	for i := range 5 * maxPerCluster {
		namespace := fmt.Sprint(i / maxPerCluster)
		if _, err := spokes.add("c", fmt.Sprint(i), &call{namespace: namespace}); err == nil {
			admitted[namespace]++
		}
	}
	if got := fmt.Sprint(admitted); got != "map[0:8 1:8 2:8 3:8]" {
		t.Errorf("admitted %s", got)
	}
}

func TestAQuestionOutlivesItsStreamAndGoesToOneCluster(t *testing.T) {
	h := newHub(t, nil)
	first, in := h.connect(), h.ask(h.team, h.tree("fresh"))
	first.next()
	first.Close()
	id := h.connect().next()

	stranger := reply(id, &towlinev1.Reply{Answer: []byte("forged")})
	if err := h.spokes.Serve(h.cluster("other"), stranger); err == nil || stranger.question != nil {
		t.Errorf("another cluster got %v, %v", stranger.question, err)
	}
	own := reply(id, &towlinev1.Reply{Answer: []byte("in ")}, &towlinev1.Reply{Answer: []byte("parts")})
	h.must(h.spokes.Serve(h.cluster("fresh"), own))
	h.expect(in, v1alpha1.InspectionAnswered, "")
	if q := own.question; string(in.Status.Answer) != "in parts" || q.App != h.team+"/orders" || q.Application != "orders" {
		t.Errorf("asked %v, and stored %q", q, in.Status.Answer)
	}
}

func TestAClustersReplyIsBounded(t *testing.T) {
	h := newHub(t, nil)
	a := h.connect()
	for _, c := range []struct {
		reply   *towlinev1.Reply
		outcome v1alpha1.InspectionOutcome
		message string
	}{
		{&towlinev1.Reply{Answer: make([]byte, answer.MaxBytes)}, v1alpha1.InspectionAnswered, ""},
		{&towlinev1.Reply{Answer: make([]byte, answer.MaxBytes+1)}, v1alpha1.InspectionFailed, "too large"},
		{&towlinev1.Reply{Failure: strings.Repeat("é", 1<<20)}, v1alpha1.InspectionFailed, "é…"},
	} {
		in := h.ask(h.team, h.tree("fresh"))
		h.must(h.spokes.Serve(h.cluster("fresh"), reply(a.next(), c.reply)))
		h.expect(in, c.outcome, c.message)
	}
}

func TestSilenceFailsAndIsCollected(t *testing.T) {
	h := newHub(t, nil)
	a, in := h.connect(), h.ask(h.team, h.tree("fresh"))
	a.next()
	h.clock.Step(answer.Timeout + time.Second)
	h.expect(in, v1alpha1.InspectionFailed, "did not answer within 20s")

	h.clock.Step(refusalLifetime)
	in.Labels = map[string]string{"wake": "up"}
	h.must(client.IgnoreNotFound(h.client.Update(t.Context(), in)))
	apitest.Eventually(t, func() error {
		if err := h.client.Get(t.Context(), client.ObjectKeyFromObject(in), in); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func TestANamespaceHasSoManyPlaces(t *testing.T) {
	h := newHub(t, map[v1alpha1.Question]Answerer{
		v1alpha1.QuestionWhy: func(context.Context, *v1alpha1.FleetInspection) (any, error) { panic("bug") },
	})
	h.expect(h.ask(h.team, spec{Question: v1alpha1.QuestionWhy, Application: "a", Cluster: "c"}), v1alpha1.InspectionFailed, "the hub failed")
	clusters := spec{Question: v1alpha1.QuestionClusters, Application: "orders"}
	var all []*v1alpha1.FleetInspection
	for range maxPerNamespace {
		all = append(all, h.ask(h.team, clusters))
	}
	for _, in := range all {
		h.expect(in, v1alpha1.InspectionAnswered, "")
	}
	h.expect(h.ask(h.team, h.tree("stale")), v1alpha1.InspectionBusy, "has 64 FleetInspections")
	h.expect(h.ask(h.own, clusters), v1alpha1.InspectionFailed, "to no cluster")
	h.must(h.client.Delete(t.Context(), all[0]))
	h.expect(h.ask(h.team, clusters), v1alpha1.InspectionAnswered, "")
}

func TestTheAPIServerRefusesBadQuestions(t *testing.T) {
	c := hubtest.Client(t, server.Config)
	meta := metav1.ObjectMeta{Namespace: hubtest.Namespace(t, c), GenerateName: "q-"}
	for want, question := range map[string]spec{
		"Unsupported value":          {Question: "Exec", Application: "a", Cluster: "c"},
		"needs an application":       {Question: v1alpha1.QuestionTree, Cluster: "c"},
		"only for the question Plan": {Question: v1alpha1.QuestionTree, Application: "a", Cluster: "c", Proposal: "{}"},
		"needs a cluster":            {Question: v1alpha1.QuestionDiff, Application: "a"},
		"only for the question Logs": {Question: v1alpha1.QuestionTree, Application: "a", Cluster: "c", Logs: &v1alpha1.LogSelection{}},
		"less than or equal to 5000": {Question: v1alpha1.QuestionLogs, Application: "a", Cluster: "c", Logs: &v1alpha1.LogSelection{Lines: 5001}},
	} {
		if err := c.Create(t.Context(), &v1alpha1.FleetInspection{ObjectMeta: meta, Spec: question}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", question, err, want)
		}
	}
	in := &v1alpha1.FleetInspection{ObjectMeta: meta, Spec: spec{Question: v1alpha1.QuestionTree, Application: "a", Cluster: "c"}}
	hubtest.Must(t, c.Create(t.Context(), in))
	in.Spec.Cluster = "d"
	if err := c.Update(t.Context(), in); err == nil || !strings.Contains(err.Error(), "cannot be changed") {
		t.Errorf("a changed question: %v", err)
	}
}

func TestTenThousandClustersFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	all := make([]answer.Cluster, 10_000)
	for i := range all {
		all[i] = answer.Cluster{
			Name: fmt.Sprintf("store-%016x%016x", random.Uint64(), random.Uint64()), State: v1alpha1.AppFailed, Layer: v1alpha1.LayerApply,
			Revision: 12, Message: fmt.Sprintf("%x failed on %x", random.Uint64(), random.Uint64()),
		}
	}
	got := fit(all)
	if _, err := answer.Encode(got); err != nil || len(got.Clusters) != len(all) || got.Clusters[0].Message == "" || got.Clusters[9999].Message != "" {
		t.Errorf("%d clusters, from %+v to %+v: %v", len(got.Clusters), got.Clusters[0], got.Clusters[9999], err)
	}
}
