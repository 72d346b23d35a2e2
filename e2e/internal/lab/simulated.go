package lab

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"towline.io/towline/e2e/internal/process"
)

const (
	simulatorName = "sim"
	// maxBalanced is how many simulated links the balancer carries. Each costs the supervisor two open files.
	maxBalanced = 2000
)

// simulatedFleet is what the supervisor knows of the simulated spokes. Their links' faults are files that towline-sim reads.
type simulatedFleet struct {
	// apiCut has a key for each cluster that cannot reach the hub's API.
	apiCut sync.Map
}

func (f *simulatedFleet) isAPICut(cluster string) bool {
	_, cut := f.apiCut.Load(cluster)
	return cut
}

func (s *supervisor) startSimulated(ctx context.Context) error {
	if s.Simulated == 0 {
		return nil
	}
	dir, names := s.dir.state(simulatorName), s.simulatedNames()
	err := errors.Join(
		os.MkdirAll(s.dir.state(simulatorName, "faults"), 0o700),
		os.WriteFile(s.dir.state(simulatorName, "clusters"), []byte(strings.Join(names, "\n")+"\n"), 0o600),
	)
	if err != nil {
		return err
	}
	if err := s.joinSimulated(ctx, names, dir); err != nil {
		return err
	}
	hub := s.advertise
	if s.HubReplicas == 1 || s.Simulated > maxBalanced {
		hub = s.replicas[0].address
	}
	return s.keepRunning(func() process.Command {
		return process.Command{Name: simulatorName, Path: s.programs["towline-sim"], Args: []string{"--hub=" + hub, "--dir=" + dir}}
	})
}

// setSimulatedFault gives a cluster the fault of that name, or none for Heal.
func (s *supervisor) setSimulatedFault(cluster string, verb Verb) error {
	path := s.dir.state(simulatorName, "faults", cluster)
	if verb == Heal {
		return os.RemoveAll(path)
	}
	draft := s.dir.state(simulatorName, "fault-"+cluster)
	if err := os.WriteFile(draft, []byte(verb), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
