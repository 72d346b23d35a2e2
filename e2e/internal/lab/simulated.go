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
	// largeFleet is the number of simulated spokes from which the lab spends memory to save time.
	largeFleet = 1000
)

// MaxSimulated is the most simulated spokes that a lab may have.
const MaxSimulated = maxSimulated

// SimulatedNames returns the names of a lab's simulated spokes.
func SimulatedNames(count int) []string { return Options{Simulated: count}.simulatedNames() }

func (o Options) large() bool { return o.Simulated >= largeFleet }

// fleetEnv is for the programs around Towline, whose garbage would otherwise take much of a large fleet's cores.
func (o Options) fleetEnv() []string {
	if !o.large() {
		return nil
	}
	return []string{"GOGC=300"}
}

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
	args := []string{"--hub=" + hub, "--dir=" + dir}
	if s.Faults {
		args = append(args, "--journal="+s.dir.log("sim-journal"))
	}
	if s.Receipts {
		args = append(args, "--receipts="+s.dir.log("sim-receipts"))
	}
	return s.keep(process.Command{Name: simulatorName, Path: s.programs["towline-sim"], Env: s.fleetEnv(), Args: args})
}
