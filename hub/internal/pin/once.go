package pin

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/render"
)

// Once looks sources up as an app of the namespace would, under the same rules and rate limits, and stops watching them.
// One that has no answer when ctx ends has failed.
func (p *Pins) Once(ctx context.Context, namespace string, sources []render.Source) map[render.Source]rollout.Resolution {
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
		if found, complete := p.answers(a); complete || ctx.Err() != nil {
			return found
		}
		select {
		case <-ctx.Done():
		case <-answered:
		}
	}
}

func (p *Pins) answers(a *app) (found map[render.Source]rollout.Resolution, complete bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, complete = make(map[render.Source]rollout.Resolution, len(a.watches)), true
	for s, w := range a.watches {
		if found[s] = w.resolution; w.resolution.Pending {
			found[s], complete = rollout.Resolution{Err: errors.New("the repository did not answer in time"), Layer: v1alpha1.LayerRepository}, false
		}
	}
	return found, complete
}
