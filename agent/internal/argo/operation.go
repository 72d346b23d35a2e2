package argo

import "encoding/json"

// Operation asks Argo CD for a sync.
type Operation struct {
	Sync        Sync            `json:"sync"`
	InitiatedBy Initiator       `json:"initiatedBy"`
	Retry       json.RawMessage `json:"retry,omitempty"`
	Info        []Info          `json:"info,omitempty"`
}

// Info is a note that Argo CD keeps with a sync.
type Info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Sync says what to sync, and how. Argo CD takes none of this from spec.syncPolicy.
type Sync struct {
	Revisions
	Source      json.RawMessage   `json:"source,omitempty"`
	Sources     []json.RawMessage `json:"sources,omitempty"`
	Prune       bool              `json:"prune,omitempty"`
	SyncOptions []string          `json:"syncOptions,omitempty"`

	DryRun       bool            `json:"dryRun,omitempty"`
	Resources    json.RawMessage `json:"resources,omitempty"`
	SyncStrategy json.RawMessage `json:"syncStrategy,omitempty"`
}

// Initiator is who asked for a sync.
type Initiator struct {
	Username string `json:"username,omitempty"`
	// Automated syncs do not pass a window that allows only manual ones.
	Automated bool `json:"automated,omitempty"`
}

// OperationState is the running or the last sync.
type OperationState struct {
	Operation struct {
		Sync struct {
			Prune  bool `json:"prune,omitempty"`
			DryRun bool `json:"dryRun,omitempty"`
		} `json:"sync,omitzero"`
		InitiatedBy Initiator `json:"initiatedBy"`
		Info        []Info    `json:"info,omitempty"`
	} `json:"operation"`
	Phase      string      `json:"phase"`
	Message    string      `json:"message"`
	StartedAt  string      `json:"startedAt"`
	FinishedAt string      `json:"finishedAt"`
	RetryCount int64       `json:"retryCount"`
	SyncResult *SyncResult `json:"syncResult"`
}

// SyncResult says what a sync was of, and how it went.
type SyncResult struct {
	Revisions
	Source    json.RawMessage   `json:"source"`
	Sources   []json.RawMessage `json:"sources"`
	Resources []Resource        `json:"resources"`
}

// PastSync is a sync that succeeded.
type PastSync struct {
	Revisions
	ID          int64     `json:"id"`
	StartedAt   string    `json:"deployStartedAt"`
	FinishedAt  string    `json:"deployedAt"`
	InitiatedBy Initiator `json:"initiatedBy"`
}

// Results returns what the sync has done with each object.
func (o *OperationState) Results() []Resource {
	if o == nil || o.SyncResult == nil {
		return nil
	}
	return o.SyncResult.Resources
}

// Failed reports whether the sync has ended without success.
func (o *OperationState) Failed() bool {
	return o != nil && (o.Phase == "Failed" || o.Phase == "Error")
}

// BetweenRetries reports whether an attempt has failed, and the next has yet to begin.
func (o *OperationState) BetweenRetries() bool {
	return o != nil && o.Phase == "Running" && o.RetryCount > 0 && o.FinishedAt != ""
}

// Syncing reports whether a sync is running that can be terminated.
func (a *Application) Syncing() bool {
	return a.Operation != nil && a.Status.OperationState != nil && a.Status.OperationState.Phase == "Running"
}
