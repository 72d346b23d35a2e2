package answer

import (
	"fmt"
	"time"
)

// Evidence is what an agent saw of a release, layer by layer.
type Evidence struct {
	// SeenAt is by the cluster's clock.
	SeenAt time.Time `json:"seenAt,omitzero"`
	Layers []Proof   `json:"layers,omitempty"`
}

// EvidenceLayers names the layers, in order.
var EvidenceLayers = [...]string{"Operator", "Instance", "Source", "Sync", "Workload", "Response"}

// Proof is one layer of evidence.
type Proof struct {
	Layer   string  `json:"layer"`
	Verdict Verdict `json:"verdict"`
	Summary string  `json:"summary"`
	Facts   []Fact  `json:"facts,omitempty"`
}

// Fact is one thing that was seen.
type Fact struct {
	Subject string `json:"subject"`
	Name    string `json:"name"`
	Value   string `json:"value"`
}

// Verdict says what a layer's facts amount to.
type Verdict string

// The verdicts.
const (
	// Proven layers were seen to be as the release needs them.
	Proven Verdict = "Proven"
	// Failed layers were seen not to be.
	Failed Verdict = "Failed"
	// Unproven layers could not be seen, or not yet.
	Unproven Verdict = "Unproven"
	// Absent layers were seen not to exist, such as the operator of an Argo CD that has none.
	Absent Verdict = "Absent"
)

// Note adds a fact, unless its value is empty.
func (p *Proof) Note(subject, name string, value any) {
	if text := fmt.Sprint(value); text != "" {
		p.Facts = append(p.Facts, Fact{Subject: subject, Name: name, Value: text})
	}
}

// Conclude returns the proof with its verdict.
func (p Proof) Conclude(verdict Verdict, format string, args ...any) Proof {
	p.Verdict, p.Summary = verdict, fmt.Sprintf(format, args...)
	return p
}
