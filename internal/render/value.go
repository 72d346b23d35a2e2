package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// A template's values are string, int, bool, []string, dict and missing.

// dict is the root, the cluster, or one of its maps.
type dict struct {
	noun    string // what an entry is called; empty for the root and the cluster
	entries map[string]any
}

func (d dict) MarshalJSON() ([]byte, error) { return json.Marshal(d.entries) }

// missing is what looking up an absent key gives. The function default accepts it; anywhere else it is an error.
type missing struct{ noun, key string }

func (m missing) Error() string {
	if m.noun == "" {
		return fmt.Sprintf("there is no field %q", clip(m.key))
	}
	return fmt.Sprintf(`the cluster has no %[1]s %[2]q; add it, give a default with {{ dig %[2]q "VALUE" .cluster.%[1]ss }} `+
		`or | default "VALUE", or test for it with hasKey`, m.noun, clip(m.key))
}

// present turns a missing value into its error.
func present(value any, err error) (any, error) {
	if absent, ok := value.(missing); ok && err == nil {
		return nil, absent
	}
	return value, err
}

func element(from, key any) (any, error) {
	switch from := from.(type) {
	case missing:
		return nil, from
	case dict:
		if name, ok := key.(string); ok {
			if value, ok := from.entries[name]; ok {
				return value, nil
			}
			return missing{from.noun, name}, nil
		}
	case []string:
		if i, ok := key.(int); ok {
			if i < 0 || i >= len(from) {
				return nil, fmt.Errorf("a list of %d has no item %d", len(from), i)
			}
			return from[i], nil
		}
	}
	return nil, fmt.Errorf("cannot look up %s in %s", describe(key), describe(from))
}

// itemsOf gives the keys and values that range visits, in order.
func itemsOf(value any) (items [][2]any, err error) {
	switch value := value.(type) {
	case []string:
		for i, item := range value {
			items = append(items, [2]any{i, item})
		}
	case dict:
		for _, key := range sortedKeys(value.entries) {
			items = append(items, [2]any{key, value.entries[key]})
		}
	default:
		return nil, fmt.Errorf("range is limited to lists and maps, and was given %s", describe(value))
	}
	return items, nil
}

func truthy(value any) bool {
	switch value := value.(type) {
	case bool:
		return value
	case int:
		return value != 0
	}
	n, _ := length(value)
	return n > 0
}

func length(value any) (int, error) {
	switch value := value.(type) {
	case string:
		return len(value), nil
	case []string:
		return len(value), nil
	case dict:
		return len(value.entries), nil
	}
	return 0, fmt.Errorf("%s has no length", describe(value))
}

func printable(value any) (string, error) {
	switch value := value.(type) {
	case string:
		return value, nil
	case int:
		return strconv.Itoa(value), nil
	case bool:
		return strconv.FormatBool(value), nil
	}
	return "", fmt.Errorf("%s is not text; use toJson, join or range", describe(value))
}

func compare(a, b any) (int, error) {
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			return cmp.Compare(a, b), nil
		}
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b), nil
		}
	case bool:
		if b, ok := b.(bool); ok {
			return cmp.Compare(strconv.FormatBool(a), strconv.FormatBool(b)), nil
		}
	}
	return 0, errors.New("cannot compare " + describe(a) + " with " + describe(b) + "; labels are strings, so use quotes or atoi")
}

// sizeOf is what handling a value costs. A dict is free, so that a lookup costs the same whatever else Inputs holds.
func sizeOf(value any) (size int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case []string:
		for _, item := range value {
			size += len(item) + 1
		}
	}
	return size
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("the string %q", clip(value))
	case int:
		return fmt.Sprintf("the integer %d", value)
	case bool:
		return fmt.Sprintf("the boolean %t", value)
	case []string:
		return "a list"
	}
	return "a map"
}
