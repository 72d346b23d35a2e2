package convert

import (
	"strings"

	"towline.io/towline/api/v1alpha1"
)

const resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

// checkPolicies refuses the settings of the ApplicationSet controller that have no counterpart.
func (c *converter) checkPolicies() {
	spec := c.set.Spec
	if spec.TemplatePatch != "" {
		c.refuse(specPath.Child("templatePatch"), "a template cannot change the structure; remove it, and write spec.overrides in the result")
	}
	if !allAtOnce(spec.Strategy.Type) || !blank(spec.Strategy.RollingSync) {
		c.refuse(specPath.Child("strategy"), "RollingSync's steps select Applications and gate their syncs, while waves select clusters and gate "+
			"revisions; remove it, and write spec.rollout in the result")
	}
	if !allAtOnce(spec.Strategy.DeletionOrder) {
		c.refuse(specPath.Child("strategy", "deletionOrder"), "removals have no order; remove it")
	}
	if policy := spec.SyncPolicy.ApplicationsSync; policy != "" && policy != "sync" {
		c.refuse(specPath.Child("syncPolicy", "applicationsSync"), "Towline always creates, updates and removes Applications; "+
			"remove it, and set preserveResourcesOnDeletion if workloads must stay")
	}
	if !blank(spec.PreservedFields) {
		c.refuse(specPath.Child("preservedFields"), "the hub has no Application to keep them on; remove it")
	}
	if !blank(spec.IgnoreApplicationDifferences) {
		c.refuse(specPath.Child("ignoreApplicationDifferences"), "the agent undoes every edit of an Application's spec; remove it")
	}
	for i, option := range spec.GoTemplateOptions {
		if !strings.HasPrefix(option, "missingkey=") { // which cannot matter, since a missing key is refused
			c.refuse(specPath.Child("goTemplateOptions").Index(i), "unknown option %.80q", option)
		}
	}
}

func allAtOnce(strategy string) bool { return strategy == "" || strategy == "AllAtOnce" }

// removalPolicy follows Argo CD, where preserveResourcesOnDeletion counts only if the template has no finalizer.
func (c *converter) removalPolicy() v1alpha1.RemovalPolicy {
	finalizers, path := c.set.Spec.Template.Metadata.Finalizers, templatePath.Child("metadata", "finalizers")
	for i, finalizer := range finalizers {
		if finalizer != resourcesFinalizer && finalizer != resourcesFinalizer+"/foreground" {
			c.refuse(path.Index(i), "%.80q cannot be set; a removal either deletes as %s does, or orphans", finalizer, resourcesFinalizer)
		}
	}
	if c.set.Spec.SyncPolicy.PreserveResourcesOnDeletion {
		if len(finalizers) == 0 {
			return v1alpha1.RemovalOrphan
		}
		c.note(path, "the finalizer defeats preserveResourcesOnDeletion, so the removal policy is Delete; make it Orphan to keep workloads")
	}
	return v1alpha1.RemovalDelete
}
