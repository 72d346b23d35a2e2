// Package journal is the format in which simulated spokes record what they do, as lines of JSON.
package journal

import (
	"encoding/json"
	"time"
)

// Event is what an Entry records.
type Event string

const (
	// Start has no cluster: the simulator has started, and every spoke is empty.
	Start Event = "start"
	// Apply and Remove are orders that were obeyed. A repeat is not recorded.
	Apply  Event = "apply"
	Remove Event = "remove"
	// Command is one that was run. The entry's sequence is the command's.
	Command Event = "command"
	// Refuse is an order that would have taken the spoke backwards.
	Refuse Event = "refuse"
	// Release is an app that was let go of and left running.
	Release Event = "release"
)

// Entry is one line. Those of a cluster are in the order in which they happened.
type Entry struct {
	// Time is by the machine's clock, whatever the spoke's own says.
	Time     time.Time       `json:"time"`
	Cluster  string          `json:"cluster,omitempty"`
	App      string          `json:"app,omitempty"`
	Event    Event           `json:"event"`
	Epoch    string          `json:"epoch,omitempty"`
	Sequence int64           `json:"sequence,omitempty"`
	Digest   string          `json:"digest,omitempty"`
	Spec     json.RawMessage `json:"spec,omitempty"`
	Cascade  bool            `json:"cascade,omitempty"`
}
