package drift

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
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
	// Argo CD deletes what each expression picks in turn, which moves a list's later items. So those go first.
	lastItemsFirst := func(a, b Group) int { return cmp.Compare(position(b.Rule), position(a.Rule)) }
	for _, g := range slices.SortedStableFunc(slices.Values(groups), lastItemsFirst) {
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
	f.Warnings = append(f.Warnings, hiddenFaults(groups)...)
	if !respect {
		*options = nil
	}
	if f.Application != nil {
		f.Application.Spec.Template.Spec = spec
	}
	return f, nil
}

var trailingIndex = regexp.MustCompile(`\[(\d+)]$`)

// position is the index of the list item that a rule ignores whole. Any other rule comes past the end.
func position(rule answer.DriftRule) int {
	match := trailingIndex.FindStringSubmatch(rule.JQPathExpression)
	if match == nil {
		return math.MaxInt
	}
	index, _ := strconv.Atoi(match[1])
	return index
}

// hiddenFaults warns where a rule that is right for some clusters would hide what should be mended on others.
func hiddenFaults(groups []Group) (warnings []string) {
	type place struct {
		resource answer.Resource
		field    string
	}
	ruled := map[place]bool{}
	for _, g := range groups {
		if g.Rule != (answer.DriftRule{}) && g.Rule.KnownType == "" {
			ruled[place{g.Resource, g.Field}] = true
		}
	}
	for _, g := range groups {
		if g.Rule == (answer.DriftRule{}) && ruled[place{g.Resource, g.Field}] {
			warnings = append(warnings, fmt.Sprintf("the rule for %s %s would also hide the cause %s on %s; mend that first", g.Resource, g.Field, g.Cause, output.Abridge(g.Clusters, namesShown, "")))
		}
	}
	return warnings
}

// overridden warns of the overrides under which a pasted list has no effect.
func overridden(overrides []v1alpha1.Override) (warnings []string) {
	for i, o := range overrides {
		var patch Patch[argoSpec]
		if json.Unmarshal(o.Patch.Raw, &patch) == nil && (patch.Spec.IgnoreDifferences != nil || patch.Spec.SyncPolicy.SyncOptions != nil) {
			warnings = append(warnings, fmt.Sprintf("spec.overrides[%d] replaces ignoreDifferences or syncOptions on its clusters; add the same entries there", i))
		}
	}
	return warnings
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
