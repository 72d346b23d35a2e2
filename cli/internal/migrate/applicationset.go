package migrate

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *State) setOf(app *application) *applicationSet {
	if owner := metav1.GetControllerOf(app); owner != nil && owner.Kind == applicationSets.kind {
		return s.sets[key{Namespace: app.Namespace, Name: owner.Name}]
	}
	return nil
}

// preserve keeps an ApplicationSet's controller from reverting these keys. Its template stays as it is, so that its
// Applications can move one at a time. The record has the keys that were added.
func preserve(set *applicationSet, wanted keys) *Write {
	return edit(applicationSets, set, func(set *applicationSet) {
		added, _ := recordOn[keys](set)
		add := func(preserved, added *[]string, wanted []string) (changed bool) {
			for _, name := range wanted {
				if !slices.Contains(*preserved, name) {
					*preserved, changed = append(*preserved, name), true
					*added = slices.Compact(slices.Sorted(slices.Values(append(*added, name))))
				}
			}
			return changed
		}
		labels := add(&set.Spec.PreservedFields.Labels, &added.Labels, wanted.Labels)
		if add(&set.Spec.PreservedFields.Annotations, &added.Annotations, wanted.Annotations) || labels {
			setRecord(&set.ObjectMeta, added)
		}
	})
}

// restoreSets undoes preserve, once an ApplicationSet has no marked Application.
func (p *planner) restoreSets() {
	leaving, kept := map[*applicationSet]bool{}, map[*applicationSet]bool{}
	for _, app := range p.apps {
		if _, marked := recordOn[marks](app); marked {
			set := p.setOf(app)
			leaving[set], kept[set] = true, kept[set] || p.staying[app]
		}
	}
	for _, set := range p.sets.sorted() {
		added, found := recordOn[keys](set)
		if !found || kept[set] {
			continue
		}
		t := Track{Subject: subject(applicationSets, set)}
		t.await(!leaving[set], "its Applications to go back")
		t.do("restore preservedFields", edit(applicationSets, set, func(set *applicationSet) {
			fields := &set.Spec.PreservedFields
			*fields = keys{without(fields.Labels, added.Labels), without(fields.Annotations, added.Annotations)}
			delete(set.Annotations, annotationRecord)
		}))
		p.add(t)
	}
}

func without(all, unwanted []string) (rest []string) {
	for _, name := range all {
		if !slices.Contains(unwanted, name) {
			rest = append(rest, name)
		}
	}
	return rest
}

func subject(r resource, object metav1.Object) string { return r.kind + " " + keyOf(object).String() }
