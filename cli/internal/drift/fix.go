package drift

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

const respectOption = "RespectIgnoreDifferences=true"

// Fix is what to paste. It covers only the differences that are right to accept.
type Fix struct {
	// Application is a merge patch for the FleetApplication. Its lists include what the app already has.
	Application *Patch[appSpec] `json:"application,omitempty"`
	// Enrollment has entries to add to the FleetEnrollment, for what Argo CD cannot set per app.
	Enrollment *Patch[enrollmentSpec] `json:"enrollment,omitempty"`
	// Warnings are what to know before pasting.
	Warnings []string `json:"warnings,omitempty"`
}

// Patch is part of an object.
type Patch[T any] struct {
	Spec T `json:"spec"`
}

type appSpec struct {
	Template Patch[argoSpec] `json:"template"`
}

type argoSpec struct {
	IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
	SyncPolicy        struct {
		SyncOptions []string `json:"syncOptions"`
	} `json:"syncPolicy,omitzero"`
}

type ignoreRule struct {
	ignored
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

type ignored struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

type enrollmentSpec struct {
	ArgoCD struct {
		Settings v1alpha1.ArgoCDSettings `json:"settings"`
	} `json:"argoCD"`
}

// fix takes the spec of the app's template.
func fix(template []byte, groups []Group) (Fix, error) {
	var spec argoSpec
	if err := json.Unmarshal(template, &spec); err != nil {
		return Fix{}, fmt.Errorf("read the app's spec.template.spec: %w", err)
	}
	var f Fix
	var fleet Patch[enrollmentSpec]
	settings, respect := &fleet.Spec.ArgoCD.Settings, false
	for _, g := range groups {
		switch r := g.Resource; {
		case g.Cause == answer.DriftTrackingLabel:
			settings.TrackingMethod, f.Enrollment = "annotation", &fleet
		case g.Rule.KnownType != "":
			kind := v1alpha1.Kinds{Group: v1alpha1.GroupPattern(r.Group), Kind: v1alpha1.KindPattern(r.Kind)}
			known := entry(&settings.KnownTypeFields, v1alpha1.KnownTypeFields{Kinds: kind}, func(k v1alpha1.KnownTypeFields) bool { return k.Kinds == kind })
			add(&known.Fields, v1alpha1.KnownTypeField{Field: g.Rule.KnownField, Type: g.Rule.KnownType})
			f.Enrollment = &fleet
		case g.Rule != answer.DriftRule{}:
			about := ignored{r.Group, r.Kind, literal(r.Namespace), literal(r.Name)}
			rule := entry(&spec.IgnoreDifferences, ignoreRule{ignored: about}, func(r ignoreRule) bool { return r.ignored == about })
			add(&rule.JSONPointers, literal(g.Rule.JSONPointer))
			add(&rule.JQPathExpressions, literal(g.Rule.JQPathExpression))
			add(&rule.ManagedFieldsManagers, literal(g.Rule.ManagedFieldsManager))
			respect, f.Application = respect || g.Rule.Respect, &Patch[appSpec]{}
		}
	}
	options := &spec.SyncPolicy.SyncOptions
	if respect {
		add(options, respectOption)
	}
	for _, g := range groups {
		if g.Rule.Freezes && slices.Contains(*options, respectOption) {
			add(&f.Warnings, fmt.Sprintf("with %s, no sync will change the lists of %s that have an ignored field; give that resource an app of its own",
				respectOption, g.Resource))
		}
	}
	if !respect {
		*options = nil
	}
	if f.Application != nil {
		f.Application.Spec.Template.Spec = spec
	}
	return f, nil
}

// add appends an item, unless it is zero or already there.
func add[T comparable](list *[]T, item T) {
	var zero T
	if item != zero && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// literal keeps a cluster's text from being run as part of the app's template.
func literal(text string) string { return strings.ReplaceAll(text, "{{", `{{"{{"}}`) }
