package convert

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// applicationSet has Argo CD's fields. Those that can only be refused are untyped.
type applicationSet struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            setSpec           `json:"spec"`
	Status          any               `json:"status"`
}

type setSpec struct {
	Generators        []generator `json:"generators"`
	GoTemplate        bool        `json:"goTemplate"`
	GoTemplateOptions []string    `json:"goTemplateOptions"`
	Template          struct {
		Metadata templateMetadata `json:"metadata"`
		Spec     map[string]any   `json:"spec"`
	} `json:"template"`
	SyncPolicy struct {
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
		ApplicationsSync            string `json:"applicationsSync"`
	} `json:"syncPolicy"`
	Strategy struct {
		Type          string `json:"type"`
		RollingSync   any    `json:"rollingSync"`
		DeletionOrder string `json:"deletionOrder"`
	} `json:"strategy"`
	TemplatePatch                string `json:"templatePatch"`
	PreservedFields              any    `json:"preservedFields"`
	IgnoreApplicationDifferences any    `json:"ignoreApplicationDifferences"`
	ApplyNestedSelectors         bool   `json:"applyNestedSelectors"` // has no effect without a matrix or a merge
}

type templateMetadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Finalizers  []string          `json:"finalizers"`
}

type generator struct {
	Decisions *decisionGenerator   `json:"clusterDecisionResource"`
	Selector  metav1.LabelSelector `json:"selector"`

	Clusters    any `json:"clusters"`
	Git         any `json:"git"`
	List        any `json:"list"`
	Matrix      any `json:"matrix"`
	Merge       any `json:"merge"`
	Plugin      any `json:"plugin"`
	PullRequest any `json:"pullRequest"`
	SCMProvider any `json:"scmProvider"`
}

type decisionGenerator struct {
	ConfigMapRef        string               `json:"configMapRef"`
	Name                string               `json:"name"`
	LabelSelector       metav1.LabelSelector `json:"labelSelector"`
	RequeueAfterSeconds int64                `json:"requeueAfterSeconds"`
	Values              map[string]string    `json:"values"`
	Template            any                  `json:"template"`
}

// decode refuses every unknown field, and reports whether the known ones could be read.
func (c *converter) decode(raw []byte) bool {
	unknown, err := kjson.UnmarshalStrict(raw, &c.set)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		c.refuse(field.NewPath(mismatch.Field), "found a value of type %s where %s is needed", mismatch.Value, describeType(mismatch.Type))
	} else if err != nil {
		c.refuse(field.NewPath("metadata"), "%v", err) // only its timestamps have a parser of their own
	}
	for _, problem := range unknown {
		if at, ok := errors.AsType[kjson.FieldError](problem); ok {
			c.refuse(field.NewPath(at.FieldPath()), unknownField)
		}
	}
	return err == nil
}

const unknownField = "unknown field; correct or remove it"

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	}
	return t.Kind().String()
}

// skeleton reports whether a generator's template is only what Argo CD writes back to the hub. Any other object counts
// even if it is empty: "automated: {}" turns syncing on.
func skeleton(value any) bool {
	object, ok := value.(map[string]any)
	if !ok {
		return blank(value)
	}
	for key, entry := range object {
		_, nested := entry.(map[string]any)
		if nested && !slices.Contains([]string{"metadata", "spec", "destination", "source"}, key) || !skeleton(entry) {
			return false
		}
	}
	return true
}

// blank reports whether decoded JSON holds only empty values.
func blank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, entry := range value {
			if !blank(entry) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
