package inventory

import (
	"fmt"
	"time"

	towlinev1 "towline.io/towline/proto/towline/v1"
)

// appStatus has the shape of the status of Argo CD's Application, whoever owns that.
type appStatus struct {
	Sync           syncStatus      `json:"sync"`
	Health         health          `json:"health"`
	Conditions     []condition     `json:"conditions,omitempty"`
	OperationState *operationState `json:"operationState,omitempty"`
	Resources      []resource      `json:"resources,omitempty"`
}

type syncStatus struct {
	Status    string   `json:"status"`
	Revision  string   `json:"revision,omitempty"`
	Revisions []string `json:"revisions,omitempty"`
}

type health struct {
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

type operationState struct {
	Operation struct {
		InitiatedBy struct {
			Automated bool `json:"automated,omitempty"`
		} `json:"initiatedBy"`
	} `json:"operation"`
	Phase      string      `json:"phase"`
	Message    string      `json:"message,omitempty"`
	StartedAt  string      `json:"startedAt"`
	FinishedAt string      `json:"finishedAt,omitempty"`
	RetryCount int64       `json:"retryCount,omitempty"`
	SyncResult *syncResult `json:"syncResult,omitempty"`
}

type syncResult struct {
	Revision  string   `json:"revision"`
	Revisions []string `json:"revisions,omitempty"`
}

type resource struct {
	Group           string  `json:"group,omitempty"`
	Version         string  `json:"version,omitempty"`
	Kind            string  `json:"kind,omitempty"`
	Namespace       string  `json:"namespace,omitempty"`
	Name            string  `json:"name,omitempty"`
	Status          string  `json:"status,omitempty"`
	Health          *health `json:"health,omitempty"`
	RequiresPruning bool    `json:"requiresPruning,omitempty"`
}

func statusOf(s *towlinev1.ApplicationStatus) appStatus {
	status := appStatus{
		Sync: syncStatus{Status: verdict(s.GetSync())}, Health: health{Status: verdict(s.GetHealth())}, OperationState: operationOf(s.GetOperation()),
	}
	status.Sync.Revision, status.Sync.Revisions = oneOrMany(s.GetRevisions())
	for _, c := range s.GetConditions() {
		status.Conditions = append(status.Conditions, condition{c.Type, c.Message})
	}
	if omitted := s.GetOmittedResources(); omitted > 0 {
		status.Conditions = append(status.Conditions, condition{"OmittedResourcesWarning", fmt.Sprintf("%d more resources are listed only on the cluster", omitted)})
	}
	for _, r := range s.GetResources() {
		shown := resource{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, Status: r.Sync, RequiresPruning: r.RequiresPruning}
		if r.Health != "" {
			shown.Health = &health{r.Health, r.Message}
		}
		status.Resources = append(status.Resources, shown)
	}
	return status
}

func operationOf(o *towlinev1.Operation) *operationState {
	if o == nil {
		return nil
	}
	state := &operationState{Phase: o.Phase, Message: o.Message, StartedAt: timestamp(o.Started), RetryCount: o.Retries}
	state.Operation.InitiatedBy.Automated = o.Automated
	if o.Finished != 0 {
		state.FinishedAt = timestamp(o.Finished)
	}
	if len(o.Revisions) > 0 {
		state.SyncResult = &syncResult{}
		state.SyncResult.Revision, state.SyncResult.Revisions = oneOrMany(o.Revisions)
	}
	return state
}

// oneOrMany follows Argo CD, which has one field for an Application with a source and another for one with several.
func oneOrMany(revisions []string) (string, []string) {
	if len(revisions) == 1 {
		return revisions[0], nil
	}
	return "", revisions
}

func timestamp(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }
