// Package destination matches the destinations of an AppProject on the hub against a managed cluster.
package destination

import (
	"slices"
	"strings"

	"github.com/gobwas/glob"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

// Spec is an entry of an AppProject's spec.destinations.
type Spec struct {
	Name      string `json:"name"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
}

// The two ways that Argo CD names the cluster that it runs in.
const (
	LocalServer = "https://kubernetes.default.svc"
	LocalName   = "in-cluster"
)

// Rules are a project's destinations, compiled.
type Rules []rule

type rule struct{ name, server, namespace pattern }

// pattern is a glob that a leading "!" negates.
type pattern struct {
	text    string
	negated bool
	// glob is nil if the pattern is malformed. As in Argo CD, nothing fits that.
	glob glob.Glob
}

// Compile never fails.
func Compile(specs []Spec) (rules Rules) {
	for _, d := range specs {
		rules = append(rules, rule{compilePattern(d.Name), compilePattern(d.Server), compilePattern(d.Namespace)})
	}
	return rules
}

func compilePattern(text string) pattern {
	bare, negated := strings.CutPrefix(text, "!")
	compiled, _ := glob.Compile(bare)
	return pattern{text, negated, compiled}
}

// matches is given every spelling of one thing.
func (p pattern) matches(spellings ...string) bool {
	return (p.glob != nil && slices.ContainsFunc(spellings, p.glob.Match)) != p.negated
}

// opposite is only for a negated pattern.
func (p pattern) opposite() pattern { return pattern{text: p.text[1:], glob: p.glob} }

var anyNamespace = compilePattern("*")

// Placeholder is the URL of a cluster that the hub never dials, as in RHACM's cluster Secrets.
func Placeholder(cluster string) string { return "https://" + cluster + "-control-plane" }

// Addresses returns the names and the URLs by which a project on the hub can mean a cluster. managed may be nil.
func Addresses(cluster string, managed *clusterv1.ManagedCluster) (names, servers []string) {
	placeholder := Placeholder(cluster)
	names, servers = []string{cluster}, []string{placeholder, placeholder + ":6443"}
	if managed == nil {
		return names, servers
	}
	for _, config := range managed.Spec.ManagedClusterClientConfigs {
		servers = append(servers, config.URL)
	}
	if managed.Labels["local-cluster"] == "true" {
		names, servers = append(names, LocalName), append(servers, LocalServer)
	}
	return names, servers
}

// Namespaces are those that a project allows on one cluster.
type Namespaces struct{ allowed, denied []pattern }

// On settles the cluster's part of each destination, given its Addresses.
func (r Rules) On(names, servers []string) (n Namespaces) {
	for _, d := range r {
		byName, byServer := d.name.matches(names...), d.server.matches(servers...)
		switch {
		case d.name.negated && !byName:
			n.denied = append(n.denied, anyNamespace) // as in Argo CD, whatever the entry's namespace
		case d.server.negated && !byServer:
			n.denied = append(n.denied, d.namespace)
		case !byName && !byServer:
		case d.namespace.negated: // "!x" also allows all that is not x
			n.allowed, n.denied = append(n.allowed, anyNamespace), append(n.denied, d.namespace.opposite())
		default:
			n.allowed = append(n.allowed, d.namespace)
		}
	}
	return n
}

// Allow reports whether a namespace is among them.
func (n Namespaces) Allow(namespace string) bool {
	matches := func(one pattern) bool { return one.matches(namespace) }
	return slices.ContainsFunc(n.allowed, matches) && !slices.ContainsFunc(n.denied, matches)
}

// Patterns returns them as text. A denial wins.
func (n Namespaces) Patterns() (allowed, denied []string) {
	texts := func(patterns []pattern) (all []string) {
		for _, one := range patterns {
			all = append(all, one.text)
		}
		return all
	}
	return texts(n.allowed), texts(n.denied)
}
