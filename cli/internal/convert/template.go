package convert

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/templatelimit"
)

// The hub's limits on a template, as docs/limits.md lists them.
const (
	maxTemplate = templatelimit.Bytes
	maxDepth    = templatelimit.Depth
	maxEntries  = 64
	maxDollars  = templatelimit.Dollars
)

var (
	templatePath = specPath.Child("template")
	specFields   = []string{"destination", "ignoreDifferences", "info", "project", "revisionHistoryLimit", "source", "sources", "syncPolicy"}
)

func (c *converter) template() (out v1alpha1.ApplicationTemplate) {
	meta, path := c.set.Spec.Template.Metadata, templatePath.Child("metadata")
	c.takeRouting()
	out.Metadata.Name = c.applicationName(meta.Name, path.Child("name"))
	if meta.Namespace != "" {
		c.note(path.Child("namespace"), enrollmentNamespace)
	}
	out.Metadata.Labels = c.entries(meta.Labels, path.Child("labels"))
	for _, key := range sortedKeys(out.Metadata.Labels) {
		if value := out.Metadata.Labels[key]; !strings.Contains(value, "{{") && len(validation.IsValidLabelValue(value)) > 0 {
			c.refuse(path.Child("labels").Key(key), "%.80q is not a valid label value", value)
		}
	}
	out.Metadata.Annotations = c.entries(meta.Annotations, path.Child("annotations"))
	out.Spec.Raw = c.applicationSpec(c.set.Spec.Template.Spec, templatePath.Child("spec"))
	if encoded, err := json.Marshal(out); err != nil {
		c.refuse(templatePath, "%v", err)
	} else if max(len(encoded), c.substituted) > maxTemplate {
		c.refuse(templatePath, overSize, maxTemplate>>10)
	}
	return out
}

const overSize = "over the limit of %d KiB; move large values into Git"

// applicationName gives the name if it is the same on every cluster, and otherwise leaves it to default.
func (c *converter) applicationName(source string, path *field.Path) string {
	name := c.translate(source, path)
	if name != "" && !strings.Contains(name, "{{") {
		c.checkName(name, path)
		return name
	}
	c.note(path, "the Application is named %q on every cluster, no longer %.80q. Argo CD tracks resources by that name, and $ARGOCD_APP_NAME "+
		"and a Helm release with no helm.releaseName follow it, which can replace resources; on a Helm source that has none, and on no other, "+
		"set helm.releaseName: %q",
		c.set.Metadata.Name, source, name)
	return ""
}

// entries translates labels or annotations.
func (c *converter) entries(in map[string]string, path *field.Path) map[string]string {
	if len(in) > maxEntries {
		c.refuse(path, "there are %d, over the limit of %d", len(in), maxEntries)
	}
	out := map[string]string{}
	for _, key := range sortedKeys(in) {
		switch lower := strings.ToLower(key); {
		case strings.Contains(key, "{{"):
			c.refuse(path.Key(key), templatedKey)
		case strings.HasPrefix(lower, "towline.io/"):
			c.refuse(path.Key(key), "keys under towline.io/ are Towline's own; use another prefix")
		case len(validation.IsQualifiedName(lower)) > 0:
			c.refuse(path.Key(key), "not a valid key")
		}
		out[key] = c.translate(in[key], path.Key(key))
	}
	return out
}

const templatedKey = "a key cannot hold {{, since only values are templated; write the key out"

func (c *converter) applicationSpec(spec map[string]any, path *field.Path) []byte {
	for _, key := range sortedKeys(spec) {
		if key == "sourceHydrator" {
			c.refuse(path.Child(key), "its branch cannot be pinned; name the hydrated branch in source")
		} else if !slices.Contains(specFields, key) {
			c.refuse(path.Child(key), unknownField)
		}
	}
	if blank(spec["source"]) && blank(spec["sources"]) && spec["sourceHydrator"] == nil {
		c.refuse(path, "needs source or sources")
	}
	raw, err := json.Marshal(c.tree(spec, path, 1))
	c.checkSpec(spec, path)
	if err != nil {
		c.refuse(path, "%v", err)
	}
	return raw
}

// checkSpec looks at a translated spec for fields that are copied as they are, but that Towline treats differently.
func (c *converter) checkSpec(spec map[string]any, path *field.Path) {
	policy, _ := spec["syncPolicy"].(map[string]any)
	if automated, ok := policy["automated"].(map[string]any); !ok || automated["enabled"] == false {
		c.note(path.Child("syncPolicy", "automated"), "it is off, but syncs no longer wait for a person: Towline syncs each new revision once, the first included")
	}
	if project := spec["project"]; blank(project) || project == "default" {
		c.note(path.Child("project"), "the app fails at layer Conflict on a cluster that has its own project default; docs/projects.md says what to do first")
	}
	checkRevision := func(source any, path *field.Path) {
		fields, _ := source.(map[string]any)
		if _, ok := fields["targetRevision"].(string); !ok && fields["targetRevision"] != nil {
			c.refuse(path.Child("targetRevision"), "not a string; put it in quotes")
		}
	}
	checkRevision(spec["source"], path.Child("source"))
	sources, _ := spec["sources"].([]any)
	for i, source := range sources {
		checkRevision(source, path.Child("sources").Index(i))
	}
}

// tree translates every string under node, in place.
func (c *converter) tree(node any, path *field.Path, depth int) any {
	if depth > maxDepth {
		c.refuse(path, "nested deeper than the limit of %d levels", maxDepth)
		return nil
	}
	switch node := node.(type) {
	case string:
		return c.translate(node, path)
	case []any:
		for i := range node {
			node[i] = c.tree(node[i], path.Index(i), depth+1)
		}
	case map[string]any:
		for _, key := range sortedKeys(node) {
			switch {
			case strings.Contains(key, "{{"):
				c.refuse(path.Key(key), templatedKey)
			case node[key] == nil: // passed on to Helm, it would start to unset one of the chart's defaults
				c.note(path.Child(key), "null is left out, as the ApplicationSet controller leaves it out")
				delete(node, key)
			default:
				node[key] = c.tree(node[key], path.Child(key), depth+1)
			}
		}
	}
	return node
}
