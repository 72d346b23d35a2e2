package stream

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func reporting(reports ...*towlinev1.Report) *towlinev1.AgentMessage {
	return &towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Status{Status: &towlinev1.Status{Reports: reports}}}
}

func crowdOf(apps int, state towlinev1.State) (reports []*towlinev1.Report) {
	for i := range apps {
		reports = append(reports, &towlinev1.Report{App: fmt.Sprint("crowd/", i), State: state, Version: &towlinev1.Version{Epoch: "0123456789abcdef"}})
	}
	return reports
}

func (s *site) awaitApp(name, message string) {
	s.t.Helper()
	apitest.Eventually(s.t, func() error {
		var c v1alpha1.FleetCluster
		must(s.t, s.Get(s.t.Context(), client.ObjectKey{Name: s.cluster}, &c))
		if !slices.ContainsFunc(c.Status.Apps, func(a v1alpha1.AppStatus) bool {
			return a.Name == name && a.State == v1alpha1.AppFailed && a.Message == message
		}) {
			return fmt.Errorf("%s has not failed with %q", name, message)
		}
		return nil
	})
}

// pausingClock tells the test of each pause in reading.
type pausingClock struct {
	asyncClock
	pauses chan time.Duration
}

func (c pausingClock) After(d time.Duration) <-chan time.Time {
	defer func() { c.pauses <- d }()
	return c.asyncClock.After(d)
}

func TestAFloodIsPacedAndDelaysNoOrderAndLosesNoReport(t *testing.T) {
	s := newSite(t)
	mgr, server := s.assemble("one")
	pauses := make(chan time.Duration, 100)
	server.clock = pausingClock{s.clock, pauses}
	hubtest.Start(t, mgr)
	const apps, seconds = 500, 35
	// The flood repeats the Hello, so that no write of it is followed by a rest once the clock stands still.
	stream, start := s.dial(server, hello(crowdOf(apps, towlinev1.State_STATE_PROGRESSING)...)), s.clock.Now()
	go func() {
		for range (reportBurst+seconds*reportsPerSecond)/apps - 1 {
			_ = stream.Send(reporting(crowdOf(apps, towlinev1.State_STATE_PROGRESSING)...)) // a failure shows in the status
		}
		_ = stream.Send(reporting(&towlinev1.Report{App: "crowd/0", State: towlinev1.State_STATE_FAILED, Message: "last"}))
	}()

	pause := <-pauses
	s.give(server, "orders", s.cluster, 1)
	if got := nextOrders(t, stream); got != "shop/orders@1" {
		t.Errorf("sent %s while it was not reading", got)
	}
	session := server.session(s.cluster)
	for last := false; !last; {
		s.clock.Step(pause)
		select {
		case pause = <-pauses:
		case <-session.ctx.Done():
			t.Fatal("the stream has ended")
		}
		session.mu.Lock()
		last = session.reports["crowd/0"].GetMessage() == "last"
		session.mu.Unlock()
	}
	if took := s.clock.Since(start); took < seconds*time.Second || took > (seconds+2)*time.Second {
		t.Errorf("the flood was read in %s, want %d s", took, seconds)
	}
	s.awaitApp("crowd/0", "last")
	// The agent's heartbeats were stuck behind its reports, and yet it has heard from the hub.
	for beats := 0; beats < seconds/int(wire.HeartbeatInterval.Seconds()); {
		message, err := stream.Recv()
		if must(t, err); message.GetHeartbeat() != nil {
			beats++
		}
	}

	if debt := server.gateOf("another").debt(s.clock.Now()); debt > 0 {
		t.Errorf("another cluster would wait for %s", debt)
	}
}

func TestDebtIsKeptAndPastItsCeilingEndsEveryStream(t *testing.T) {
	s := newSite(t)
	mgr, server := s.assemble("one")
	pauses := make(chan time.Duration, 100)
	server.clock = pausingClock{s.clock, pauses}
	hubtest.Start(t, mgr)
	refused := hello(&towlinev1.Report{App: strings.Repeat("a", ledger.MaxKeyBytes+1)})
	refused.Status.Dropped = make([]string, 50_000)
	wantEnd(t, s.dial(server, refused), codes.InvalidArgument)

	second := s.dial(server, refused)
	if pause := <-pauses; pause != maxPause || maxPause+wire.HeartbeatInterval >= wire.StaleAfter {
		t.Errorf("paused for %s", pause)
	}
	s.clock.Step(maxPause)
	wantEnd(t, second, codes.InvalidArgument)
	wantEnd(t, s.dial(server, hello()), codes.ResourceExhausted)

	s.clock.Step(time.Minute)
	s.dial(server, hello())
	s.await("one#1 true")
}

func TestUnfinishedHellosMakeWayForNewerOnes(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	open := s.dial(server, hello())
	s.await("one#1 true")
	unfinished := hello()
	unfinished.Continued = 1
	var streams []agentStream
	for range maxUngreeted + 1 {
		stream := s.dial(server, unfinished)
		_, err := stream.Recv()
		must(t, err)
		streams = append(streams, stream)
	}
	wantEnd(t, streams[0], codes.Aborted)
	s.give(server, "orders", s.cluster, 1)
	nextOrders(t, open)
	s.dial(server, hello())
	s.await("one#2 true")
}

func TestASlowHelloIsAnsweredAndCountsAsOne(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	held := s.give(server, "held", s.cluster, 1)
	s.give(server, "new", s.cluster, 1)
	greeting := hello()
	greeting.Continued = 3
	stream := s.dial(server, greeting)
	for _, part := range []*towlinev1.AgentMessage{reporting(), reporting(), reporting(held)} {
		if message, err := stream.Recv(); message.GetHeartbeat() == nil {
			t.Fatalf("%v, %v", message, err)
		}
		s.clock.Step(wire.StaleAfter / 2)
		must(t, stream.Send(part))
	}
	if got := nextOrders(t, stream); got != "shop/new@1" {
		t.Errorf("sent %s", got)
	}
	s.await("one#1 true shop/held=Healthy")

	// The agent's heartbeat is behind its reports.
	s.clock.Step(wire.HeartbeatInterval)
	must(t, stream.Send(reporting(held)))
	if message, err := stream.Recv(); message.GetHeartbeat() == nil {
		t.Fatalf("%v, %v", message, err)
	}
}

func TestAMessageThatExpandsIsRefusedByName(t *testing.T) {
	s := newSite(t)
	conn, err := grpc.NewClient(s.replica("one").Listener.Addr().String(),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{s.agentPair}, RootCAs: s.roots})))
	must(t, err)
	defer conn.Close()
	for want, message := range map[string]*towlinev1.AgentMessage{
		"larger than max":       reporting(&towlinev1.Report{Message: strings.Repeat("a", 4*wire.MaxMessageBytes)}),
		"may have 100000 parts": reporting(slices.Repeat([]*towlinev1.Report{{}}, 200_000)...),
	} {
		stream, err := towlinev1.NewLinkServiceClient(conn).Connect(t.Context(), grpc.WaitForReady(true), grpc.UseCompressor(gzip.Name))
		must(t, err)
		_ = stream.Send(message) // Recv says why
		if _, err := stream.Recv(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFullAgentsRefusalIsShownAndKeepsTheStream(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	refusal := s.give(server, "orders", s.cluster, 1)
	refusal.State, refusal.Message = towlinev1.State_STATE_FAILED, "no room"
	crowd := crowdOf(wire.MaxApps, towlinev1.State_STATE_REMOVED)
	stream := s.dial(server, hello(crowd...))
	must(t, stream.Send(reporting(append([]*towlinev1.Report{refusal}, crowd...)...)))
	s.await("one#1 true shop/orders=Failed")
	refusal.Message = "still no room"
	must(t, stream.Send(reporting(refusal)))
	s.awaitApp("shop/orders", "still no room")
}

// FuzzAgentMessage checks that the API server accepts the status that follows from anything that the hub takes in.
// One that it did not would leave the cluster's last verdict standing.
func FuzzAgentMessage(f *testing.F) {
	long := strings.Repeat("é", 300)
	result := &towlinev1.CommandResult{Sequence: -1, State: towlinev1.CommandState_COMMAND_STATE_FAILED, Message: long}
	for _, seed := range []*towlinev1.Hello{
		hello(crowdOf(3, towlinev1.State_STATE_HEALTHY)...),
		hello(&towlinev1.Report{}),
		hello(&towlinev1.Report{App: "a/b", State: 99, Layer: 99}, &towlinev1.Report{App: "a/c", State: towlinev1.State_STATE_FAILED, Message: long, Command: result}),
		{MinProtocol: 1, MaxProtocol: 9, AgentVersion: long, AgentImage: long, TrustedCas: []string{"a", "a", "", long}},
		{MinProtocol: 1, MaxProtocol: 1, Status: &towlinev1.Status{
			Dropped: []string{"a/b"}, Released: true, Argocd: &towlinev1.ArgoCD{Message: long}, Standing: &towlinev1.Standing{Mode: 9, Command: result},
			Installation: &towlinev1.Installation{Components: []*towlinev1.Component{{}, {Name: "a"}, {Name: "a"}, {Name: long, Reason: long, Version: long, Message: long}}},
		}},
	} {
		data, err := proto.Marshal(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	c, err := client.New(api.Config, client.Options{})
	if err != nil {
		f.Fatal(err)
	}
	cluster := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{GenerateName: "fuzz-"}}
	if err := v1alpha1.AddToScheme(c.Scheme()); err != nil {
		f.Fatal(err)
	}
	if err := c.Create(f.Context(), cluster); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var greeting towlinev1.Hello
		if proto.Unmarshal(data, &greeting) != nil {
			return
		}
		now := time.Now()
		s := newSession(&Server{Options: Options{Replica: "one", Ledgers: &ledger.Store{}}, clock: clocktesting.NewFakeClock(now)}, cluster.Name, nil, now)
		protocol, err := negotiate(&greeting)
		if err != nil || s.absorb(greeting.Status) != nil {
			return
		}
		s.agent = agentOf(&greeting, protocol, metav1.NewTime(now))
		next, seen, _ := s.observe(cluster.DeepCopy())
		next.Status = describe(next.Status, seen, now)
		for _, app := range next.Status.Apps {
			if !app.Unclaimed || app.State == v1alpha1.AppHealthy && !greeting.Status.GetArgocd().GetReconciling() {
				t.Errorf("with no ledger, and Argo CD %v: %+v", greeting.Status.GetArgocd(), app)
			}
		}
		must(t, c.Status().Update(t.Context(), next, client.DryRunAll))
	})
}
