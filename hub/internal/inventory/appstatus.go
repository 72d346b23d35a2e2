package inventory

import (
	"fmt"
	"strconv"
	"time"

	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// appStatus has the shape of the status of Argo CD's Application, whoever owns that.
type appStatus struct {
	Sync           syncStatus      `json:"sync"`
	Health         health          `json:"health"`
	Conditions     []condition     `json:"conditions,omitempty"`
	OperationState *operationState `json:"operationState,omitempty"`
	Resources      []resource      `json:"resources,omitempty"`
	// A mirror has none of the rest.
	ReconciledAt string     `json:"reconciledAt,omitempty"`
	History      []pastSync `json:"history,omitempty"`
	SourceType   string     `json:"sourceType,omitempty"`
	SourceTypes  []string   `json:"sourceTypes,omitempty"`
	Summary      *summary   `json:"summary,omitempty"`
}

type summary struct {
	Images []string `json:"images,omitempty"`
}

type pastSync struct {
	ID              int64     `json:"id"`
	Revision        string    `json:"revision,omitempty"`
	Revisions       []string  `json:"revisions,omitempty"`
	DeployStartedAt string    `json:"deployStartedAt,omitempty"`
	DeployedAt      string    `json:"deployedAt"`
	InitiatedBy     initiator `json:"initiatedBy"`
}

type initiator struct {
	Automated bool   `json:"automated,omitempty"`
	Username  string `json:"username,omitempty"`
}

type info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type resourceResult struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Status    string `json:"status,omitempty"`
	Message   string `json:"message,omitempty"`
	HookType  string `json:"hookType,omitempty"`
	HookPhase string `json:"hookPhase,omitempty"`
	SyncPhase string `json:"syncPhase,omitempty"`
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
	Type               string `json:"type"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime,omitempty"`
}

// writtenWhenSkipped reports whether the hub's Argo CD writes a type of condition even on an Application that it skips.
func writtenWhenSkipped(kind string) bool {
	return kind == "InvalidSpecError" || kind == "UnknownError"
}

type operationState struct {
	Operation struct {
		InitiatedBy initiator `json:"initiatedBy"`
		Info        []info    `json:"info,omitempty"`
		Sync        struct {
			Prune  bool `json:"prune,omitempty"`
			DryRun bool `json:"dryRun,omitempty"`
		} `json:"sync"`
	} `json:"operation"`
	Phase      string      `json:"phase"`
	Message    string      `json:"message,omitempty"`
	StartedAt  string      `json:"startedAt"`
	FinishedAt string      `json:"finishedAt,omitempty"`
	RetryCount int64       `json:"retryCount,omitempty"`
	SyncResult *syncResult `json:"syncResult,omitempty"`
}

type syncResult struct {
	Revision  string           `json:"revision"`
	Revisions []string         `json:"revisions,omitempty"`
	Resources []resourceResult `json:"resources,omitempty"`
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
	Hook            bool    `json:"hook,omitempty"`
	SyncWave        int64   `json:"syncWave,omitempty"`
}

const (
	// maxResources bounds each list of them. One that is empty on the wire is not in JSON.
	maxResources = 4096
	// infoCommand names the note with the sequence of the command that asked for a sync.
	infoCommand = "Towline command"
)

func statusOf(s *towlinev1.ApplicationStatus) appStatus {
	status := appStatus{
		Sync: syncStatus{Status: verdict(s.GetSync())}, Health: health{Status: verdict(s.GetHealth())}, OperationState: operationOf(s.GetOperation()),
	}
	status.Sync.Revision, status.Sync.Revisions = oneOrMany(s.GetRevisions())
	for _, c := range first(s.GetConditions(), wire.MaxConditions) {
		status.Conditions = append(status.Conditions, condition{Type: c.Type, Message: c.Message})
	}
	if omitted := s.GetOmittedResources(); omitted > 0 {
		status.Conditions = append(status.Conditions, condition{
			Type: "OmittedResourcesWarning", Message: fmt.Sprintf("%d more resources are listed only on the cluster", omitted),
		})
	}
	for _, r := range first(s.GetResources(), maxResources) {
		shown := resource{
			Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name,
			Status: r.Sync, RequiresPruning: r.RequiresPruning, Hook: r.Hook, SyncWave: r.SyncWave,
		}
		if r.Health != "" {
			shown.Health = &health{r.Health, r.Message}
		}
		status.Resources = append(status.Resources, shown)
	}
	for _, past := range first(s.GetHistory(), wire.MaxHistory) {
		status.History = append(status.History, pastSyncOf(past))
	}
	if images := first(s.GetImages(), wire.MaxImages); len(images) > 0 {
		status.Summary = &summary{images}
	}
	status.SourceType, status.SourceTypes = oneOrMany(s.GetSourceTypes())
	return status
}

func pastSyncOf(p *towlinev1.PastSync) pastSync {
	past := pastSync{ID: p.Id, DeployedAt: timestamp(p.Finished), InitiatedBy: initiator{p.Automated, p.Username}}
	if p.Started != 0 {
		past.DeployStartedAt = timestamp(p.Started)
	}
	past.Revision, past.Revisions = oneOrMany(p.Revisions)
	return past
}

func operationOf(o *towlinev1.Operation) *operationState {
	if o == nil {
		return nil
	}
	state := &operationState{Phase: o.Phase, Message: o.Message, StartedAt: timestamp(o.Started), RetryCount: o.Retries}
	state.Operation.InitiatedBy = initiator{o.Automated, o.Username}
	state.Operation.Sync.Prune, state.Operation.Sync.DryRun = o.Prune, o.DryRun
	if o.Command != 0 {
		state.Operation.Info = []info{{infoCommand, strconv.FormatInt(o.Command, 10)}}
	}
	if o.Finished != 0 {
		state.FinishedAt = timestamp(o.Finished)
	}
	if len(o.Revisions)+len(o.Results) > 0 {
		state.SyncResult = &syncResult{}
		state.SyncResult.Revision, state.SyncResult.Revisions = oneOrMany(o.Revisions)
	}
	for _, r := range first(o.Results, maxResources) {
		state.SyncResult.Resources = append(state.SyncResult.Resources, resourceResult{
			Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name,
			Status: r.Status, Message: r.Message, HookType: r.HookType, HookPhase: r.HookPhase, SyncPhase: r.SyncPhase,
		})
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
