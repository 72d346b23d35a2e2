package ledger

import "towline.io/towline/api/v1alpha1"

// Origin is what the ledger of an Application on the hub remembers of it. The ApplicationSet controller would strip
// a note that was left on the Application itself.
type Origin struct {
	// Cluster is where the Application is delivered. It is empty while the Application is gone or left alone.
	Cluster string `json:"cluster,omitempty"`
	// Current is true if that cluster's order is the Application as it was last seen.
	Current bool `json:"current,omitempty"`
	// Set names the ApplicationSet that owns it, if one does.
	Set    string                 `json:"set,omitempty"`
	Limits v1alpha1.RemovalLimits `json:"limits,omitzero"`
	// Cascade is whether it has Argo CD's resources finalizer, or had when Deleted was set.
	Cascade bool `json:"cascade,omitempty"`
	Deleted bool `json:"deleted,omitempty"`
	// Restored is set from a restore of the ledger until the Application is delivered again.
	Restored bool `json:"restored,omitempty"`
	// Absent has, for each member that is no longer the target, since when, in Unix milliseconds. It is replaced, not changed.
	Absent map[string]int64 `json:"absent,omitempty"`
	// Asked identifies the request that the ledger's command stands for, until that is taken off the Application.
	Asked string `json:"asked,omitempty"`
	// Ended is when that command was seen to have ended, in Unix milliseconds.
	Ended int64 `json:"ended,omitempty"`
}
