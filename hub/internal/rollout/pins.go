package rollout

import (
	"errors"
	"fmt"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Resolution is what is known of a source.
type Resolution struct {
	// Pin is the commit, version or digest that was last found, if any.
	Pin string
	// Pending is true while the look-up that the app waits for has not ended.
	Pending bool
	// Err is why the last look-up failed, and Layer is whose fault that was.
	Err   error
	Layer v1alpha1.Layer
}

// lookups sums up the resolutions that a pass used.
type lookups struct {
	pending bool
	// unresolved is the failure that sorts first, so that the same failures give the same status.
	unresolved string
	failed     map[render.Source]Resolution
}

func (p *planner) resolve(s render.Source) Resolution {
	if p.in.Resolve == nil {
		return Resolution{Err: errors.New("pinning is off"), Layer: v1alpha1.LayerRepository}
	}
	r := p.in.Resolve(s)
	p.pending = p.pending || r.Pending
	if r.Err != nil {
		if p.failed == nil {
			p.failed = map[render.Source]Resolution{}
		}
		p.failed[s] = r
		if message := fmt.Sprintf("cannot resolve %s: %v", s, r.Err); p.unresolved == "" || message < p.unresolved {
			p.unresolved = message
		}
	}
	return r
}

// moved reports whether any source of a revision now stands for something else.
func (p *planner) moved(r *ledger.Revision) (moved bool) {
	for _, pin := range r.Pins {
		if found := p.resolve(pin.Source).Pin; found != "" && found != pin.To {
			moved = true // and the rest are still asked, so that they stay watched
		}
	}
	return moved
}

// render returns the Application that a stored revision gives a cluster, or why there is none. A source that no
// cluster has used before is pinned now, which changes nothing for the others.
func (p *planner) render(number int64, cluster string, in render.Inputs) (*towlinev1.Apply, v1alpha1.Outcome) {
	before := p.Ledger.Revision(number)
	after, apply, problem := renderPinning(before, cluster, in, p.resolve)
	if after != before {
		p.Ledger.Put(after)
		p.Changed = true
	}
	return apply, problem
}

// renderPinning also returns the revision, with the pins that were missing.
func renderPinning(r *ledger.Revision, cluster string, in render.Inputs, resolve func(render.Source) Resolution) (*ledger.Revision, *towlinev1.Apply, v1alpha1.Outcome) {
	for {
		apply, err := r.Render(cluster, in)
		missing, unpinned := errors.AsType[*render.UnpinnedError](err)
		switch {
		case err == nil:
			return r, apply, v1alpha1.Outcome{}
		case !unpinned:
			return r, nil, v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerTemplate, Message: err.Error()}
		case len(r.Pins) >= maxPins:
			return r, nil, v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: v1alpha1.LayerTemplate, Message: fmt.Sprintf(
				"the app's clusters name more than %d different branches, tags or ranges, which is the limit; split the app", maxPins)}
		}
		switch found := resolve(missing.Source); {
		case found.Pin != "":
			r = r.WithPin(render.Pin{Source: missing.Source, To: found.Pin})
		case found.Err != nil:
			return r, nil, v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: found.Layer, Message: fmt.Sprintf("cannot resolve %s: %v", missing.Source, found.Err)}
		default:
			return r, nil, v1alpha1.Outcome{State: v1alpha1.AppProgressing, Layer: v1alpha1.LayerRepository, Message: fmt.Sprintf("the hub is resolving %s", missing.Source)}
		}
	}
}

// maxPins bounds the look-ups of one app, since a cluster's own labels can name a branch.
const maxPins = 256
