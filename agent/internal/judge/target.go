package judge

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"towline.io/towline/agent/internal/argo"
)

// target is the part of a spec that decides what is compared and synced. status.sync.comparedTo has the same shape.
type target struct {
	Source            json.RawMessage   `json:"source"`
	Sources           []json.RawMessage `json:"sources"`
	Destination       json.RawMessage   `json:"destination"`
	IgnoreDifferences json.RawMessage   `json:"ignoreDifferences"`
	SourceHydrator    *struct{}         `json:"sourceHydrator"`
	SyncPolicy        struct {
		Automated *struct {
			Enabled    *bool `json:"enabled"`
			Prune      bool  `json:"prune"`
			AllowEmpty bool  `json:"allowEmpty"`
		} `json:"automated"`
		SyncOptions []string        `json:"syncOptions"`
		Retry       json.RawMessage `json:"retry"`
	} `json:"syncPolicy"`
}

// parseTarget gives an empty target for absent JSON, and that matches no spec that Argo CD accepts.
func parseTarget(raw json.RawMessage) target {
	var t target
	_ = json.Unmarshal(raw, &t)
	return t
}

func (t target) automated() bool {
	a := t.SyncPolicy.Automated
	return a != nil && (a.Enabled == nil || *a.Enabled)
}

func (t target) sources() []json.RawMessage {
	if len(t.Sources) > 0 {
		return t.Sources
	}
	return []json.RawMessage{t.Source}
}

func (t target) revisions(r argo.Revisions) []string {
	if len(t.Sources) > 0 {
		return r.Revisions
	}
	return []string{r.Revision}
}

// sameSources has nothing to compare under a hydrator, where Argo CD derives the source.
func (t target) sameSources(other target) bool {
	return t.SourceHydrator != nil || slices.EqualFunc(t.sources(), other.sources(), argo.Same)
}

func (t target) comparedIn(compared target) bool {
	return t.sameSources(compared) &&
		argo.Same(t.Destination, compared.Destination) &&
		argo.Same(t.IgnoreDifferences, compared.IgnoreDifferences)
}

func (t target) sourcesOf(result *argo.SyncResult) bool {
	return t.sameSources(target{Source: result.Source, Sources: result.Sources})
}

func (t target) syncedIn(result *argo.SyncResult, compared argo.Revisions) bool {
	return result != nil && t.sourcesOf(result) && slices.Equal(t.revisions(result.Revisions), t.revisions(compared))
}

var commit = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)

func (t target) pinnedTo(revisions []string) bool {
	return slices.EqualFunc(t.sources(), revisions, func(raw json.RawMessage, revision string) bool {
		var source struct {
			TargetRevision string `json:"targetRevision"`
		}
		_ = json.Unmarshal(raw, &source)
		return !commit.MatchString(source.TargetRevision) || strings.EqualFold(source.TargetRevision, revision)
	})
}
