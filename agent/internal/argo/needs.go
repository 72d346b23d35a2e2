package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Needs is what must be on a cluster for Argo CD to work on an Application.
type Needs struct {
	Project string
	// Repositories are the sources' URLs as the spec spells them, sorted.
	Repositories []string
}

// NeedsOf reads as much of a spec as is well formed.
func NeedsOf(spec json.RawMessage) Needs {
	type source struct {
		RepoURL string `json:"repoURL"`
	}
	var fields struct {
		Project        string   `json:"project"`
		Source         source   `json:"source"`
		Sources        []source `json:"sources"`
		SourceHydrator struct {
			DrySource source `json:"drySource"`
		} `json:"sourceHydrator"`
	}
	_ = json.Unmarshal(spec, &fields)
	needs := Needs{Project: cmp.Or(fields.Project, "default")}
	for _, s := range append(fields.Sources, fields.Source, fields.SourceHydrator.DrySource) {
		if s.RepoURL != "" {
			needs.Repositories = append(needs.Repositories, s.RepoURL)
		}
	}
	slices.Sort(needs.Repositories)
	needs.Repositories = slices.Compact(needs.Repositories)
	return needs
}

// String is equal for equal needs. It may hold a credential that someone has put in a URL.
func (n Needs) String() string { return fmt.Sprintf("%q%q", n.Project, n.Repositories) }
