package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// readMemory comes after the bursts, so that the programs have done their work.
func (p *pair) readMemory(r *rig, _ context.Context) ([]Figure, error) {
	process := "agent-" + realSpoke
	if p.viaOCM {
		process = "ocm-work-" + realSpoke
	}
	agent, agentErr := r.memory(process, "VmRSS")
	peak, peakErr := r.memory(process, "VmHWM")
	figures := p.result(
		Figure{Name: "agent.memory", Title: "Agent's resident memory", Unit: "MiB", Value: agent}.atMost(50),
		Figure{Name: "agent.peakMemory", Title: "Agent's resident memory, peak", Unit: "MiB", Value: peak})
	hub, hubErr := r.memory("hub-1", "VmRSS")
	if !p.viaOCM {
		figures = append(figures, Figure{Name: "hub.memory", Title: "Hub's resident memory", Unit: "MiB", Value: hub})
	}
	return figures, errors.Join(agentErr, peakErr, hubErr)
}

// memory returns a field of /proc/PID/status for one of the lab's processes, in MiB.
func (r *rig) memory(process, field string) (float64, error) {
	pid, err := r.read(filepath.Join("pids", process))
	if err != nil {
		return 0, err
	}
	status, err := os.ReadFile(filepath.Join("/proc", pid, "status"))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read %s of %s: %w", field, process, err)
	}
	return kib / 1024, nil
}
