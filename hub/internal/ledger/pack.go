package ledger

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"
)

// clusters yields the clusters of the groups in turn. A byte for each avoids naming it a second time, which would
// double the payload.
func (p *payload) clusters(yield func(int, string) bool) {
	i := 0
	for _, g := range p.Groups {
		for _, name := range g.Clusters {
			if !yield(i, name) {
				return
			}
			i++
		}
	}
}

func (p *payload) packWaves() {
	if len(p.Rollout.Waves) == 0 {
		return
	}
	p.Outside, p.Waves = maps.Clone(p.Rollout.Waves), make([]byte, len(p.Members))
	for i, name := range p.clusters {
		if index, listed := p.Outside[name]; listed {
			p.Waves[i] = byte(index + 1)
		}
		delete(p.Outside, name)
	}
}

func (p *payload) unpackWaves() {
	p.Rollout.Waves = map[string]int{}
	maps.Copy(p.Rollout.Waves, p.Outside)
	for i, name := range p.clusters {
		if i < len(p.Waves) && p.Waves[i] > 0 {
			p.Rollout.Waves[name] = int(p.Waves[i]) - 1
		}
	}
}

func (p *payload) packChosen() {
	if len(p.Commanded) == 0 {
		return
	}
	p.Chosen = make([]byte, len(p.Members))
	for i, name := range p.clusters {
		if p.Commanded.Has(name) {
			p.Chosen[i] = 1
		}
	}
}

func (p *payload) unpackChosen() {
	if len(p.Chosen) == 0 {
		return
	}
	p.Commanded = sets.New[string]()
	for i, name := range p.clusters {
		if i < len(p.Chosen) && p.Chosen[i] > 0 {
			p.Commanded.Insert(name)
		}
	}
}
