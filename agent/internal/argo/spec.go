package argo

import (
	"encoding/json"
	"reflect"
)

// SameSpec reports whether two specs mean the same to Argo CD, which drops empty values and fills in the project.
func SameSpec(a, b json.RawMessage) bool {
	return reflect.DeepEqual(normalSpec(a), normalSpec(b))
}

// Same is SameSpec for a part of a spec, such as a source.
func Same(a, b json.RawMessage) bool {
	return reflect.DeepEqual(normal(a), normal(b))
}

func normalSpec(raw json.RawMessage) any {
	fields, _ := normal(raw).(map[string]any)
	if fields["project"] == "default" {
		delete(fields, "project")
	}
	return prune("", fields)
}

func normal(raw json.RawMessage) any {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return nil
	}
	return prune("", value)
}

// prune returns nil for a value that means the same as leaving its field out.
func prune(field string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		return pruneObject(field, v)
	case []any:
		if len(v) == 0 {
			return nil
		}
		for i := range v {
			v[i] = prune("", v[i])
		}
	case bool, string, float64:
		// These three are pointers in Argo CD, so their zero differs from their absence.
		if reflect.ValueOf(v).IsZero() && field != "enabled" && field != "revisionHistoryLimit" && field != "string" {
			return nil
		}
	}
	return value
}

func pruneObject(field string, object map[string]any) any {
	switch field {
	case "valuesObject", "labels", "annotations", "commonLabels", "commonAnnotations", "map":
		// The keys are the user's, and false or "" is a value like any other.
		dropNulls(object)
	default:
		for key, value := range object {
			if object[key] = prune(key, value); object[key] == nil {
				delete(object, key)
			}
		}
	}
	if field == "kustomize" && onlyModifiers(object) {
		return nil
	}
	if len(object) == 0 && field != "automated" && field != "plugin" && field != "managedNamespaceMetadata" {
		return nil
	}
	return object
}

// onlyModifiers reports whether Kustomize options only qualify others that are absent. Argo CD removes such a block.
func onlyModifiers(options map[string]any) bool {
	for key := range options {
		switch key {
		case "forceCommonLabels", "forceCommonAnnotations", "commonAnnotationsEnvsubst", "labelWithoutSelector", "labelIncludeTemplates":
		default:
			return false
		}
	}
	return true
}

// dropNulls does what the merge patch does by which Argo CD copies a source into the status.
func dropNulls(value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			if dropNulls(item); item == nil {
				delete(v, key)
			}
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

// Unautomated returns a spec, which the API server has accepted, without automated sync.
func Unautomated(spec json.RawMessage) json.RawMessage {
	var fields, policy map[string]json.RawMessage
	if json.Unmarshal(spec, &fields) != nil || json.Unmarshal(fields["syncPolicy"], &policy) != nil {
		return spec
	}
	delete(policy, "automated")
	fields["syncPolicy"], _ = json.Marshal(policy) // both came from JSON
	spec, _ = json.Marshal(fields)
	return spec
}
