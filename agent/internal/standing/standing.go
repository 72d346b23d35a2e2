// Package standing joins what the hub asks of a cluster with what its owner allows, and keeps both over a restart.
package standing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	pb "towline.io/towline/proto/towline/v1"
)

// ConfigName is the owner's ConfigMap, in the agent's namespace. Towline never writes it.
const ConfigName = "towline-agent-config"

// Standing is what the agent may do. The zero value is to enforce the hub's orders.
type Standing struct {
	Autonomous bool
	// Locked says that the hub cannot change the mode.
	Locked          bool
	CommandsAllowed bool
	// Suspension says why nothing is written to Argo CD, if that is so.
	Suspension string
	// Problem is what is wrong with the owner's ConfigMap.
	Problem string
}

// Message is the standing as the hub is told it.
func (s Standing) Message(command *pb.CommandResult) *pb.Standing {
	message := &pb.Standing{Mode: pb.Mode_MODE_MANAGED, Locked: s.Locked, CommandsAllowed: s.CommandsAllowed, Command: command}
	if s.Autonomous {
		message.Mode = pb.Mode_MODE_AUTONOMOUS
	}
	return message
}

// Data is the standing as the cluster's owner is shown it.
func (s Standing) Data() map[string]string {
	mode := "Managed"
	if s.Autonomous {
		mode = "Autonomous"
	}
	return map[string]string{
		"mode": mode, "modeLocked": strconv.FormatBool(s.Locked), "suspended": strconv.FormatBool(s.Suspension != ""), "configProblem": s.Problem,
	}
}

// asked is the hub's part.
type asked struct {
	Autonomous bool `json:"autonomous,omitempty"`
	Suspended  bool `json:"suspended,omitempty"`
}

// resolve takes the data of the owner's ConfigMap, and the mode that the agent is in.
func resolve(hub asked, config map[string]string, autonomous bool) Standing {
	s := Standing{Autonomous: hub.Autonomous}
	if hub.Suspended {
		s.Suspension = "an administrator has suspended the cluster"
	}
	var unclear string
	for _, key := range slices.Sorted(maps.Keys(config)) {
		// A value from a file may have a byte order mark and a line ending.
		value := strings.ToLower(strings.Trim(config[key], "\ufeff \t\r\n"))
		switch {
		case key != "mode" && key != "allowCommands":
			unclear = fmt.Sprintf("has the unknown key %.64q; use mode and allowCommands", key)
		case value == "":
		case key == "mode" && (value == "managed" || value == "autonomous"):
			s.Autonomous, s.Locked = value == "autonomous", true
		case key == "mode":
			unclear = "has an unknown mode; use Managed or Autonomous"
		case value == "true" || value == "false":
			s.CommandsAllowed = value == "true"
		default:
			s.Problem = "ConfigMap " + ConfigName + ` has an unknown value for allowCommands; use "true" or "false"`
		}
	}
	if unclear != "" {
		// The owner may have meant either lock, so the agent neither enforces nor lets go.
		problem := "ConfigMap " + ConfigName + " " + unclear
		return Standing{Autonomous: autonomous, Locked: true, Suspension: cmp.Or(s.Suspension, problem), Problem: problem}
	}
	return s
}
