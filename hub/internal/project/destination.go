package project

import (
	"fmt"
	"slices"

	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/destination"
)

// Destinations returns the patterns of the namespaces that the project allows and denies on a cluster. A denial wins.
func (p *Project) Destinations(c fleet.Cluster) (allowed, denied []string) {
	return p.destinations.On(destination.Addresses(c.Name, c.Managed)).Patterns()
}

// PermitDestination returns an error unless the project allows a namespace on a cluster. No wildcard allows a reserved one.
func (p *Project) PermitDestination(c fleet.Cluster, namespace string, reserved bool) error {
	namespaces := p.destinations.On(destination.Addresses(c.Name, c.Managed))
	if !namespaces.Allow(namespace) {
		return fmt.Errorf("the destinations of the hub's AppProject %q do not allow namespace %.64q on this cluster", p.name, namespace)
	}
	if !reserved {
		return nil
	}
	if allowed, _ := namespaces.Patterns(); !slices.Contains(allowed, namespace) {
		return fmt.Errorf("namespace %s is reserved on this cluster; an administrator can allow it by naming it, "+
			"with no wildcard, in the destinations of the hub's AppProject %q", namespace, p.name)
	}
	return nil
}
