package spoke

import (
	"bytes"
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
)

// Supplier keeps what Applications need before they are written. Its methods are called with none of the spoke's
// locks held, from several goroutines, and must not wait for I/O.
type Supplier interface {
	// Lacks returns what to report while an Application with these needs must wait, or the zero value if it need not.
	// The supplier calls Spoke.Wake when the answer may have changed.
	Lacks(argo.Needs) judge.Verdict
	// Changed says that Spoke.Stance or Spoke.Uses may have changed.
	Changed()
	// Release lets go of everything and leaves it in place: the cluster is leaving, or is autonomous.
	Release()
	// Released reports whether that is done. The supplier calls Spoke.Wake when it is.
	Released() bool
}

// Stance is what the agent may do. The zero value is to enforce.
type Stance struct {
	// Autonomous holds nothing, and takes nothing from the hub.
	Autonomous bool
	// Suspended writes nothing to Argo CD, but to let go.
	Suspended bool
}

// SetSupplier is to be called before Run.
func (s *Spoke) SetSupplier(supplier Supplier) { s.supplier = supplier }

// OnLocal is to be called before Run. changed is given each version of each Application that Towline does not own, and
// nil once it is gone or owned. It must neither block nor change the Application, which is the cache's own.
func (s *Spoke) OnLocal(changed func(name string, live *argo.Application)) { s.onLocal = changed }

// Listed is closed once every Application has been seen, and Stance and Uses can be believed.
func (s *Spoke) Listed() <-chan struct{} { return s.listed }

// Stance is up to date as soon as the hub's settings have been handed over.
func (s *Spoke) Stance() Stance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stance{Autonomous: s.standing.Autonomous, Suspended: s.standing.Suspension != ""}
}

// Wake has every app looked at again.
func (s *Spoke) Wake() {
	s.wakeAll()
	s.queue.Add(endOfRelease)
}

// Uses returns the needs of every Application on the cluster, whoever owns it, and of those that are ordered.
func (s *Spoke) Uses() []argo.Needs {
	var specs []json.RawMessage
	s.mu.Lock()
	for _, a := range s.apps {
		if a.order.desired != nil {
			specs = append(specs, json.RawMessage(a.order.desired.Spec))
		}
		if a.uses != "" {
			specs = append(specs, json.RawMessage(a.uses))
		}
	}
	s.mu.Unlock()
	for _, object := range s.cached.List() {
		specs = append(specs, object.(*argo.Application).Spec)
	}
	var uses []argo.Needs
	seen := sets.New[string]()
	for _, spec := range specs {
		if needs := argo.NeedsOf(spec); !seen.Has(needs.String()) {
			seen.Insert(needs.String())
			uses = append(uses, needs)
		}
	}
	return uses
}

// tell passes on a change to an Application. old or live is nil if there was, or is, none.
func (s *Spoke) tell(old, live *argo.Application) {
	switch {
	case live != nil && Owner(live) == "":
		s.onLocal(live.Name, live)
	case old != nil && Owner(old) == "":
		s.onLocal(old.Name, nil)
	}
	if old == nil || live == nil || !bytes.Equal(old.Spec, live.Spec) {
		s.supplier.Changed()
	}
}

type noSupplier struct{}

func (noSupplier) Lacks(argo.Needs) judge.Verdict { return judge.Verdict{} }
func (noSupplier) Changed()                       {}
func (noSupplier) Release()                       {}
func (noSupplier) Released() bool                 { return true }
