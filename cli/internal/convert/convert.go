// Package convert turns ApplicationSets on a Placement into FleetApplications. It has no client. Whatever it cannot
// carry over with the same meaning is refused, or else named in a note.
package convert

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/manifest"
)

// Result is what the input became.
type Result struct {
	Apps []*v1alpha1.FleetApplication
	// Notes say what differs in meaning, one line each.
	Notes []string
}

// common holds for every conversion, so it is said once.
var common = []string{
	"the Placement must be in the FleetApplication's namespace, and its clusters enrolled; one that has no cluster Secret is no longer left out",
	"outside the hub's Argo CD namespace, the AppProject must name the FleetApplication's namespace in sourceNamespaces",
	"each cluster's own Argo CD syncs, the hub has no Application, and requeueAfterSeconds is not needed",
	"branches, tags and version ranges are pinned by the hub, which must reach the repositories, unless pinning is off",
	"a cluster that leaves the Placement loses the app only after a grace and within a budget, and never while it is offline",
	"do not run both, since two Applications would manage the same resources; but deleting an ApplicationSet deletes the workloads " +
		"while its Applications have Argo CD's resources finalizer, so first read \"Swapping over\" in docs/convert.md",
}

// ApplicationSets converts every one among the objects, or none. Its error has a line for each cause.
func ApplicationSets(objects []manifest.Object) (Result, error) {
	var result Result
	var refusals []error
	var others []string
	for _, o := range objects {
		if o.Kind != "ApplicationSet" {
			others = append(others, o.Kind)
			result.Notes = append(result.Notes, fmt.Sprintf("%s %s is not an ApplicationSet, and is left out; keep it if the result replaces this file", o.Kind, o))
			continue
		}
		c := &converter{id: o.String()}
		if c.decode(o.JSON) {
			result.Apps = append(result.Apps, c.app())
		}
		result.Notes = append(result.Notes, c.notes...)
		refusals = append(refusals, c.refusals...)
	}
	switch {
	case len(refusals) > 0:
		return Result{}, fmt.Errorf("nothing was converted:\n%w", errors.Join(refusals...))
	case len(result.Apps) == 0:
		return Result{}, fmt.Errorf("the input has no ApplicationSet, only the kinds %.200q", slices.Compact(slices.Sorted(slices.Values(others))))
	}
	result.Notes = append(result.Notes, common...)
	return result, nil
}

// converter works on one ApplicationSet. It goes on after a refusal, so that one run gives every cause.
type converter struct {
	id  string
	set applicationSet

	values      map[string]string // the generator's
	substituted int               // bytes taken from values
	refusals    []error
	notes       []string
	said        map[string]bool
}

func (c *converter) refuse(path *field.Path, format string, args ...any) {
	if line, first := c.line(path, format, args); first {
		c.refusals = append(c.refusals, errors.New(line))
	}
}

func (c *converter) note(path *field.Path, format string, args ...any) {
	if line, first := c.line(path, format, args); first {
		c.notes = append(c.notes, line)
	}
}

func (c *converter) line(path *field.Path, format string, args []any) (line string, first bool) {
	line = strings.TrimPrefix(fmt.Sprintf("%.320s: %.300s: %s", c.id, path, fmt.Sprintf(format, args...)), ": ")
	if c.said == nil {
		c.said = map[string]bool{}
	}
	first, c.said[line] = !c.said[line], true
	return line, first
}

var specPath = field.NewPath("spec")

func (c *converter) app() *v1alpha1.FleetApplication {
	app := &v1alpha1.FleetApplication{}
	app.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("FleetApplication"))
	app.Name, app.Namespace = c.set.Metadata.Name, c.set.Metadata.Namespace
	c.checkIdentity()
	app.Spec.PlacementRef.Name = c.placement()
	c.checkPolicies()
	app.Spec.Template = c.template()
	app.Spec.Removal.Policy = c.removalPolicy()
	return app
}

func (c *converter) checkIdentity() {
	if c.set.APIVersion != "argoproj.io/v1alpha1" {
		c.refuse(field.NewPath("apiVersion"), "only argoproj.io/v1alpha1 is known")
	}
	meta, path := c.set.Metadata, field.NewPath("metadata")
	c.checkName(meta.Name, path.Child("name"))
	// A copied tracking mark would have the tool that owns the ApplicationSet prune the FleetApplication.
	keys := slices.Concat(sortedKeys(meta.Labels), sortedKeys(meta.Annotations))
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == "kubectl.kubernetes.io/last-applied-configuration" })
	if len(keys) > 0 {
		c.note(path, "its own labels and annotations are not copied, since they can name an owner: %s", strings.Join(keys, ", "))
	}
}

func (c *converter) checkName(name string, path *field.Path) {
	if !validName(name) {
		c.refuse(path, "must be a lower-case DNS name of at most 63 characters, since it names the Application")
	}
}

func validName(name string) bool {
	return len(name) <= 63 && len(validation.IsDNS1123Subdomain(name)) == 0
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
