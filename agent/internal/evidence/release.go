package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
	pb "towline.io/towline/proto/towline/v1"
)

// maxListed bounds each list of resources or syncs.
const maxListed = 20

type spec struct {
	Source      source
	Sources     []source
	Destination struct{ Namespace string }
}

type source struct{ RepoURL, Path, Chart, TargetRevision string }

func parseSpec(raw json.RawMessage) (s spec) {
	_ = json.Unmarshal(raw, &s) // Argo CD compares no such spec, and the verdict says so
	if len(s.Sources) == 0 {
		s.Sources = []source{s.Source}
	}
	return s
}

func revisions(r argo.Revisions) string { return cmp.Or(strings.Join(r.Revisions, ", "), r.Revision) }

func proveSource(app *argo.Application, desired json.RawMessage) (p answer.Proof) {
	for i, s := range parseSpec(desired).Sources {
		subject := fmt.Sprintf("source %d", i+1)
		p.Note(subject, "repository", judge.Clean(s.RepoURL))
		p.Note(subject, "path", s.Path)
		p.Note(subject, "chart", s.Chart)
		p.Note(subject, "ordered revision", s.TargetRevision)
	}
	// The agent's own probes ask for refreshes, so one that is pending does not make the status old.
	switch {
	case !judge.Compared(app, desired, true):
		return p.Conclude(answer.Unproven, "Argo CD has not compared what was ordered")
	case judge.Uncomparable(app) != "":
		return p.Conclude(answer.Failed, "Argo CD cannot render or compare what was ordered")
	}
	rendered := 0
	for _, r := range app.Status.Resources {
		if !r.RequiresPruning {
			rendered++
		}
	}
	revision := revisions(app.Status.Sync.Revisions)
	p.Note("render", "revision", revision)
	p.Note("render", "tool", cmp.Or(strings.Join(app.Status.SourceTypes, ", "), app.Status.SourceType))
	p.Note("render", "resources", rendered)
	p.Note("render", "compared at", app.Status.ReconciledAt)
	return p.Conclude(answer.Proven, "Argo CD has rendered %s", revision)
}

func proveSync(app *argo.Application, desired json.RawMessage) (p answer.Proof) {
	differing := 0
	for _, r := range app.Status.Resources {
		if r.Status != "OutOfSync" {
			continue
		}
		if differing++; differing <= maxListed {
			p.Note(answer.Resource{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String(), "diff", r.Status)
		}
	}
	p.Note("diff", "resources that differ", differing)
	op, history := app.Status.OperationState, app.Status.History
	if op != nil {
		p.Note("last sync", "phase", op.Phase)
		p.Note("last sync", "started at", op.StartedAt)
	}
	for _, past := range history[max(0, len(history)-maxListed):] {
		subject := fmt.Sprintf("sync %d", past.ID)
		p.Note(subject, "revision", revisions(past.Revisions))
		p.Note(subject, "finished at", past.FinishedAt)
		p.Note(subject, "started by", past.InitiatedBy.Username)
	}
	switch verdict := judge.Application(app, desired, true); {
	case !judge.Compared(app, desired, true) || judge.Uncomparable(app) != "":
		return p.Conclude(answer.Unproven, "there is no diff against what was ordered")
	case verdict.State == pb.State_STATE_FAILED && verdict.Layer != pb.Layer_LAYER_WORKLOAD:
		return p.Conclude(answer.Failed, "the sync has failed")
	case app.Operation != nil || op != nil && !op.Failed() && op.Phase != "Succeeded":
		return p.Conclude(answer.Unproven, "a sync is running")
	case app.Status.Sync.Status == "OutOfSync":
		return p.Conclude(answer.Failed, "the cluster differs from what was rendered")
	case app.Status.Sync.Status != "Synced":
		return p.Conclude(answer.Unproven, "Argo CD does not know whether the cluster differs")
	}
	return p.Conclude(answer.Proven, "Argo CD finds no difference from what was rendered")
}
