// Package lab runs a whole fleet as processes on loopback.
//
// Up starts a supervisor, which owns every other process and runs the stand-ins. Send gives it orders, and Down ends it.
package lab

import (
	"errors"
	"fmt"
	"time"
)

const (
	hubNamespace    = "towline-system"
	argoCDNamespace = "argocd"
	demoNamespace   = "demo"
	agentNamespace  = "open-cluster-management-agent-addon"
	globalSet       = "global"
	// enrollmentName is also that of its Placement.
	enrollmentName = "lab"

	maxSpokes    = 50
	maxSimulated = 15000 // one open file each, in the hub and in towline-sim
	maxReplicas  = 10
)

// Options describe a lab.
type Options struct {
	Dir          string
	Spokes       int
	Simulated    int
	HubReplicas  int
	CertLifetime time.Duration
	// OCMBin is a folder of OCM's own programs, to run in place of the stand-ins.
	OCMBin string
	// Values are the chart's, each as for helm's --set.
	Values []string
	// Faults puts a proxy between Towline's programs and their API servers, and has simulated spokes keep a journal.
	Faults bool
	// ApplicationSets runs Argo CD's ApplicationSet controller and API server on the hub.
	ApplicationSets bool
	// Receipts has the simulated spokes log all that they are sent, in logs/sim-receipts.log.
	Receipts bool
}

// Validate refuses a lab that is past its limits.
func (o Options) Validate() error {
	within := func(flag string, n, least, most int) error {
		if n < least || n > most {
			return fmt.Errorf("%s is %d; give a number from %d to %d", flag, n, least, most)
		}
		return nil
	}
	err := errors.Join(
		within("--spokes", o.Spokes, 0, maxSpokes),
		within("--simulated", o.Simulated, 0, maxSimulated),
		within("--hub-replicas", o.HubReplicas, 1, maxReplicas),
	)
	if o.CertLifetime < time.Minute { // the hub refuses less
		err = errors.Join(err, fmt.Errorf("--cert-lifetime is %s; give 1m or more, such as 24h", o.CertLifetime))
	}
	return err
}

func (o Options) spokeNames() []string     { return numbered("spoke-%d", o.Spokes) }
func (o Options) simulatedNames() []string { return numbered("sim-%05d", o.Simulated) }
func (o Options) replicaNames() []string   { return numbered("hub-%d", o.HubReplicas) }

func (o Options) needsArgoCD() bool { return o.Spokes > 0 || o.ApplicationSets }

// patience bounds a start that neither fails nor finishes.
func (o Options) patience() time.Duration {
	return 5*time.Minute + time.Duration(o.Spokes)*20*time.Second + time.Duration(o.Simulated)*300*time.Millisecond
}

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i+1)
	}
	return names
}
