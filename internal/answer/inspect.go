package answer

import (
	"fmt"
	"path"
	"slices"
	"time"

	"towline.io/towline/api/v1alpha1"
)

// Resource names an object on a cluster.
type Resource struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String is Kind/namespace/name, or Kind/name.
func (r Resource) String() string { return path.Join(r.Kind, r.Namespace, r.Name) }

// IsSecret reports whether the object is a Secret, whose values must not leave its cluster.
func (r Resource) IsSecret() bool { return r.Group == "" && r.Kind == "Secret" }

// Clusters is how an app stands on each cluster that its ledger names, by name.
type Clusters struct {
	Clusters []Cluster `json:"clusters"`
}

// Cluster is how an app stands on one cluster.
type Cluster struct {
	Name  string            `json:"name"`
	State v1alpha1.AppState `json:"state"`
	Layer v1alpha1.Layer    `json:"layer,omitempty"`
	// Message is left out for the last clusters if the answer would not fit.
	Message string `json:"message,omitempty"`
	// Revision is what the ledger gave the cluster, and zero for one that is leaving.
	Revision int64 `json:"revision,omitempty"`
}

// Notes say what an answer lacks, and why.
type Notes struct {
	Notes []string `json:"notes,omitempty"`
}

// Notef adds a note, unless it is there already.
func (n *Notes) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(n.Notes, note) {
		n.Notes = append(n.Notes, note)
	}
}

// Tree is an app's resources, each followed by what it owns.
type Tree struct {
	Sync   string `json:"sync"`
	Health string `json:"health"`
	Nodes  []Node `json:"nodes"`
	Notes
}

// Node is an object in a Tree.
type Node struct {
	Resource
	// Depth is 0 for the app's own resources. Any other belongs to the nearest earlier node that is one less deep.
	Depth   int      `json:"depth"`
	Sync    string   `json:"sync,omitempty"`
	Health  string   `json:"health,omitempty"`
	Message string   `json:"message,omitempty"`
	Images  []string `json:"images,omitempty"`
}

// Logs are the last lines of an app's containers.
type Logs struct {
	Containers []Log `json:"containers"`
	Notes
}

// Log is the last lines of one container.
type Log struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Container string   `json:"container"`
	Lines     []string `json:"lines"`
}

// Events are about an app's objects, oldest first.
type Events struct {
	Events []Event `json:"events"`
	Notes
}

// Event is a Kubernetes Event.
type Event struct {
	Object Resource `json:"object"`
	// LastSeen is by the cluster's clock.
	LastSeen time.Time `json:"lastSeen"`
	Count    int32     `json:"count"`
	Type     string    `json:"type"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
}

// Diff is what a sync would change.
type Diff struct {
	// Sync is Argo CD's verdict on the whole app.
	Sync    string   `json:"sync"`
	Changes []Change `json:"changes"`
	Notes
}

// Change is a resource that is OutOfSync.
type Change struct {
	Resource
	// Action is create, update or prune.
	Action string `json:"action"`
	// Lines are a unified diff of its YAML, from live to desired.
	Lines []string `json:"lines,omitempty"`
}
