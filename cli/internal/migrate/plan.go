// Package migrate moves Applications from RHACM's pull and push models to Towline, and back.
//
// Observe reads the hub, Next says what is left to do from that alone, and each Write applies only to the version that
// was read. What is needed to go back is recorded by the write that changes it. So a run can stop anywhere, and the
// next one can go either way.
package migrate

import (
	"fmt"
	"slices"
	"time"
)

// Options say what to move, and which way.
type Options struct {
	// Namespace is where Towline runs.
	Namespace string
	// Clusters are the ones to move; none means all.
	Clusters []string
	Back     bool
	// RemoveAddon lets agent mode's addon be deleted, which uninstalls the Argo CD that it brought.
	RemoveAddon bool
	// Now is recorded when agents are stopped, to tell a cluster's answer from its earlier ones.
	Now time.Time
}

func (o Options) covers(cluster string) bool {
	return len(o.Clusters) == 0 || slices.Contains(o.Clusters, cluster)
}

// Plan is what is left to do.
type Plan struct {
	Tracks []Track
	// Refusals say what cannot be moved, and Notes what is left to a person.
	Refusals, Notes []string
	// Revocable is what no Application needs once the tracks have ended.
	Revocable []Credential
	// AgentsLeft is true if agent mode's agents will then still run beside Towline's.
	AgentsLeft bool
}

// A Track is the remaining steps of one object, in order. Only the first is due.
type Track struct {
	Subject string
	Steps   []Step
}

// A Step is a write or, without one, a wait.
type Step struct {
	Says  string
	Write *Write
}

// do adds a step, unless there is nothing to write.
func (t *Track) do(says string, w *Write) {
	if w != nil {
		t.Steps = append(t.Steps, Step{says, w})
	}
}

// await adds a wait, unless it is over.
func (t *Track) await(over bool, what string) {
	if !over {
		t.Steps = append(t.Steps, Step{Says: "wait for " + what})
	}
}

// Due returns the tracks that begin with a write, but only one for each object: the others would conflict.
func (p Plan) Due() (due []Track) {
	seen := map[target]bool{}
	for _, t := range p.Tracks {
		if w := t.Steps[0].Write; w != nil && !seen[w.target] {
			seen[w.target] = true
			due = append(due, t)
		}
	}
	return due
}

type planner struct {
	*State
	Options
	plan Plan
	// enrolling has the clusters that a GitOpsCluster's enrollment takes.
	enrolling map[string]bool
	// staying has the Applications that this run does not move.
	staying map[*application]bool
}

// Next plans the rest of a migration.
func Next(s *State, o Options) (Plan, error) {
	for _, name := range o.Clusters {
		if s.managed[key{Name: name}] == nil {
			return Plan{}, fmt.Errorf("ManagedCluster %q not found; \"kubectl get managedclusters\" lists them", name)
		}
	}
	p := &planner{State: s, Options: o, enrolling: map[string]bool{}, staying: map[*application]bool{}}
	if o.Back {
		p.giveBack(p.restartAgents())
		p.restoreSets()
	} else {
		p.enrol()
		p.retireAgents(p.takeOver())
		p.listCredentials()
	}
	return p.plan, nil
}

// add reports whether the track has any step left.
func (p *planner) add(t Track) bool {
	if len(t.Steps) > 0 {
		p.plan.Tracks = append(p.plan.Tracks, t)
	}
	return len(t.Steps) > 0
}

func (p *planner) refuse(subject, why string) {
	p.plan.Refusals = append(p.plan.Refusals, subject+": "+why)
}

func (p *planner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.plan.Notes, text) {
		p.plan.Notes = append(p.plan.Notes, text)
	}
}
