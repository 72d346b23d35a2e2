package spoke

import (
	"strings"
	"time"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/standing"
	pb "towline.io/towline/proto/towline/v1"
)

// annotationBreakGlass, set by someone on the cluster, stops the agent from writing to that Application.
const annotationBreakGlass = "towline.io/break-glass"

// OnStanding is to be called before Run. changed must not block.
func (s *Spoke) OnStanding(changed func(standing.Standing)) { s.onStanding = changed }

// Settle takes the hub's settings. They hold for the orders that follow.
func (s *Spoke) Settle(settings *pb.ClusterSettings) {
	s.keeper.Ask(settings)
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := s.local.request.Or(settings.GetCommand(), time.Now()); next != s.local.request {
		s.local.request, s.local.name = next, settings.GetApplication()
		s.queue.Add(localCommand)
	}
}

// restand acts on the keeper's standing.
func (s *Spoke) restand() {
	s.restanding.Lock()
	defer s.restanding.Unlock()
	is, known := s.keeper.Standing()
	if !known {
		return
	}
	s.mu.Lock()
	was := s.standing
	s.standing = is
	if is.Autonomous && !was.Autonomous && s.isListed() {
		s.letGoOfAll()
	}
	s.publishStanding()
	s.mu.Unlock()
	s.onStanding(is)
	if is == was {
		return
	}
	s.log.Info("standing changed", "autonomous", is.Autonomous, "locked", is.Locked, "commandsAllowed", is.CommandsAllowed, "suspension", is.Suspension)
	if is.Problem != "" && is.Problem != was.Problem {
		s.log.Warn(is.Problem)
	}
	switch {
	case is.Autonomous && !was.Autonomous:
		s.supplier.Release()
	case was.Autonomous && !is.Autonomous:
		s.outbox.Reopen() // the hub takes it that the orders that were ignored have arrived
	}
	s.supplier.Changed()
	s.wakeAll()
}

func (s *Spoke) publishStanding() { s.outbox.SetStanding(s.standing.Message(s.local.result)) }

// spared is why the agent leaves an Application as it is.
type spared string

func (s spared) Error() string { return string(s) }

// mayWrite takes the version that would be written to, or nil for an Application that would be made.
func (s *Spoke) mayWrite(live *argo.Application) error {
	s.mu.Lock()
	suspension := s.standing.Suspension
	s.mu.Unlock()
	switch {
	case suspension != "":
		return spared(suspension)
	case live == nil || !glassBroken(live):
		return nil
	}
	why := "not enforced until annotation " + annotationBreakGlass + " is removed from Application " + live.Name
	if reason := live.Annotations[annotationBreakGlass]; reason != "" {
		why += ": " + reason
	}
	return spared(why)
}

func glassBroken(live *argo.Application) bool {
	reason, set := live.Annotations[annotationBreakGlass]
	return set && !strings.EqualFold(reason, "false")
}

// mayEnforce is asked first, so that an app that needs no write also shows that it is not enforced.
func (s *Spoke) mayEnforce(a *app) error {
	err := s.mayWrite(nil)
	for _, live := range s.owned(a.record.App) {
		if err == nil {
			err = s.mayWrite(live)
		}
		if err != nil && live.Annotations[annotationDigest] == a.record.Desired.Digest {
			a.accepted = a.record.Desired
		}
	}
	return err
}
