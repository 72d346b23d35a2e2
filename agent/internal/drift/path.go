package drift

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// path leads from an object to one of its values.
type path []step

// step is a key of a map, or an item of a list.
type step struct {
	key string

	isItem bool
	// name picks the item in a list whose items have unique names, and index in any other.
	name  string
	index int
}

func (p path) then(s step) path { return append(slices.Clip(p), s) }

// under reports whether the path starts with these keys.
func (p path) under(keys ...string) bool {
	return len(p) >= len(keys) && slices.EqualFunc(p[:len(keys)], keys, func(s step, key string) bool { return s == step{key: key} })
}

// list returns the path of the outermost list that p leads into, or nil.
func (p path) list() path {
	if i := slices.IndexFunc(p, func(s step) bool { return s.isItem }); i >= 0 {
		return p[:i]
	}
	return nil
}

func (p path) endsInItem() bool { return p[len(p)-1].isItem }

// in returns the value at the path, or nil.
func (p path) in(value any) any {
	for _, s := range p {
		value = s.in(value)
	}
	return value
}

func (s step) in(value any) any {
	if !s.isItem {
		fields, _ := value.(map[string]any)
		return fields[s.key]
	}
	items, _ := value.([]any)
	for i, item := range items {
		if s.name == "" && i == s.index || s.name != "" && nameOf(item) == s.name {
			return item
		}
	}
	return nil
}

func nameOf(item any) string {
	name, _ := step{key: "name"}.in(item).(string)
	return name
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// String is for people: .spec.containers[name=web].image.
func (p path) String() string {
	return p.spell(func(s step) string { return "[name=" + s.name + "]" })
}

// jq picks list items by name, so that the expression survives a change of order.
func (p path) jq() string {
	return strings.TrimSuffix(p.spell(func(s step) string {
		if s.name == everyItem {
			return "[]?"
		}
		return "[]? | select(.name == " + toJSON(s.name) + ") | "
	}), " | ")
}

// everyItem is the name of a step that takes all of a list.
const everyItem = "\x00"

func (p path) spell(named func(step) string) string {
	var text strings.Builder
	for _, s := range p {
		switch {
		case s.name != "":
			text.WriteString(named(s))
		case s.isItem:
			fmt.Fprintf(&text, "[%d]", s.index)
		case identifier.MatchString(s.key):
			text.WriteString("." + s.key)
		default:
			text.WriteString("." + toJSON(s.key))
		}
	}
	return text.String()
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// pointer is the JSON pointer of a path that leads into no list.
func (p path) pointer() string {
	var text strings.Builder
	for _, s := range p {
		text.WriteString("/" + pointerEscapes.Replace(s.key))
	}
	return text.String()
}

// dotted is the field as knownTypeFields spells it, which passes through lists unasked. It is empty where that syntax,
// which has no escapes and skips the items of a list of scalars, cannot reach.
func (p path) dotted() string {
	if p.endsInItem() {
		return ""
	}
	var keys []string
	for _, s := range p {
		if !s.isItem && (s.key == "" || strings.ContainsAny(s.key, ". \t\n\f\r")) {
			return ""
		}
		if !s.isItem {
			keys = append(keys, s.key)
		}
	}
	return strings.Join(keys, ".")
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
