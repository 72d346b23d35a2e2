// Package settings turns an enrollment's Argo CD settings into keys of argocd-cm, tries them on canaries, and then
// sends them to every cluster.
package settings

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

const (
	// maxBytes lets two bundles and kubectl's copy of the spec fit in an enrollment's annotations.
	maxBytes = 48 << 10

	keyCustomizations = "resource.customizations"
	keyCompareOptions = "resource.compareoptions"
	keyTrackingMethod = "application.resourceTrackingMethod"
)

//go:embed crossplane.lua
var crossplane string

var presets = map[string]string{"Crossplane": crossplane}

// bundle is all the keys that a cluster is to have. The zero value is none to give: each cluster keeps what it has.
type bundle struct {
	Digest string            `json:"digest"`
	Keys   map[string]string `json:"keys,omitempty"`
	// Sequence is above that of any bundle that its clusters were given before.
	Sequence int64 `json:"sequence,omitempty"`
}

// noKeys takes Towline's keys off a cluster.
var noKeys, _ = compile(v1alpha1.ArgoCDSettings{})

// ignored is an ignore rule as Argo CD reads it.
type ignored struct {
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// patterned is an entry of the one key that can hold a wildcard, since "*" is illegal in a key's name.
type patterned struct {
	Lua               string `json:"health.lua,omitempty"`
	UseOpenLibs       bool   `json:"health.lua.useOpenLibs,omitempty"`
	IgnoreDifferences string `json:"ignoreDifferences,omitempty"`
}

// compile refuses settings that Argo CD could not load, or would silently skip.
func compile(spec v1alpha1.ArgoCDSettings) (bundle, error) {
	if err := validate(spec); err != nil {
		return bundle{}, err
	}
	keys, patterns := map[string]string{}, map[string]patterned{}
	for _, check := range healthChecks(spec) {
		if needsPattern(check.Kinds) {
			patterns[label(check.Kinds)] = patterned{Lua: check.Lua, UseOpenLibs: check.UseOpenLibs}
			continue
		}
		keys[key("health", check.Kinds)] = check.Lua
		if check.UseOpenLibs {
			keys[key("useOpenLibs", check.Kinds)] = "true"
		}
	}
	for kinds, rule := range ignoreRules(spec) {
		if needsPattern(kinds) {
			entry := patterns[label(kinds)]
			entry.IgnoreDifferences = asYAML(rule)
			patterns[label(kinds)] = entry
			continue
		}
		keys[key("ignoreDifferences", kinds)] = asYAML(rule)
	}
	known := map[v1alpha1.Kinds][]v1alpha1.KnownTypeField{}
	for _, entry := range spec.KnownTypeFields {
		known[entry.Kinds] = append(known[entry.Kinds], entry.Fields...)
		keys[key("knownTypeFields", entry.Kinds)] = asYAML(known[entry.Kinds])
	}
	if len(patterns) > 0 {
		keys[keyCustomizations] = asYAML(patterns)
	}
	if spec.CompareOptions != (v1alpha1.CompareOptions{}) {
		keys[keyCompareOptions] = asYAML(spec.CompareOptions)
	}
	if spec.TrackingMethod != "" {
		keys[keyTrackingMethod] = spec.TrackingMethod
	}
	text, _ := json.Marshal(keys) // strings cannot fail
	if len(text) > maxBytes {
		return bundle{}, fmt.Errorf("they take %d bytes, and the limit is %d", len(text), maxBytes)
	}
	if err := validateScripts(spec); err != nil { // last, so that the limit bounds the compilers' work
		return bundle{}, err
	}
	sum := sha256.Sum256(text)
	return bundle{Digest: hex.EncodeToString(sum[:6]), Keys: keys}, nil
}

// healthChecks include the presets'.
func healthChecks(spec v1alpha1.ArgoCDSettings) []v1alpha1.HealthCheck {
	checks := slices.Clone(spec.HealthChecks)
	for _, preset := range spec.Presets {
		kinds := preset.Kinds
		if len(kinds) == 0 {
			kinds = []v1alpha1.KindPattern{"*"}
		}
		for _, group := range preset.Groups {
			for _, kind := range kinds {
				checks = append(checks, v1alpha1.HealthCheck{Kinds: v1alpha1.Kinds{Group: group, Kind: kind}, Lua: presets[preset.Name]})
			}
		}
	}
	return checks
}

func ignoreRules(spec v1alpha1.ArgoCDSettings) map[v1alpha1.Kinds]ignored {
	rules := map[v1alpha1.Kinds]ignored{}
	for _, rule := range spec.IgnoreDifferences {
		sum := rules[rule.Kinds]
		rules[rule.Kinds] = ignored{
			JSONPointers:          append(sum.JSONPointers, rule.JSONPointers...),
			JQPathExpressions:     append(sum.JQPathExpressions, rule.JQPathExpressions...),
			ManagedFieldsManagers: append(sum.ManagedFieldsManagers, rule.ManagedFieldsManagers...),
		}
	}
	return rules
}

var everything = v1alpha1.Kinds{Group: "*", Kind: "*"}

func label(k v1alpha1.Kinds) string { return string(k.Group) + "/" + string(k.Kind) }

func hasWildcard(k v1alpha1.Kinds) bool { return strings.Contains(label(k), "*") }

func needsPattern(k v1alpha1.Kinds) bool { return hasWildcard(k) && k != everything }

func key(customization string, k v1alpha1.Kinds) string {
	name := string(k.Group) + "_" + string(k.Kind)
	switch {
	case k == everything:
		name = "all"
	case k.Group == "" && customization != "ignoreDifferences":
		// An ignore rule keeps the underscore, without which Argo CD overlooks its managers, and all of it during a sync.
		name = string(k.Kind)
	}
	return keyCustomizations + "." + customization + "." + name
}

func asYAML(value any) string {
	text, _ := yaml.Marshal(value) // plain fields cannot fail
	return string(text)
}
