package forecast

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	maxFields     = 20
	maxFieldBytes = 128
)

// public matches the fields whose values are shown. Any other, such as a Helm parameter or a URL, may hold a secret.
var public = regexp.MustCompile(`^spec\.(project|destination\.namespace|(source|sources\[\d+\])\.(path|chart|targetRevision))$`)

// compare lists the fields in which two Applications differ. With none before, it lists only those that are shown.
func compare(before, after *towlinev1.Apply) []answer.FieldChange {
	was, is := flatten(before), flatten(after)
	all := maps.Clone(was)
	maps.Copy(all, is)
	var changes []answer.FieldChange
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if reflect.DeepEqual(was[path], is[path]) {
			continue
		}
		if public.MatchString(path) {
			from, _ := was[path].(string)
			to, _ := is[path].(string)
			changes = append(changes, answer.FieldChange{Path: path, From: wire.Clip(from, maxFieldBytes), To: wire.Clip(to, maxFieldBytes)})
		} else if before != nil {
			changes = append(changes, answer.FieldChange{Path: wire.Clip(path, maxFieldBytes)})
		}
	}
	if before != nil && !slices.EqualFunc(before.GetChecks(), after.GetChecks(), func(a, b *towlinev1.Check) bool { return proto.Equal(a, b) }) {
		changes = append(changes, answer.FieldChange{Path: "checks"})
	}
	if more := len(changes) - maxFields; more > 0 {
		changes = append(changes[:maxFields], answer.FieldChange{Path: fmt.Sprintf("and %d more", more)})
	}
	return changes
}

// flatten returns an Application's values by path.
func flatten(apply *towlinev1.Apply) map[string]any {
	leaves := map[string]any{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		object, _ := node.(map[string]any)
		list, _ := node.([]any)
		if len(object)+len(list) == 0 {
			leaves[path] = node
		}
		for key, child := range object {
			walk(path+"."+key, child)
		}
		for i, child := range list {
			walk(fmt.Sprintf("%s[%d]", path, i), child)
		}
	}
	var spec any
	if json.Unmarshal(apply.GetSpec(), &spec) == nil {
		walk("spec", spec)
	}
	for key, value := range apply.GetLabels() {
		leaves["metadata.labels."+key] = value
	}
	for key, value := range apply.GetAnnotations() {
		leaves["metadata.annotations."+key] = value
	}
	leaves["adopt"] = apply.GetAdopt()
	return leaves
}
