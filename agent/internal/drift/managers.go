package drift

import (
	"encoding/json"
	"slices"
	"strings"
)

// managerOf returns who, other than Argo CD, wrote a live value. It is not exact if the manager holds a list or map
// around the value, which Kubernetes tracks only as a whole.
func managerOf(live any, at path) (manager string, exact bool) {
	holder, argoCDs := "", false
	for _, entry := range managedFields(live) {
		fields, _ := step{key: "fieldsV1"}.in(entry).(map[string]any)
		switch held, exact := holds(fields, live, at); {
		case !held || len(fields) == 0:
		case isArgoCD(managerName(entry)):
			argoCDs = argoCDs || exact
		case exact && !isPerson(holder): // among several, a person is the one to name
			holder = managerName(entry)
		case !exact && !isPerson(manager):
			manager = managerName(entry)
		}
	}
	if holder != "" {
		return holder, true
	}
	// A map whose keys have all passed to others looks like one that is held as a whole, so exact claims come first.
	if argoCDs {
		return "", false
	}
	return manager, false
}

func managedFields(live any) []any {
	entries, _ := path{{key: "metadata"}, {key: "managedFields"}}.in(live).([]any)
	return entries
}

func managerName(entry any) string {
	name, _ := step{key: "manager"}.in(entry).(string)
	return name
}

// holds follows a path through a set of managed fields, and through the value that the set describes.
func holds(set map[string]any, value any, at path) (held, exact bool) {
	for _, s := range at {
		if len(set) == 0 {
			return true, false
		}
		value = s.in(value)
		if set = member(set, s, value); set == nil {
			return false, false
		}
	}
	return true, true
}

func member(set map[string]any, s step, value any) map[string]any {
	if !s.isItem {
		child, _ := set["f:"+s.key].(map[string]any)
		return child
	}
	for key, child := range set {
		var identity any
		if kind, text, _ := strings.Cut(key, ":"); (kind == "k" || kind == "v") && json.Unmarshal([]byte(text), &identity) == nil && within(identity, value) {
			child, _ := child.(map[string]any)
			return child
		}
	}
	return nil
}

// isArgoCD includes the program's own name, under which it writes RBAC objects.
func isArgoCD(manager string) bool {
	return manager == "argocd-controller" || manager == "argocd" || manager == "argocd-application-controller"
}

// isPerson knows the managers of the tools with which people edit objects. A browser's is "Mozilla".
func isPerson(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") ||
		slices.Contains([]string{"oc", "k9s", "helm", "curl", "Mozilla", "argocd-server"}, strings.TrimSuffix(manager, ".exe"))
}
