package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// The bounds of FleetCluster's schema, and of the size of a status in which everything fails.
const (
	maxListed    = 100
	messagesKept = 20
	maxOmitted   = math.MaxInt32 - wire.MaxApps
)

// Describe implements stream.Exchange. What the status has stays until the stream has listed all of it again.
func (e *exchange) Describe(s *v1alpha1.FleetClusterStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.complete {
		projects := s.Local.Projects
		s.Local = summarize(e.entries)
		s.Local.Projects, s.Local.Total, s.Local.Message = projects, s.Local.Total+e.omitted, e.shortfall(s.Mode)
	}
	if s.Mode != v1alpha1.ModeAutonomous {
		s.Local.Projects = nil
	} else if e.projects != nil {
		// A copy, since the API server's answer is decoded into the status.
		s.Local.Projects = (&v1alpha1.Local{Projects: e.projects}).DeepCopy().Projects
	}
	if !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionFresh) {
		stream.MarkLocalStale(&s.Local)
	}
}

func summarize(entries map[string]entry) v1alpha1.Local {
	var well, unwell []v1alpha1.LocalApplication
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		app := entries[name].LocalApplication
		if app.Sync == "Synced" && app.Health == "Healthy" {
			well = append(well, app)
		} else {
			unwell = append(unwell, app)
		}
	}
	listed, left := first(append(unwell, well...), maxListed), messagesKept
	for i := range listed {
		if listed[i].Message != "" {
			if left--; left < 0 {
				listed[i].Message = ""
			}
		}
	}
	slices.SortFunc(listed, func(a, b v1alpha1.LocalApplication) int { return strings.Compare(a.Name, b.Name) })
	return v1alpha1.Local{Total: int32(len(entries)), Healthy: int32(len(well)), Applications: slices.Clone(listed)}
}

// shortfall says what is not reported or not mirrored.
func (e *exchange) shortfall(mode v1alpha1.Mode) string {
	var parts []string
	if e.omitted > 0 {
		parts = append(parts, fmt.Sprintf("%d not reported: the limit is the first %d Applications by name", e.omitted, wire.MaxApps))
	}
	if len(e.obstacles) > 0 && mode == v1alpha1.ModeAutonomous {
		name := slices.Min(slices.Collect(maps.Keys(e.obstacles)))
		parts = append(parts, fmt.Sprintf("%d not mirrored, such as %q: %s", len(e.obstacles), name, e.obstacles[name].reason))
	}
	return wire.Clip(strings.Join(parts, "; "), wire.MaxTextBytes)
}

func applicationOf(e *towlinev1.Entry) v1alpha1.LocalApplication {
	return v1alpha1.LocalApplication{
		Name: e.Name, Project: wire.Clip(e.Project, wire.MaxNameBytes), Sync: verdict(e.Sync), Health: verdict(e.Health),
		Revision: wire.Clip(e.Revision, wire.MaxRevisionBytes), Operation: wire.Clip(e.Operation, wire.MaxWordBytes),
		Message: wire.Clip(e.Message, wire.MaxNoteBytes),
	}
}

func verdict(word string) string { return wire.Clip(cmp.Or(word, unknown), wire.MaxWordBytes) }

// projectsOf never returns nil.
func projectsOf(list *towlinev1.LocalProjects) []v1alpha1.LocalProject {
	patterns := func(all []string) (kept []string) {
		for _, pattern := range first(all, wire.MaxPatterns) {
			kept = append(kept, wire.Clip(pattern, wire.MaxNoteBytes))
		}
		return kept
	}
	projects := []v1alpha1.LocalProject{}
	for _, p := range first(list.Projects, wire.MaxProjects) {
		projects = append(projects, v1alpha1.LocalProject{
			Name: wire.Clip(p.Name, wire.MaxNameBytes), SourceRepos: patterns(p.SourceRepos), Namespaces: patterns(p.Namespaces),
		})
	}
	return projects
}

func first[T any](items []T, limit int) []T { return items[:min(len(items), limit)] }
