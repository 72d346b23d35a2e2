package pin

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
)

// Once looks sources up as an app of the namespace would, under the same rules and rate limits, and stops watching them.
func (p *Pins) Once(ctx context.Context, namespace string, sources []render.Source) (map[render.Source]rollout.Resolution, error) {
	a, used, answered := &app{watches: map[render.Source]*watch{}}, map[render.Source]bool{}, make(chan struct{}, 1)
	for _, s := range sources {
		if !used[s] {
			used[s] = true
			p.add(a, &watch{app: types.NamespacedName{Namespace: namespace}, source: s, answered: answered})
		}
	}
	p.retain(a, used)
	defer p.retain(a, nil)
	for {
		found, pending := p.answers(a)
		if pending == nil {
			return found, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the hub could not resolve %s in time; try again, or check the repository", *pending)
		case <-answered:
		}
	}
}

// answers returns the answers, or a source that has none yet.
func (p *Pins) answers(a *app) (map[render.Source]rollout.Resolution, *render.Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := make(map[render.Source]rollout.Resolution, len(a.watches))
	for s, w := range a.watches {
		if w.resolution.Pending {
			return nil, &s
		}
		found[s] = w.resolution
	}
	return found, nil
}
