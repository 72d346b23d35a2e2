package stream

import (
	"errors"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var modes = map[towlinev1.Mode]v1alpha1.Mode{
	towlinev1.Mode_MODE_MANAGED:    v1alpha1.ModeManaged,
	towlinev1.Mode_MODE_AUTONOMOUS: v1alpha1.ModeAutonomous,
}

// settings is what a FleetCluster asks of its agent.
type settings struct {
	mode      v1alpha1.Mode
	suspended bool
	command   string
	// rejected is why the command is not sent.
	rejected string
}

// follow returns what the cluster asks now. A command is judged once, and the status carries that over to the next stream.
func (s settings) follow(c fleet.Cluster, now time.Time) settings {
	s.mode, s.suspended = c.WantedMode(), c.Suspended()
	switch asked := c.Fleet.Annotations[v1alpha1.AnnotationCommand]; asked {
	case "":
		s.command, s.rejected = "", ""
	case s.command:
	default:
		_, err := parseLocal(asked, c.Fleet.Status.Command.Message, now)
		s.command, s.rejected = asked, command.Rejection(err)
	}
	return s
}

func (s settings) message(standing *towlinev1.Standing, now time.Time) *towlinev1.ClusterSettings {
	message := &towlinev1.ClusterSettings{Mode: towlinev1.Mode_MODE_MANAGED, Suspended: s.suspended}
	if s.mode == v1alpha1.ModeAutonomous {
		message.Mode = towlinev1.Mode_MODE_AUTONOMOUS
	}
	if request, err := parseLocal(s.command, s.rejected, now); err == nil {
		if message.Command = request.Due(standing.GetCommand(), now); message.Command != nil {
			message.Application = request.Application
		}
	}
	return message
}

func parseLocal(annotation, rejected string, now time.Time) (command.Request, error) {
	request, err := command.Parse(annotation, rejected, now)
	if err == nil && (request.Application == "" || len(request.Clusters) > 0 || !request.Selector.Empty()) {
		err = errors.New("on a FleetCluster it names an application, and no clusters")
	}
	return request, err
}

// outcome is the agent's answer to the cluster's command, or why it was never sent.
func (s settings) outcome(standing *towlinev1.Standing) v1alpha1.CommandOutcome {
	if s.rejected != "" {
		return v1alpha1.CommandOutcome{State: v1alpha1.CommandRefused, Message: s.rejected}
	}
	return command.Outcome(standing.GetCommand())
}

// trimmedResult copies what is known of an answer, so that a long message cannot hold memory.
func trimmedResult(r *towlinev1.CommandResult) *towlinev1.CommandResult {
	if r == nil {
		return nil
	}
	return &towlinev1.CommandResult{Sequence: r.Sequence, State: r.State, Message: wire.Clip(r.Message, wire.MaxTextBytes)}
}
