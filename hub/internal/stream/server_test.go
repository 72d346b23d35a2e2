package stream

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	api  apitest.Server
	must = hubtest.Must
)

func TestMain(m *testing.M) { apitest.Main(m, &api, "ocm") }

// asyncClock runs timers' functions on their own goroutines, as the real clock does.
type asyncClock struct{ *clocktesting.FakeClock }

func (c asyncClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	return c.FakeClock.AfterFunc(d, func() { go f() })
}

// site is one enrolled cluster and the replicas that it may dial.
type site struct {
	client.Client
	t         *testing.T
	cluster   string
	pair      tls.Certificate
	agentPair tls.Certificate
	roots     *x509.CertPool
	clock     asyncClock
	namespace string
}

func newSite(t *testing.T) *site {
	s := &site{Client: hubtest.Client(t, api.Config), t: t, roots: x509.NewCertPool(), clock: asyncClock{clocktesting.NewFakeClock(time.Now())}}
	s.namespace = hubtest.Namespace(t, s)
	s.cluster = s.namespace
	must(t, s.Create(t.Context(), &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.cluster, Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}}))
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	s.pair, err = tls.X509KeyPair(cert, key)
	must(t, err)
	s.roots.AppendCertsFromPEM(cert)
	s.agentPair, err = selfSigned(s.cluster)
	must(t, err)
	s.roots.AddCert(s.agentPair.Leaf)
	return s
}

func selfSigned(name string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name}, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key, Leaf: cert}, nil
}

func (s *site) replica(name string) *Server {
	mgr, server := s.assemble(name)
	hubtest.Start(s.t, mgr)
	return server
}

func (s *site) assemble(name string) (manager.Manager, *Server) {
	t, mgr := s.t, hubtest.Manager(s.t, api.Config, s.namespace)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	ledgers, err := ledger.NewStore(t.Context(), mgr, s.namespace)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, err := setup(t.Context(), mgr, Options{
		Listener: listener, Replica: name, Fleet: view, Ledgers: ledgers,
		TLS:       &tls.Config{Certificates: []tls.Certificate{s.pair}, ClientCAs: s.roots, ClientAuth: tls.RequireAndVerifyClientCert},
		ClusterOf: func(c *x509.Certificate) (string, error) { return c.Subject.CommonName, nil },
	}, s.clock)
	must(t, err)
	return mgr, server
}

type agentStream = towlinev1.LinkService_ConnectClient

func (s *site) dial(server *Server, hello *towlinev1.Hello, options ...grpc.DialOption) agentStream {
	conn, err := grpc.NewClient(server.Listener.Addr().String(), append(options,
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{s.agentPair}, RootCAs: s.roots})))...)
	must(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	s.t.Cleanup(func() {
		cancel()
		conn.Close()
	})
	stream, err := towlinev1.NewLinkServiceClient(conn).Connect(ctx, grpc.WaitForReady(true))
	must(s.t, err)
	_ = stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Hello{Hello: hello}}) // if it was refused already, Recv says why
	return stream
}

func hello(reports ...*towlinev1.Report) *towlinev1.Hello {
	return &towlinev1.Hello{MinProtocol: 1, MaxProtocol: 1, Status: &towlinev1.Status{Reports: reports, Argocd: &towlinev1.ArgoCD{Reconciling: true}}}
}

// give stores a ledger in which one cluster has an app, and returns the report of an agent that runs it.
func (s *site) give(server *Server, app, cluster string, sequence int64) *towlinev1.Report {
	l := &ledger.Ledger{
		App: types.NamespacedName{Namespace: "shop", Name: app}, Epoch: "e", Sequence: sequence,
		Members: map[string]*ledger.Assignment{cluster: {Sequence: sequence, Revision: 1}},
		Revisions: []*ledger.Revision{{Number: 1, Content: ledger.Content{
			Name: app, Template: v1alpha1.ApplicationTemplate{Spec: runtime.RawExtension{Raw: []byte(`{"project":"shop"}`)}},
		}}},
	}
	prev, err := server.Ledgers.Get(l.App)
	must(s.t, err)
	must(s.t, server.Ledgers.Save(s.t.Context(), prev, l))
	order, err := l.Order(cluster)
	must(s.t, err)
	return &towlinev1.Report{App: order.App, Version: order.Version, Digest: order.GetApply().Digest, State: towlinev1.State_STATE_HEALTHY}
}

// await waits for the status, summed up as "replica#claim fresh app=state...".
func (s *site) await(want string) v1alpha1.FleetClusterStatus {
	s.t.Helper()
	var c v1alpha1.FleetCluster
	apitest.Eventually(s.t, func() error {
		c = v1alpha1.FleetCluster{}
		must(s.t, s.Get(s.t.Context(), client.ObjectKey{Name: s.cluster}, &c))
		got := fmt.Sprintf("%s#%d %t", c.Status.Link.Replica, c.Status.Link.Claim, meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh))
		for _, app := range c.Status.Apps {
			got += fmt.Sprintf(" %s=%s", app.Name, app.State)
			if app.Unclaimed {
				got += ",unclaimed"
			}
		}
		if got != want {
			return fmt.Errorf("status is %q, want %q", got, want)
		}
		return nil
	})
	return c.Status
}

func nextOrders(t *testing.T, stream agentStream) string {
	for {
		message, err := stream.Recv()
		must(t, err)
		var orders []string
		for _, o := range message.GetOrders().GetOrders() {
			orders = append(orders, fmt.Sprintf("%s@%d", o.App, o.Version.Sequence))
		}
		if orders != nil {
			return strings.Join(orders, " ")
		}
	}
}

func wantEnd(t *testing.T, stream agentStream, want codes.Code) {
	t.Helper()
	for {
		if _, err := stream.Recv(); err != nil {
			if status.Code(err) != want {
				t.Fatalf("the stream ended with %v, want %s", err, want)
			}
			return
		}
	}
}

func TestOnlyWhatDiffersIsSentAndOnlyToItsCluster(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	held, foreign := s.give(server, "held", s.cluster, 1), s.give(server, "theirs", "another-cluster", 1)
	s.give(server, "new", s.cluster, 1)
	foreign.Version.Sequence = 0

	stream := s.dial(server, hello(held, foreign))
	if got := nextOrders(t, stream); got != "shop/new@1" {
		t.Errorf("sent %s", got)
	}
	s.await("one#1 true shop/held=Healthy shop/theirs=Healthy,unclaimed")
	s.give(server, "held", s.cluster, 2)
	if got := nextOrders(t, stream); got != "shop/held@2" {
		t.Errorf("sent %s", got)
	}
}

func TestSilenceIsStaleAndNeverHealthy(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	stream := s.dial(server, hello(s.give(server, "orders", s.cluster, 1)))
	s.await("one#1 true shop/orders=Healthy")
	heard := metav1.NewTime(s.clock.Now()).Rfc3339Copy()

	s.clock.Step(wire.StaleAfter)
	wantEnd(t, stream, codes.DeadlineExceeded)
	if status := s.await("one#1 false shop/orders=Stale"); !status.Link.LastContact.Equal(&heard) || !status.Apps[0].Since.Equal(&heard) {
		t.Errorf("status %+v should be dated %s", status, heard)
	}
}

func TestAStoppedArgoCDMakesItsAppsStale(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	greeting := hello(s.give(server, "orders", s.cluster, 1))
	greeting.Status.Argocd.Reconciling = false
	s.dial(server, greeting)
	s.await("one#1 false shop/orders=Stale")
}

func TestTheNewerStreamWinsOverAHalfOpenOneOnAnotherReplica(t *testing.T) {
	s := newSite(t)
	one, two := s.replica("one"), s.replica("two")
	halfOpen := s.dial(one, hello())
	s.await("one#1 true")
	s.dial(two, hello())
	s.await("two#2 true")
	wantEnd(t, halfOpen, codes.Aborted)
	apitest.Eventually(t, func() error {
		if one.session(s.cluster) != nil {
			return fmt.Errorf("the old session is kept")
		}
		return nil
	})
	s.await("two#2 true")
}

func TestARefusedOrderShowsAsAhead(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	report := s.give(server, "orders", s.cluster, 1)
	report.Version, report.Refused = &towlinev1.Version{Epoch: "e", Sequence: 7}, report.Version
	s.dial(server, hello(report))
	s.await("one#1 true shop/orders=Ahead")
}

func TestAStatusThatWasWipedIsWrittenAgain(t *testing.T) {
	s := newSite(t)
	s.dial(s.replica("one"), hello())
	s.await("one#1 true")
	must(t, s.Status().Patch(t.Context(), &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.cluster}}, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))
	s.await("one#1 true")
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	wantEnd(t, s.dial(server, hello(&towlinev1.Report{App: strings.Repeat("a", 321)})), codes.InvalidArgument)
	var crowd []*towlinev1.Report
	for i := range wire.MaxApps + 1 {
		crowd = append(crowd, &towlinev1.Report{App: fmt.Sprint("shop/", i)})
	}
	wantEnd(t, s.dial(server, hello(crowd...)), codes.ResourceExhausted)

	stream := s.dial(server, hello())
	_, err := stream.Recv()
	must(t, err)
	must(t, s.Delete(t.Context(), &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.cluster}}))
	wantEnd(t, stream, codes.PermissionDenied)
}

// edit changes the site's FleetCluster with a merge patch.
func (s *site) edit(patch string) {
	must(s.t, s.Patch(s.t.Context(), &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.cluster}}, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *site) awaitReason(kind, want string) {
	s.t.Helper()
	apitest.Eventually(s.t, func() error {
		var c v1alpha1.FleetCluster
		must(s.t, s.Get(s.t.Context(), client.ObjectKey{Name: s.cluster}, &c))
		if got := meta.FindStatusCondition(c.Status.Conditions, kind); got == nil || got.Reason != want {
			return fmt.Errorf("%s is %+v, want reason %s", kind, got, want)
		}
		return nil
	})
}
