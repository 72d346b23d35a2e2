package answer

import (
	"path"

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
	// Revision is what the ledger gave the cluster.
	Revision string `json:"revision,omitempty"`
}
