package bundle

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
)

// narrow takes other namespaces' apps out of an object, and reports whether anything is left of it.
func narrow(object *unstructured.Unstructured, namespace string) bool {
	switch object.GetKind() {
	case "FleetRollout":
		owner, _, _ := unstructured.NestedString(object.Object, "spec", "application", "namespace")
		return owner == namespace
	case "AppProject":
		patterns, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "sourceNamespaces")
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, namespace)
			return matches
		})
	case "FleetCluster":
		status, _ := object.Object["status"].(map[string]any)
		if apps, listed := status["apps"].([]any); listed {
			status["apps"] = slices.DeleteFunc(apps, func(item any) bool {
				app, _ := item.(map[string]any)
				name, _ := app["name"].(string)
				return !strings.HasPrefix(strings.TrimPrefix(name, v1alpha1.ApplicationPrefix), namespace+"/")
			})
		}
	}
	return true
}
