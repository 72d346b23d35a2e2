package ledger

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"k8s.io/utils/lru"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// rendersKept covers the regions and sizes that a fleet's clusters differ by.
const rendersKept = 64

// Revision is one version of an app's template, with its sources pinned. It is never changed.
type Revision struct {
	Number int64 `json:"number"`
	Content
	Pins []render.Pin `json:"pins,omitempty"`

	compile  sync.Once
	template *render.Template
	err      error
	renders  *lru.Cache
	// failures is by cluster. One that fails is given nothing, so every pass asks again, and failing can take a whole budget.
	failures *lru.Cache
}

// Content is the part of a FleetApplication that decides what clusters run.
type Content struct {
	// Name is the FleetApplication's.
	Name      string                       `json:"name"`
	Template  v1alpha1.ApplicationTemplate `json:"template"`
	Overrides []v1alpha1.Override          `json:"overrides,omitempty"`
	Checks    []v1alpha1.Check             `json:"checks,omitempty"`
	Adopt     bool                         `json:"adopt,omitempty"`
	// Pinned is false if each cluster resolves the sources for itself.
	Pinned bool `json:"pinned,omitempty"`
	// Literal is true for an Application on the hub, in which "{{" is only text.
	Literal bool `json:"literal,omitempty"`
}

// ContentOf returns the content of an app's current spec.
func ContentOf(app *v1alpha1.FleetApplication, pinned bool) Content {
	return Content{Name: app.Name, Template: app.Spec.Template, Overrides: app.Spec.Overrides, Checks: app.Spec.Checks, Adopt: app.Spec.Adopt, Pinned: pinned}
}

// Equal compares by encoding, which is the form that survives storage.
func (c Content) Equal(other Content) bool {
	return bytes.Equal(mustJSON(c), mustJSON(other))
}

// WithPin returns the revision with one more pin.
func (r *Revision) WithPin(pin render.Pin) *Revision {
	next := &Revision{Number: r.Number, Content: r.Content, Pins: append(slices.Clip(r.Pins), pin)}
	next.compile.Do(func() {
		next.template, next.err = r.Compiled()
		next.renders, next.failures = lru.New(rendersKept), lru.New(MaxClusters)
	})
	return next
}

// PinOf returns a source's pin, or "". The revision may be nil.
func (r *Revision) PinOf(s render.Source) string {
	if r != nil {
		for _, pin := range r.Pins {
			if pin.Source == s {
				return pin.To
			}
		}
	}
	return ""
}

// Compiled returns the revision's template, or why it is invalid.
func (r *Revision) Compiled() (*render.Template, error) {
	r.compile.Do(func() {
		if r.Literal {
			r.template, r.err = render.Literal(r.Name, r.Template)
		} else {
			r.template, r.err = render.Compile(r.Name, r.Template, r.Overrides)
		}
		r.renders, r.failures = lru.New(rendersKept), lru.New(MaxClusters)
	})
	return r.template, r.err
}

type rendered struct {
	apply *towlinev1.Apply
	err   error
}

type failure struct {
	in  render.Inputs
	err error
}

// Render returns the Application for a cluster. The result is shared: do not change it.
func (r *Revision) Render(cluster string, in render.Inputs) (*towlinev1.Apply, error) {
	template, err := r.Compiled()
	if err != nil {
		return nil, err
	}
	if hit, ok := r.failures.Get(cluster); ok && hit.(failure).in.Equal(in) {
		return nil, hit.(failure).err
	}
	apply, err := r.render(template, cluster, in)
	if err != nil {
		r.failures.Add(cluster, failure{in, err})
	}
	return apply, err
}

func (r *Revision) render(template *render.Template, cluster string, in render.Inputs) (*towlinev1.Apply, error) {
	finish := render.Finish{Checks: r.Checks, Adopt: r.Adopt}
	if r.Pinned {
		finish.PinOf = r.PinOf
	}
	if template.UsesName() {
		return template.Render(cluster, in, finish)
	}
	key := string(mustJSON(in))
	if hit, ok := r.renders.Get(key); ok {
		return hit.(rendered).apply, hit.(rendered).err
	}
	apply, err := template.Render(cluster, in, finish)
	r.renders.Add(key, rendered{apply, err})
	return apply, err
}

// mustJSON encodes a value of this package, all of which came from JSON.
func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
