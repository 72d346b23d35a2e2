package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// keyTracking is the one key that replaces another's value: an operator always sets it, and nothing else is in it.
const keyTracking = "application.resourceTrackingMethod"

// values are keys of argocd-cm, or annotations. In a patch, nil removes one.
type values map[string]*string

func (v values) get(key string) string {
	if v[key] == nil {
		return ""
	}
	return *v[key]
}

// ownership has the keys that the agent wrote, each with the value that it replaced, if any.
type ownership map[string]string

func (o ownership) text() *string {
	if len(o) == 0 {
		return nil
	}
	text, _ := json.Marshal(o) // strings cannot fail
	return new(string(text))
}

// merge returns the changes to held that give the wanted keys, and what the agent then owns. live is argocd-cm, where
// an operator also puts keys that are not in held. A key that another has set to the wanted value stays theirs.
func merge(wanted map[string]string, was ownership, held, live values) (changes values, owned ownership, err error) {
	changes, owned = values{}, ownership{}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		value, theirs := wanted[key], cmp.Or(held.get(key), live.get(key))
		replaced, ours := was[key]
		switch {
		case !allowed(key):
			return nil, nil, fmt.Errorf("the agent does not write key %.100q", key)
		case ours:
		case theirs == value:
			continue
		case theirs == "" || key == keyTracking:
			replaced = held.get(key)
		default:
			return nil, nil, fmt.Errorf("key %s is already set, and not by Towline; remove it on the cluster, or from the FleetEnrollment", key)
		}
		if owned[key] = replaced; held.get(key) != value {
			changes[key] = &value
		}
	}
	for key, replaced := range was {
		switch _, stays := wanted[key]; {
		case stays || !allowed(key):
		case replaced != "":
			changes[key] = &replaced
		case held[key] != nil:
			changes[key] = nil
		}
	}
	return changes, owned, nil
}

// allowed keeps the agent away from the rest of argocd-cm, such as who may sign in.
func allowed(key string) bool {
	return key == keyTracking || key == "resource.compareoptions" || strings.HasPrefix(key, "resource.customizations")
}
