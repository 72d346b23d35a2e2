package project

import (
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/hub/internal/fleet"
)

type destinationSpec struct {
	Name      string `json:"name"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
}

type destination struct{ name, server, namespace pattern }

// pattern is a glob that a leading "!" negates.
type pattern struct {
	text    string
	negated bool
	glob    matcher
}

func compileDestinations(specs []destinationSpec) (all []destination) {
	for _, d := range specs {
		all = append(all, destination{compilePattern(d.Name), compilePattern(d.Server), compilePattern(d.Namespace)})
	}
	return all
}

func compilePattern(text string) pattern {
	glob, negated := strings.CutPrefix(text, "!")
	return pattern{text, negated, globMatcher(glob)}
}

// matches is given every spelling of one thing.
func (p pattern) matches(spellings ...string) bool {
	return slices.ContainsFunc(spellings, p.glob) != p.negated
}

// opposite is only for a negated pattern.
func (p pattern) opposite() pattern { return pattern{text: p.text[1:], glob: p.glob} }

var anyNamespace = compilePattern("*")

// Placeholder is the URL of a cluster that the hub never dials, as in RHACM's cluster Secrets.
func Placeholder(cluster string) string { return "https://" + cluster + "-control-plane" }

// Addresses returns the names and the URLs by which a project on the hub can mean a cluster.
func Addresses(c fleet.Cluster) (names, servers []string) {
	placeholder := Placeholder(c.Name)
	names, servers = []string{c.Name}, []string{placeholder, placeholder + ":6443"}
	if c.Managed == nil {
		return names, servers
	}
	for _, config := range c.Managed.Spec.ManagedClusterClientConfigs {
		servers = append(servers, config.URL)
	}
	if c.Managed.Labels["local-cluster"] == "true" {
		names, servers = append(names, "in-cluster"), append(servers, "https://kubernetes.default.svc")
	}
	return names, servers
}

// namespacesOn settles the cluster's part of each destination.
func (p *Project) namespacesOn(c fleet.Cluster) (allowed, denied []pattern) {
	names, servers := Addresses(c)
	for _, d := range p.destinations {
		byName, byServer := d.name.matches(names...), d.server.matches(servers...)
		switch {
		case d.name.negated && !byName:
			denied = append(denied, anyNamespace) // as in Argo CD, whatever the entry's namespace
		case d.server.negated && !byServer:
			denied = append(denied, d.namespace)
		case !byName && !byServer:
		case d.namespace.negated: // "!x" also allows all that is not x
			allowed, denied = append(allowed, anyNamespace), append(denied, d.namespace.opposite())
		default:
			allowed = append(allowed, d.namespace)
		}
	}
	return allowed, denied
}

// Destinations returns the patterns of the namespaces that the project allows and denies on a cluster. A denial wins.
func (p *Project) Destinations(c fleet.Cluster) (allowed, denied []string) {
	texts := func(patterns []pattern) (all []string) {
		for _, one := range patterns {
			all = append(all, one.text)
		}
		return all
	}
	allows, denies := p.namespacesOn(c)
	return texts(allows), texts(denies)
}

// PermitDestination returns an error unless the project allows a namespace on a cluster. No wildcard allows a reserved one.
func (p *Project) PermitDestination(c fleet.Cluster, namespace string, reserved bool) error {
	allowed, denied := p.namespacesOn(c)
	matches := func(one pattern) bool { return one.matches(namespace) }
	switch {
	case !slices.ContainsFunc(allowed, matches) || slices.ContainsFunc(denied, matches):
		return fmt.Errorf("the destinations of the hub's AppProject %q do not allow namespace %.64q on this cluster", p.name, namespace)
	case reserved && !slices.ContainsFunc(allowed, func(one pattern) bool { return one.text == namespace }):
		return fmt.Errorf("namespace %s is reserved on this cluster; an administrator can allow it by naming it, "+
			"with no wildcard, in the destinations of the hub's AppProject %q", namespace, p.name)
	}
	return nil
}
