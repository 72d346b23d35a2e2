package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/manifests"
)

// schemas are those of the chart's CRDs, by apiVersion and kind.
var schemas = sync.OnceValues(func() (map[string]*spec.Schema, error) {
	files, err := fs.Glob(manifests.Chart, "chart/crds/*.yaml")
	all := map[string]*spec.Schema{}
	for _, file := range files {
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema *spec.Schema }
				}
			}
		}
		text, readErr := manifests.Chart.ReadFile(file)
		text, convertErr := yaml.YAMLToJSON(text)
		err = errors.Join(err, readErr, convertErr, json.Unmarshal(text, &crd))
		for _, version := range crd.Spec.Versions {
			all[fmt.Sprintf("%s/%s %s", crd.Spec.Group, version.Name, crd.Spec.Names.Kind)] = version.Schema.OpenAPIV3Schema
		}
	}
	return all, err
})

// checkSchema validates one of Towline's objects with the API server's own validator, which leaves out CEL rules.
// It reports whether every value has the right type.
func checkSchema(say note, o manifest.Object) (typed bool) {
	all, err := schemas()
	var object map[string]any
	if err = errors.Join(err, kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &object)); err != nil {
		say(unknown, "schema", "", "%v", err)
		return false
	}
	schema := all[o.APIVersion+" "+o.Kind]
	if schema == nil {
		say(fault, "schema", "kind", "%s has no such kind; an app is a FleetApplication in %s", o.APIVersion, v1alpha1.GroupVersion)
		return false
	}
	delete(object, "status")
	dropNulls(object)
	failures := validate.NewSchemaValidator(schema, nil, "", strfmt.Default).Validate(object).Errors
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	typed = true
	for _, failure := range failures {
		// The other errors only say that a branch of anyOf has failed, which has an error of its own.
		if invalid, ok := errors.AsType[*openapierrors.Validation](failure); ok {
			message := strings.TrimPrefix(invalid.Error(), invalid.Name+" in body ")
			say(fault, "schema", strings.TrimPrefix(invalid.Name, "."), "%s", message)
			typed = typed && invalid.Code() != openapierrors.InvalidTypeCode
		}
	}
	return typed
}

// dropNulls does as the API server does before it validates.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, child any) bool { dropNulls(child); return child == nil })
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
