package command

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
)

func count[T any](items []T, noun string) string { return output.Count(len(items), noun) }

func describeObject(object hub.Object) string {
	return object.Kind + " " + path.Join(object.Namespace, object.Name)
}

func (c *uninstall) printPlan(inv hub.Inventory) {
	var enrolled, silent []string
	for i := range inv.Clusters {
		if cluster := view.OfCluster(&inv.Clusters[i], inv.Replicas); view.IsEnrolled(cluster.FleetCluster) {
			enrolled = append(enrolled, cluster.Name)
			if !cluster.Connected {
				silent = append(silent, cluster.Name)
			}
		}
	}
	c.out.Linef("On the hub at %s, in this order:", c.hub.Host())
	c.out.Linef("  1. Delete %s.", count(inv.Enrollments, "FleetEnrollment"))
	if c.hubless {
		c.out.Linef("  2. Release nothing: no hub is running, so the Applications on %s keep Towline's annotations.", count(enrolled, "cluster"))
	} else {
		c.out.Linef("  2. Have %s release their Applications.", count(enrolled, "cluster"))
	}
	c.out.Linef("  3. Revoke those clusters, and delete %s and with them the agents.", count(inv.Addons, "addon"))
	c.out.Linef("  4. Delete %s, %s and %s.", count(inv.Apps, "FleetApplication"), count(inv.Ledgers, "FleetRollout"), count(inv.Clusters, "FleetCluster"))
	c.out.Linef("Argo CD, the Applications and their workloads keep running.")
	if len(inv.Apps) > 0 {
		c.out.Linef("Save the FleetApplications first if they are not in Git.")
	}
	if len(silent) > 0 && !c.hubless {
		c.out.Linef("Not connected, and passed over unless they return soon: %s", strings.Join(silent, ", "))
	}
}

// printOutcome lists in full what is left to whom, since the hub is about to lose its only record of that.
func (c *uninstall) printOutcome(inv hub.Inventory) {
	var released, missed []string
	for i := range inv.Clusters {
		if cluster := &inv.Clusters[i]; view.IsReleased(cluster) {
			released = append(released, cluster.Name)
		} else {
			missed = append(missed, cluster.Name)
		}
	}
	c.out.Linef("%s released their Applications.", count(released, "cluster"))
	if len(missed) > 0 {
		c.out.Linef("Not reached: %s", strings.Join(missed, ", "))
		c.out.Linef("  Their Applications keep Towline's annotations. An agent there undoes edits to them until OCM has removed it.")
	}
	if len(inv.Apps) > 0 {
		c.out.Linef("Left running, in the care of each cluster's Argo CD:")
	}
	for _, app := range inv.Apps {
		c.out.Linef("  %s/%s", app.Namespace, app.Name)
	}
}

func (c *uninstall) printRemains() {
	c.out.Linef("Left on the hub: the chart, the addon's definition, the CRDs, and in namespace %s the CA and your Placements. To remove them:", c.hubNamespace)
	c.out.Linef("  helm uninstall RELEASE --namespace %s", c.hubNamespace)
	c.out.Linef("  kubectl delete clustermanagementaddon %s --ignore-not-found", hub.AddonName)
	c.out.Linef("  kubectl delete crd fleet{applications,clusters,enrollments,inspections,rollouts}.%s", v1alpha1.GroupVersion.Group)
	c.out.Linef("  kubectl delete namespace %s", c.hubNamespace)
}

func (c *uninstall) releasing(enrolled []v1alpha1.FleetCluster, replicas hub.Replicas) string {
	switch {
	case c.hubless:
		return count(enrolled, "cluster") + " to be revoked"
	case replicas.Down():
		return "the hub, which has stopped"
	}
	return fmt.Sprintf("%s to release, such as %s", count(enrolled, "cluster"), enrolled[0].Name)
}

// gone says what is being deleted, and names the first that somebody else's finalizer holds.
func gone(objects []hub.Object) string {
	text := fmt.Sprintf("%s to go, such as ", count(objects, "object"))
	i := slices.IndexFunc(objects, func(o hub.Object) bool {
		return o.DeletionTimestamp != nil && len(o.Finalizers) > 0 && !hub.Finalized(o)
	})
	if i < 0 {
		return text + describeObject(objects[0])
	}
	return text + describeObject(objects[i]) + ", which has the finalizers " + strings.Join(objects[i].Finalizers, ", ")
}
