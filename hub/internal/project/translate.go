package project

import (
	"encoding/json"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/destination"
	"towline.io/towline/internal/wire"
)

// UnmarshalJSON also keeps the spec whole. A round trip through types would lose the fields of a newer Argo CD, and
// turn an empty whitelist, which allows nothing, into none, which allows everything.
func (s *appProjectSpec) UnmarshalJSON(text []byte) error {
	type fields appProjectSpec
	if err := json.Unmarshal(text, (*fields)(s)); err != nil {
		return err
	}
	s.whole = slices.Clone(text)
	return nil
}

// AllowsLocal reports whether the project's apps may run in a cluster's own project of its name.
func (p *Project) AllowsLocal() bool { return p.allowsLocal }

// Translate returns the spec that means to a cluster's own Argo CD what the project says of that cluster.
func (p *Project) Translate(c fleet.Cluster) []byte {
	var spec map[string]any
	if utiljson.Unmarshal(p.whole, &spec) != nil || spec == nil {
		spec = map[string]any{} // a project without a spec allows nothing
	}
	names, servers := destination.Addresses(c.Name, c.Managed)
	delete(spec, "sourceNamespaces") // they are the hub's, and would admit whoever has their names on the cluster
	spec["destinations"] = localDestinations(p.Destinations(c))
	rewrite(spec, "roles", func(role map[string]any) bool {
		delete(role, "jwtTokens")
		return true
	})
	rewrite(spec, "destinationServiceAccounts", func(account map[string]any) bool {
		applies := selects(account["server"], servers)
		account["server"] = destination.LocalServer
		return applies
	})
	rewrite(spec, "syncWindows", func(window map[string]any) bool { return localWindow(window, slices.Concat(names, servers)) })
	text, _ := json.Marshal(spec) // it came from JSON
	return text
}

func localDestinations(allowed, denied []string) []destinationEntry {
	entries := []destinationEntry{}
	add := func(server string, namespaces []string) {
		for _, namespace := range namespaces {
			if entry := (destinationEntry{server, namespace}); !slices.Contains(entries, entry) { // Argo CD's API refuses a repeat
				entries = append(entries, entry)
			}
		}
	}
	add(destination.LocalServer, allowed)
	add(wire.DenyServer, denied)
	return entries
}

type destinationEntry struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
}

// localWindow settles a window's clusters, which Argo CD compares with the text of an Application's destination.
// It reports whether the window can still apply.
func localWindow(window map[string]any, addresses []string) bool {
	clusters := listAt(window, "clusters")
	if len(clusters) == 0 {
		return true
	}
	if slices.ContainsFunc(clusters, func(pattern any) bool { return selects(pattern, addresses) }) {
		window["clusters"] = []string{destination.LocalServer}
		return true
	}
	delete(window, "clusters")
	return window["andOperator"] != true && len(listAt(window, "applications"))+len(listAt(window, "namespaces")) > 0
}

func selects(pattern any, addresses []string) bool {
	text, _ := pattern.(string)
	return text != "" && slices.ContainsFunc(addresses, globMatcher(text))
}

// rewrite lets keep edit each object of a list, and drops those that it refuses.
func rewrite(spec map[string]any, key string, keep func(map[string]any) bool) {
	if list := listAt(spec, key); list != nil {
		spec[key] = slices.DeleteFunc(list, func(entry any) bool {
			object, ok := entry.(map[string]any)
			return !ok || !keep(object)
		})
	}
}

func listAt(object map[string]any, key string) []any {
	list, _ := object[key].([]any)
	return list
}
