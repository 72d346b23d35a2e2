// Package argo is the agent's view of an Argo CD Application: the fields that it reads, and what a spec means.
package argo

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Argo CD's annotations.
const (
	AnnotationRefresh       = "argocd.argoproj.io/refresh"
	AnnotationSkipReconcile = "argocd.argoproj.io/skip-reconcile"
	AnnotationTrackingID    = "argocd.argoproj.io/tracking-id"
)

// Application leaves out all that the agent does not read, so it must never be written back whole.
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	// Spec stays JSON because its fields differ between versions of Argo CD.
	Spec      json.RawMessage `json:"spec,omitempty"`
	Operation *struct{}       `json:"operation,omitempty"`
	Status    Status          `json:"status,omitzero"`
}

// Status is what Argo CD last found.
type Status struct {
	Sync struct {
		Revisions
		Status     string          `json:"status"`
		ComparedTo json.RawMessage `json:"comparedTo"`
	} `json:"sync"`
	Health         Health          `json:"health"`
	Conditions     []Condition     `json:"conditions"`
	Resources      []Resource      `json:"resources"`
	OperationState *OperationState `json:"operationState"`
	ReconciledAt   string          `json:"reconciledAt"`
	History        []PastSync      `json:"history"`
	SourceType     string          `json:"sourceType"`
	SourceTypes    []string        `json:"sourceTypes"`
	Summary        struct {
		Images []string `json:"images"`
	} `json:"summary"`
	// Renders says that not every resource is to be pruned. Trim sets it.
	Renders bool `json:"-"`
	// Fingerprint changes with anything that Trim drops. Trim sets it.
	Fingerprint uint64 `json:"-"`
}

// Revisions has one field for an Application with a source, and one for an Application with sources.
type Revisions struct {
	Revision  string   `json:"revision,omitempty"`
	Revisions []string `json:"revisions,omitempty"`
}

// Health is that of an Application or of a resource.
type Health struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// Condition is an error or a warning.
type Condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// Resource is one object of the Application, as compared or as synced.
type Resource struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Status    string `json:"status"`
	Message   string `json:"message"`
	HookPhase string `json:"hookPhase"`
	Health    Health `json:"health"`

	RequiresPruning bool   `json:"requiresPruning"`
	Hook            bool   `json:"hook"`
	HookType        string `json:"hookType"`
	SyncPhase       string `json:"syncPhase"`
	SyncWave        int64  `json:"syncWave"`
}

// Degraded reports whether the resource has failed its health check.
func (r Resource) Degraded() bool { return r.Health.Status == "Degraded" }

// Failed reports whether a sync failed on the resource.
func (r Resource) Failed() bool {
	return r.Status == "SyncFailed" || r.HookPhase == "Failed" || r.HookPhase == "Error"
}

// Trim drops what decoding kept and nothing reads, so that a cached Application does not grow with its resources.
func (a *Application) Trim() {
	a.ManagedFields = nil
	if a.Status.Fingerprint == 0 {
		hash := fnv.New64a()
		dropped := []any{a.Status.Resources, a.Status.OperationState.Results(), a.Status.History, a.Status.Summary}
		_ = json.NewEncoder(hash).Encode(dropped) // neither plain fields nor a hash can fail
		a.Status.Fingerprint = hash.Sum64()
	}
	a.Status.History, a.Status.Summary.Images = nil, nil
	a.Status.Renders = a.Status.Renders || slices.ContainsFunc(a.Status.Resources, func(r Resource) bool { return !r.RequiresPruning })
	a.Status.Resources = firstOf(a.Status.Resources, Resource.Degraded)
	if op := a.Status.OperationState; op != nil && op.SyncResult != nil {
		op.SyncResult.Resources = firstOf(op.SyncResult.Resources, Resource.Failed)
	}
}

func firstOf(resources []Resource, keep func(Resource) bool) []Resource {
	const enough = 8
	var kept []Resource
	for _, r := range resources {
		if keep(r) && len(kept) < enough {
			kept = append(kept, r)
		}
	}
	return kept
}

// Refreshing reports whether Argo CD has yet to answer a request for a refresh.
func (a *Application) Refreshing() bool {
	_, asked := a.Annotations[AnnotationRefresh]
	return asked
}

// LastCompared is the zero time if Argo CD has never compared the Application.
func (a *Application) LastCompared() time.Time {
	at, _ := time.Parse(time.RFC3339, a.Status.ReconciledAt) // the API server has checked it
	return at
}

// Polled reports whether a controller that polls would advance LastCompared. It does not for a spec that it rejects.
func (a *Application) Polled() bool {
	skipped, _ := strconv.ParseBool(a.Annotations[AnnotationSkipReconcile]) // any other value skips nothing
	return !skipped && a.DeletionTimestamp == nil && !slices.ContainsFunc(a.Status.Conditions, func(c Condition) bool {
		return c.Type == "InvalidSpecError" || c.Type == "UnknownError"
	})
}

// ApplicationList is a list of Applications.
type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Application `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (a *Application) DeepCopyObject() runtime.Object { return clone(a) }

// DeepCopyObject implements runtime.Object.
func (l *ApplicationList) DeepCopyObject() runtime.Object { return clone(l) }

// clone cannot fail on these types, which came from JSON. It is slow, and on no path that matters.
func clone[T any](in *T) *T {
	out := new(T)
	data, _ := json.Marshal(in)
	_ = json.Unmarshal(data, out)
	return out
}
