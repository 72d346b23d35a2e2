package supply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	kindProject    = towlinev1.SupplyKind_SUPPLY_KIND_PROJECT
	kindRepository = towlinev1.SupplyKind_SUPPLY_KIND_REPOSITORY

	maxProjectBytes = 256 << 10
)

// due returns what the agent lacks. Secrets come first: only a missing project holds an Application back.
func (e *exchange) due() []*towlinev1.Supply {
	cluster := e.topic.Fleet.Cluster(e.cluster)
	_, secretsErr := e.topic.Secrets.Read()
	_, projectsErr := e.topic.Projects.Read()
	if errors.Is(secretsErr, argocd.ErrLoading) || errors.Is(projectsErr, argocd.ErrLoading) || e.refuses || cluster.Autonomous() {
		return nil
	}
	// A supply that is needed is kept, whether or not the hub can still give it.
	needed := map[key]bool{}
	projects, sources := map[string]*project.Project{}, map[string]render.Source{}
	for _, n := range e.needs {
		needed[key{kindProject, n.project}] = true
		p, err := e.topic.Projects.For(n.namespace, n.project)
		for name, source := range n.sources {
			needed[key{kindRepository, name}], e.sources[name] = true, source
			if other, known := sources[name]; err == nil && (!known || precedes(source, other)) {
				sources[name] = source
			}
		}
		if _, has := e.held[key{kindProject, n.project}]; has && err != nil {
			// An app that has lost the right to a project still runs in it, and must feel what it forbids.
			p, err = e.topic.Projects.For(e.topic.Projects.Namespace(), n.project)
		}
		if err == nil {
			projects[n.project] = p
		}
	}
	return slices.Concat(e.dueRepositories(sources, needed), e.dueProjects(projects, cluster), e.dueWithdrawals(needed))
}

// precedes chooses between two spellings of a repository, the same way on every replica.
func precedes(a, b render.Source) bool {
	return cmp.Or(cmp.Compare(a.RepoURL, b.RepoURL), cmp.Compare(a.Chart, b.Chart)) < 0
}

// dueRepositories gives only the admitted sources, and revokes any. It adds what it revokes to needed, since an
// ordinary withdrawal would replace the revocation.
func (e *exchange) dueRepositories(admitted map[string]render.Source, needed map[key]bool) (due []*towlinev1.Supply) {
	for name, source := range e.sources {
		id := key{kindRepository, name}
		held, has := e.held[id]
		kept := held
		if !has {
			kept, has = e.withdrawn[id]
		}
		chosen, admit := admitted[name]
		if admit {
			source = chosen
		} else if !has {
			delete(e.sources, name)
			continue
		}
		switch o := e.topic.offer(name, source); {
		case admit && o.supply != nil:
			if o.replaces(held) {
				due = append(due, o.supply)
			}
		case has && o.revokes(kept):
			due, needed[id] = append(due, withdrawal(id, true)), true
		}
	}
	return due
}

func (e *exchange) dueProjects(projects map[string]*project.Project, cluster fleet.Cluster) (due []*towlinev1.Supply) {
	for name, p := range projects {
		id := key{kindProject, name}
		if e.translated[id] == (translation{p, e.held[id]}) {
			continue
		}
		s := translate(name, p, cluster)
		if e.translated[id] = (translation{p, s.Digest}); s.Digest != e.held[id] {
			due = append(due, s)
		}
	}
	return due
}

func (e *exchange) dueWithdrawals(needed map[key]bool) (due []*towlinev1.Supply) {
	for id := range e.held {
		if e.complete && !needed[id] {
			due = append(due, withdrawal(id, false))
		}
	}
	return due
}

func withdrawal(id key, atOnce bool) *towlinev1.Supply {
	return &towlinev1.Supply{Kind: id.kind, Name: id.name, Action: &towlinev1.Supply_Withdrawal{Withdrawal: &towlinev1.Withdrawal{AtOnce: atOnce}}}
}

func translate(name string, p *project.Project, cluster fleet.Cluster) *towlinev1.Supply {
	translated := &towlinev1.Project{Spec: p.Translate(cluster), AllowLocal: p.AllowsLocal()}
	if len(translated.Spec) > maxProjectBytes {
		translated.Spec, translated.Problem = nil, fmt.Sprintf("its spec is over the limit of %d KiB", maxProjectBytes>>10)
	}
	return &towlinev1.Supply{
		Kind: kindProject, Name: name, Action: &towlinev1.Supply_Project{Project: translated},
		Digest: digest(translated.Spec, translated.AllowLocal, translated.Problem),
	}
}
