// Package render turns a FleetApplication's template into one cluster's Application. It is pure, and its work is
// bounded by counting, so every replica gives the same result or the same refusal.
package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/templatelimit"
)

// The limits, as docs/limits.md lists them.
const (
	maxSize       = templatelimit.Bytes
	maxJSONDepth  = templatelimit.Depth
	maxTextDepth  = 100 // each "else if" is a level
	maxRangeDepth = 2
	maxSteps      = 100_000
	maxWork       = 4 << 20 // bytes that one render reads and writes
)

// Template is a compiled template with its overrides. It is safe for concurrent use.
type Template struct {
	name      string
	base      layer
	overrides []override
}

// layer is the template or a patch: decoded JSON in which each string that holds an action is a *text.
type layer struct {
	tree map[string]any
	uses uses
}

type override struct {
	layer
	selector labels.Selector
}

// Compile checks all that does not depend on a cluster. Each error names the path of its field.
func Compile(appName string, t v1alpha1.ApplicationTemplate, overrides []v1alpha1.Override) (*Template, error) {
	size := len(t.Spec.Raw) + mapSize(t.Metadata.Labels) + mapSize(t.Metadata.Annotations)
	for _, o := range overrides {
		size += len(o.Patch.Raw) + o.Selector.Size()
	}
	if size > maxSize {
		return nil, fmt.Errorf("the template and its overrides take %d bytes, over the limit of %d KiB; move large values into Git", size, maxSize>>10)
	}

	path := field.NewPath("template")
	compiled, err := decode(appName, t, path)
	if err != nil {
		return nil, err
	}
	if _, err := compiled.base.compile(compiled.base.tree, path, 0); err != nil {
		return nil, err
	}
	for i, o := range overrides {
		next, err := compileOverride(o, field.NewPath("overrides").Index(i))
		if err != nil {
			return nil, err
		}
		compiled.overrides = append(compiled.overrides, next)
	}
	return compiled, nil
}

// Literal returns a template in which every string stands for itself.
func Literal(appName string, t v1alpha1.ApplicationTemplate) (*Template, error) {
	return decode(appName, t, nil)
}

func decode(appName string, t v1alpha1.ApplicationTemplate, path *field.Path) (*Template, error) {
	spec, err := decodeObject(t.Spec.Raw, path.Child("spec"))
	if err != nil {
		return nil, err
	}
	return &Template{name: cmp.Or(t.Metadata.Name, appName), base: layer{tree: map[string]any{
		"metadata": map[string]any{"labels": untyped(t.Metadata.Labels), "annotations": untyped(t.Metadata.Annotations)},
		"spec":     spec,
	}}}, nil
}

func compileOverride(in v1alpha1.Override, path *field.Path) (o override, err error) {
	if o.selector, err = compileSelector(in.Selector); err != nil {
		return o, fmt.Errorf("%s: %w", path.Child("selector"), err)
	}
	path = path.Child("patch")
	if o.tree, err = decodeObject(in.Patch.Raw, path); err != nil {
		return o, err
	}
	if err := checkPatch(o.tree, path); err != nil {
		return o, err
	}
	_, err = o.compile(o.tree, path, 0)
	return o, err
}

// compileSelector sorts matchLabels first, so that of two bad labels the same one is always reported.
func compileSelector(in metav1.LabelSelector) (labels.Selector, error) {
	var all []metav1.LabelSelectorRequirement
	for _, key := range sortedKeys(in.MatchLabels) {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{in.MatchLabels[key]}})
	}
	return metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: append(all, in.MatchExpressions...)})
}

const patchable = "an override may set only metadata.labels, metadata.annotations and spec"

func checkPatch(patch map[string]any, path *field.Path) error {
	for _, key := range sortedKeys(patch) {
		if key != "metadata" && key != "spec" {
			return fmt.Errorf("%s: %s", path.Child(clip(key)), patchable)
		}
		if _, ok := patch[key].(map[string]any); !ok {
			return fmt.Errorf("%s: must be an object", path.Child(key))
		}
	}
	metadata, _ := patch["metadata"].(map[string]any)
	for _, key := range sortedKeys(metadata) {
		path := path.Child("metadata", clip(key))
		if key != "labels" && key != "annotations" {
			return fmt.Errorf("%s: %s", path, patchable)
		}
		entries, ok := metadata[key].(map[string]any)
		if !ok && metadata[key] != nil {
			return fmt.Errorf("%s: must be an object", path)
		}
		for _, name := range sortedKeys(entries) {
			if _, ok := entries[name].(string); !ok && entries[name] != nil {
				return fmt.Errorf("%s: must be a string; put it in quotes", path.Key(clip(name)))
			}
		}
	}
	return nil
}

// compile replaces the templated strings under node, in place.
func (l *layer) compile(node any, path *field.Path, depth int) (_ any, err error) {
	if depth > maxJSONDepth {
		return nil, fmt.Errorf("%s: nested deeper than the limit of %d levels", path, maxJSONDepth)
	}
	switch node := node.(type) {
	case string:
		if strings.Contains(node, "{{") {
			return compileText(node, path, &l.uses)
		}
	case []any:
		for i := range node {
			if node[i], err = l.compile(node[i], path.Index(i), depth+1); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for _, key := range sortedKeys(node) {
			if strings.Contains(key, "{{") { // an ApplicationSet would expand it
				return nil, fmt.Errorf("%s: only values are templated, not keys; set the key in an override instead", path.Key(clip(key)))
			}
			if node[key], err = l.compile(node[key], path.Child(clip(key)), depth+1); err != nil {
				return nil, err
			}
		}
	}
	return node, nil
}

func decodeObject(raw []byte, path *field.Path) (map[string]any, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber() // a float64 would round large integers
	var value any
	err := decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, syntax)
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%s: must be an object", path)
	}
	return object, nil
}

func untyped(m map[string]string) map[string]any {
	out := make(map[string]any, len(m))
	for key, value := range m {
		out[key] = value
	}
	return out
}

func mapSize(m map[string]string) (size int) {
	for key, value := range m {
		size += len(key) + len(value)
	}
	return size
}

func sortedKeys[V any](m map[string]V) []string {
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

// clip keeps a user's text from crowding the advice out of a message.
func clip(s string) string {
	const limit = 100
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}
