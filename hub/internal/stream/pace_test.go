package stream

import (
	"errors"
	"testing"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestOnlyALongRunOfWritesRests(t *testing.T) {
	var p pace
	now := time.Now()
	for _, step := range []struct {
		name            string
		length, every   time.Duration
		reportsPerWrite int
		want            time.Duration
	}{
		{"single changes", time.Minute, 100 * time.Millisecond, 1, 0},
		{"a burst", runGrace, minWriteGap, 5, 0},
		{"flapping", time.Minute, minWriteGap, 100, maxRest},
		{"one change after it", minWriteGap, minWriteGap, 1, 0},
	} {
		for end := now.Add(step.length); now.Before(end); {
			now = now.Add(max(step.every, p.restUntil.Sub(now)))
			p.reports = step.reportsPerWrite
			p.wrote(now, 0)
		}
		if got := max(p.restUntil.Sub(now), 0); got != step.want {
			t.Errorf("%s: rests for %s, want %s", step.name, got, step.want)
		}
	}
}

func TestARestHoldsReportsBackButNotStaleness(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	report := s.give(server, "orders", s.cluster, 1)
	stream := s.dial(server, hello(report))
	s.await("one#1 true shop/orders=Healthy")
	session := server.session(s.cluster)
	report.State = towlinev1.State_STATE_FAILED
	setPace(t, session, func(p *pace) { p.restUntil = s.clock.Now().Add(maxRest) })
	must(t, session.absorb(&towlinev1.Status{Reports: []*towlinev1.Report{report}}))
	must(t, server.writeStatus(t.Context(), s.cluster))
	s.await("one#1 true shop/orders=Healthy")

	must(t, stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Status{Status: &towlinev1.Status{Argocd: &towlinev1.ArgoCD{}}}}))
	s.await("one#1 false shop/orders=Stale")
}

func TestOnlyAcknowledgementsWaitForAVerdict(t *testing.T) {
	type status = v1alpha1.FleetClusterStatus
	app := func(name string, sequence int64, state v1alpha1.AppState) v1alpha1.AppStatus {
		return v1alpha1.AppStatus{Name: name, Sequence: sequence, Outcome: v1alpha1.Outcome{State: state}}
	}
	current := status{Apps: []v1alpha1.AppStatus{app("a", 1, v1alpha1.AppHealthy), app("b", 1, v1alpha1.AppHealthy)}}
	for name, tc := range map[string]struct {
		also  func(*status)
		waits bool
	}{
		"nothing else": {func(*status) {}, true},
		"a new app":    {func(s *status) { s.Apps = append(s.Apps, app("c", 1, v1alpha1.AppProgressing)) }, true},
		"a verdict":    {func(s *status) { s.Apps[1] = app("b", 2, v1alpha1.AppFailed) }, false},
		"a relapse":    {func(s *status) { s.Apps[1].State = v1alpha1.AppProgressing }, false},
		"a lost app":   {func(s *status) { s.Apps = s.Apps[:1] }, false},
		"an answer":    {func(s *status) { s.Apps[0].Command.Sequence = 7 }, false},
		"a new claim":  {func(s *status) { s.Link.Claim++ }, false},
	} {
		next := *current.DeepCopy()
		next.Apps[0] = app("a", 2, v1alpha1.AppProgressing)
		tc.also(&next)
		if got := onlyAcknowledges(current, next); got != tc.waits {
			t.Errorf("an acknowledgement and %s: waits is %t", name, got)
		}
	}
}

func TestTheEndOfASkipOrARefusalDoesNotWait(t *testing.T) {
	for _, state := range []v1alpha1.AppState{v1alpha1.AppSkipped, v1alpha1.AppAhead} {
		was := v1alpha1.AppStatus{Sequence: 1, Outcome: v1alpha1.Outcome{State: state}}
		if acknowledges(was, v1alpha1.AppStatus{Sequence: 2, Outcome: v1alpha1.Outcome{State: v1alpha1.AppProgressing}}) {
			t.Errorf("the hub would go on taking the app for %s", state)
		}
	}
}

func TestAnAcknowledgementWaitsButStalenessDoesNot(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	stream := s.dial(server, hello(s.give(server, "orders", s.cluster, 1)))
	s.await("one#1 true shop/orders=Healthy")
	session := server.session(s.cluster)
	setPace(t, session, func(p *pace) { p.acksAt = s.clock.Now().Add(time.Hour) })
	report := s.give(server, "orders", s.cluster, 2)
	report.State = towlinev1.State_STATE_PROGRESSING
	must(t, session.absorb(&towlinev1.Status{Reports: []*towlinev1.Report{report}}))
	must(t, server.writeStatus(t.Context(), s.cluster))
	s.await("one#1 true shop/orders=Healthy")

	must(t, stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Status{Status: &towlinev1.Status{Argocd: &towlinev1.ArgoCD{}}}}))
	s.await("one#1 false shop/orders=Stale")
}

// setPace waits until the first write has been noted, which would undo the change.
func setPace(t *testing.T, s *session, change func(*pace)) {
	t.Helper()
	apitest.Eventually(t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.number == 0 {
			return errors.New("not yet claimed")
		}
		change(&s.pace)
		return nil
	})
}
