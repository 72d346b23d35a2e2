package delivery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"towline.io/towline/api/v1alpha1"
)

const (
	annotationRefresh  = "argocd.argoproj.io/refresh"
	resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
)

// argoFinalizers are those that only an application controller removes. Each also comes with suffixes.
var argoFinalizers = []string{resourcesFinalizer, "pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io"}

// application is the part of Argo CD's kind that delivery reads. The cache's are shared: do not change one.
type application struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec      json.RawMessage `json:"spec"`
	Operation json.RawMessage `json:"operation"`
	Status    struct {
		Conditions     []appCondition `json:"conditions"`
		OperationState struct {
			Phase     string `json:"phase"`
			Operation struct {
				Info []struct {
					Value string `json:"value"`
				} `json:"info"`
			} `json:"operation"`
		} `json:"operationState"`
	} `json:"status"`

	// destination is spec.destination.name.
	destination string
	// gist tells the operation from another.
	gist string
	// standsIn is true if the operation is standIn. Operation is then empty, since that asks for nothing.
	standsIn bool
}

type appCondition struct {
	Type               string      `json:"type"`
	Message            string      `json:"message"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}

// trim is the informer's transform.
func trim(object any) (any, error) {
	if u, ok := object.(*unstructured.Unstructured); ok {
		return decode(u)
	}
	return object, nil
}

// decode keeps no spec of an Application that does not ask to be delivered.
func decode(u *unstructured.Unstructured) (*application, error) {
	text, err := u.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encode Application %s: %w", u.GetName(), err)
	}
	var app application
	_ = utiljson.Unmarshal(text, &app) // the CRD has checked these types, and an error would stop the watch for all
	app.ManagedFields = nil
	app.destination, _, _ = unstructured.NestedString(u.Object, "spec", "destination", "name")
	app.gist = gistOf(u.Object["operation"])
	if app.standsIn = app.gist == standIn; app.standsIn {
		app.Operation = nil
	}
	if !app.optedIn() {
		app.Spec, app.Labels, app.Annotations = nil, nil, nil
	}
	return &app, nil
}

// gistOf encodes an operation so that it stays the same when Argo CD's server rewrites the Application, which drops
// zero values and adds two empty objects.
func gistOf(operation any) string {
	fields, _ := withoutZeros(operation).(map[string]any)
	for _, name := range []string{"initiatedBy", "retry"} {
		if object, _ := fields[name].(map[string]any); len(object) == 0 {
			delete(fields, name)
		}
	}
	text, _ := json.Marshal(fields) // it came from JSON
	return string(text)
}

// withoutZeros copies JSON, and returns nil for a zero value. An empty object is none: it can choose a sync's strategy.
func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, field := range value {
			if field = withoutZeros(field); field != nil {
				kept[name] = field
			}
		}
		return kept
	case []any:
		if len(value) == 0 {
			return nil
		}
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutZeros(item)
		}
		return kept
	}
	if slices.Contains([]any{false, "", int64(0)}, value) {
		return nil
	}
	return value
}

// set names the ApplicationSet that owns the Application, if one does.
func (a *application) set() string {
	if owner := metav1.GetControllerOfNoCopy(a); owner != nil && owner.Kind == v1alpha1.KindApplicationSet {
		return owner.Name
	}
	return ""
}

func (a *application) cascades() bool {
	return slices.ContainsFunc(a.Finalizers, func(f string) bool { return strings.HasPrefix(f, resourcesFinalizer) })
}

func hasPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
