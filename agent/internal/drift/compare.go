package drift

import (
	"maps"
	"reflect"
	"slices"
)

// maxItems bounds a list that is compared item by item, whose cost grows with the square.
const maxItems = 1000

// change is one value that differs. An absent value is nil.
type change struct {
	path      path
	git, live any
	// order is set for a list that has the same items in another order.
	order []int
}

// lengths counts the items on both sides of a change to a whole list.
func (c change) lengths() (git, live int) {
	gitItems, _ := c.git.([]any)
	liveItems, _ := c.live.([]any)
	return len(gitItems), len(liveItems)
}

// compare returns the deepest values that differ.
func compare(at path, git, live any) []change {
	if reflect.DeepEqual(git, live) {
		return nil
	}
	gitFields, _ := git.(map[string]any)
	liveFields, _ := live.(map[string]any)
	if gitFields != nil && liveFields != nil {
		var changes []change
		for _, key := range union(slices.Collect(maps.Keys(gitFields)), slices.Collect(maps.Keys(liveFields))) {
			changes = append(changes, compare(at.then(step{key: key}), gitFields[key], liveFields[key])...)
		}
		return changes
	}
	gitItems, _ := git.([]any)
	liveItems, _ := live.([]any)
	if max(len(gitItems), len(liveItems)) > maxItems {
		return []change{{path: at, git: git, live: live}}
	}
	if order := reordering(gitItems, liveItems); order != nil {
		return []change{{path: at, git: git, live: live, order: order}}
	}
	var changes []change
	for _, item := range pair(gitItems, liveItems) {
		changes = append(changes, compare(at.then(item), item.in(git), item.in(live))...)
	}
	if changes == nil {
		return []change{{path: at, git: git, live: live}}
	}
	return changes
}

// pair returns steps that take the same item from both lists, or nil if their items cannot be told apart.
func pair(git, live []any) []step {
	var steps []step
	if gitNames, liveNames := names(git), names(live); gitNames != nil && liveNames != nil {
		for _, name := range union(gitNames, liveNames) {
			steps = append(steps, step{isItem: true, name: name})
		}
	} else if len(git) == len(live) {
		for i := range git {
			steps = append(steps, step{isItem: true, index: i})
		}
	}
	return steps
}

// names is nil unless every item has a name of its own.
func names(items []any) []string {
	var all []string
	for _, item := range items {
		all = append(all, nameOf(item))
	}
	if slices.Contains(all, "") || len(union(all, nil)) < len(all) {
		return nil
	}
	return all
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// reordering returns each live item's position in Git, from 1, if that is all that differs but for added defaults.
func reordering(git, live []any) []int {
	if len(git) != len(live) {
		return nil
	}
	var order []int
	taken := make([]bool, len(git))
	for _, item := range live {
		i := 0
		for i < len(git) && (taken[i] || !within(git[i], item)) {
			i++
		}
		if i == len(git) {
			return nil
		}
		taken[i], order = true, append(order, i+1)
	}
	if slices.IsSorted(order) {
		return nil
	}
	return order
}

// within reports whether whole has all that part has.
func within(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		for key, value := range part {
			if !within(value, step{key: key}.in(whole)) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(part, items, within)
	}
	return part == whole
}
