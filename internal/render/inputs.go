package render

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Cluster is what a template can see of a ManagedCluster.
type Cluster struct {
	Name                        string
	Labels, Annotations, Claims map[string]string
}

// Inputs is what a render depends on besides the cluster's name. The ledger stores it as JSON; equal inputs marshal alike.
type Inputs struct {
	Labels      map[string]string `json:"l,omitempty"`
	Annotations map[string]string `json:"a,omitempty"`
	Claims      map[string]string `json:"c,omitempty"`
	// Overrides are the indexes of those that matched, in order.
	Overrides []int `json:"o,omitempty"`
}

// Equal reports whether a and b render alike. Nil and empty are the same.
func (a Inputs) Equal(b Inputs) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		maps.Equal(a.Claims, b.Claims) && slices.Equal(a.Overrides, b.Overrides)
}

// Inputs copies from c only what the template and the matching overrides read, so other changes to c move nothing.
func (t *Template) Inputs(c Cluster) Inputs {
	var in Inputs
	in.add(&t.base.uses, c)
	for i := range t.overrides {
		if o := &t.overrides[i]; o.selector.Matches(labels.Set(c.Labels)) {
			in.Overrides = append(in.Overrides, i)
			in.add(&o.uses, c)
		}
	}
	return in
}

// UsesName reports whether a result can depend on the cluster's name. If not, equal Inputs give equal results.
func (t *Template) UsesName() bool {
	return t.base.uses.name || slices.ContainsFunc(t.overrides, func(o override) bool { return o.uses.name })
}

func (a *Inputs) add(u *uses, c Cluster) {
	a.Labels = u.labels.pick(a.Labels, c.Labels)
	a.Annotations = u.annotations.pick(a.Annotations, c.Annotations)
	a.Claims = u.claims.pick(a.Claims, c.Claims)
}

// uses is what a layer reads of a cluster.
type uses struct {
	name                        bool
	labels, annotations, claims keySet
}

// record notes a read of everything at and under path, which starts at the template's root.
func (u *uses) record(path []string) {
	if len(path) < 2 {
		u.name, u.labels.all, u.annotations.all, u.claims.all = true, true, true, true
		return
	}
	switch path[1] {
	case "name":
		u.name = true
	case "labels":
		u.labels.record(path[2:])
	case "annotations":
		u.annotations.record(path[2:])
	case "claims":
		u.claims.record(path[2:])
	}
}

type keySet struct {
	all  bool
	keys []string // sorted
}

func (s *keySet) record(path []string) {
	if len(path) == 0 {
		s.all = true
	} else if i, found := slices.BinarySearch(s.keys, path[0]); !found {
		s.keys = slices.Insert(s.keys, i, path[0])
	}
}

// pick adds the set's entries of from to into, which it allocates only if there are any.
func (s *keySet) pick(into, from map[string]string) map[string]string {
	if s.all && len(from) > 0 {
		return maps.Clone(from)
	}
	for _, key := range s.keys {
		if value, ok := from[key]; ok {
			if into == nil {
				into = map[string]string{}
			}
			into[key] = value
		}
	}
	return into
}
