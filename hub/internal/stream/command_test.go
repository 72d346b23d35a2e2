package stream

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestAReplacedCommandIsWithdrawnFromAClusterThatIsNoLongerChosen(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	report := s.give(server, "orders", s.cluster, 1)
	stream := s.dial(server, hello(report))
	s.await("one#1 true shop/orders=Healthy")
	issue := func(sequence int64, clusters ...string) {
		prev, err := server.Ledgers.Get(ledger.ParseApp(report.App))
		must(t, err)
		l := prev.Clone()
		l.Command = command.Command{Sequence: sequence, Expires: s.clock.Now().Add(time.Hour).UnixMilli(), Verb: v1alpha1.VerbSync, Prune: true}
		l.Commanded = sets.New(clusters...)
		must(t, server.Ledgers.Save(t.Context(), prev, l))
	}
	holds := func(sequence int64, state towlinev1.State) {
		report.State, report.Command = state, &towlinev1.CommandResult{Sequence: sequence, State: towlinev1.CommandState_COMMAND_STATE_PENDING}
		must(t, stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Status{Status: &towlinev1.Status{Reports: []*towlinev1.Report{report}}}}))
	}
	wantSent := func(sequence int64, runs bool) {
		t.Helper()
		for {
			message, err := stream.Recv()
			must(t, err)
			for _, o := range message.GetOrders().GetOrders() {
				if c := o.GetCommand(); c.GetSequence() >= sequence {
					if c.Sequence != sequence || (c.Verb != nil) != runs || (c.TimeoutMillis > 0) != runs {
						t.Fatalf("sent %v", c)
					}
					return
				}
			}
		}
	}

	issue(10, s.cluster)
	wantSent(10, true)
	holds(10, towlinev1.State_STATE_WAITING)
	s.await("one#1 true shop/orders=Waiting")
	issue(11)
	wantSent(11, false)

	// The answer crosses the newer command.
	issue(12, s.cluster)
	wantSent(12, true)
	issue(13)
	wantSent(13, false)
	holds(12, towlinev1.State_STATE_HEALTHY)
	wantSent(13, false)
}

func TestALocalCommandDatedAheadStaysRejectedWhenItsTimeComes(t *testing.T) {
	noon := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	c := fleet.Cluster{Fleet: &v1alpha1.FleetCluster{}}
	c.Fleet.Annotations = map[string]string{v1alpha1.AnnotationCommand: `{"issued":"2030-01-07T12:00:00.000000Z","verb":"Sync","application":"a"}`}
	first := settings{}.follow(c, noon.Add(-3*time.Hour))
	sameStream := first.follow(c, noon)
	c.Fleet.Status.Command = first.outcome(nil)
	for _, s := range []settings{sameStream, settings{}.follow(c, noon)} {
		if sent, shown := s.message(nil, noon).Command, s.outcome(nil); sent != nil || shown.State != v1alpha1.CommandRefused {
			t.Errorf("sent %v and showed %+v", sent, shown)
		}
	}
	c.Fleet.Annotations[v1alpha1.AnnotationCommand] = `{"issued":"2030-01-07T12:00:00.001000Z","verb":"Sync","application":"a"}`
	if first.follow(c, noon).message(nil, noon).Command == nil {
		t.Error("the next command is not sent")
	}
}
