package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"towline.io/towline/api/v1alpha1"
)

// maxChecks bounds what presets multiply out to.
const maxChecks = 200

var jsonPointer = regexp.MustCompile(`^(/([^/~]|~[01])*)+$`)

// validate checks what the schema cannot.
func validate(spec v1alpha1.ArgoCDSettings) error {
	for i, rule := range spec.IgnoreDifferences {
		if err := validateRule(rule); err != nil {
			return fmt.Errorf("ignoreDifferences[%d]: %w", i, err)
		}
	}
	for i, entry := range spec.KnownTypeFields {
		if hasWildcard(entry.Kinds) {
			return fmt.Errorf("knownTypeFields[%d]: Argo CD takes no wildcard here; name the group and kind", i)
		}
	}
	for i, preset := range spec.Presets {
		if presets[preset.Name] == "" {
			return fmt.Errorf("presets[%d]: this hub has no preset %q", i, preset.Name)
		}
		if slices.Contains(preset.Groups, "") || slices.Contains(preset.Groups, "*") {
			return fmt.Errorf("presets[%d]: name the groups of your composite resources, or every app would wait for conditions that never come", i)
		}
	}
	return validateReach(healthChecks(spec))
}

func validateRule(rule v1alpha1.IgnoreRule) error {
	switch {
	case len(rule.JSONPointers)+len(rule.JQPathExpressions)+len(rule.ManagedFieldsManagers) == 0:
		return errors.New("set jsonPointers, jqPathExpressions or managedFieldsManagers")
	case len(rule.ManagedFieldsManagers) > 0 && needsPattern(rule.Kinds):
		return errors.New(`managedFieldsManagers work for one group and kind, or for all: use no wildcard, or "*" for both`)
	}
	for _, pointer := range rule.JSONPointers {
		if !jsonPointer.MatchString(pointer) {
			return fmt.Errorf(`%.80q is no JSON pointer: begin with "/", and write "~" as "~0" and a "/" in a key as "~1"`, pointer)
		}
		if slices.Contains(strings.Split(pointer, "/"), "*") {
			return fmt.Errorf("%.80q would match nothing, since a JSON pointer has no wildcard; use jqPathExpressions", pointer)
		}
	}
	return nil
}

// validateScripts compiles with the Lua and jq libraries that Argo CD uses, and runs nothing.
func validateScripts(spec v1alpha1.ArgoCDSettings) error {
	for i, rule := range spec.IgnoreDifferences {
		for _, expression := range rule.JQPathExpressions {
			query, err := gojq.Parse("del(" + expression + ")") // as Argo CD uses it
			if err == nil {
				_, err = gojq.Compile(query)
			}
			if err != nil {
				return fmt.Errorf("ignoreDifferences[%d]: %.80q is no jq path: %w", i, expression, err)
			}
		}
	}
	for i, check := range spec.HealthChecks {
		if err := validateLua(check.Lua); err != nil {
			return fmt.Errorf("healthChecks[%d]: %w", i, err)
		}
	}
	return nil
}

func validateLua(script string) error {
	if strings.HasPrefix(script, "\ufeff") {
		return errors.New("the script begins with a byte order mark, which Lua cannot read")
	}
	chunk, err := parse.Parse(strings.NewReader(script), "lua")
	if err == nil {
		_, err = lua.Compile(chunk, "lua")
	}
	if err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

// validateReach refuses checks between which Argo CD would choose at random. One for an exact kind beats any wildcard.
func validateReach(checks []v1alpha1.HealthCheck) error {
	if len(checks) > maxChecks {
		return fmt.Errorf("with the presets there are %d health checks, and the limit is %d", len(checks), maxChecks)
	}
	for i, check := range checks {
		if check.Group == "" && check.Kind == "*" {
			return errors.New(`a health check for kind "*" needs a group`)
		}
		for _, earlier := range checks[:i] {
			if hasWildcard(check.Kinds) == hasWildcard(earlier.Kinds) && overlap(check.Kinds, earlier.Kinds) {
				return fmt.Errorf("the health checks for %s and %s would judge the same resources; keep one", label(earlier.Kinds), label(check.Kinds))
			}
		}
	}
	return nil
}

func overlap(a, b v1alpha1.Kinds) bool {
	meet := func(a, b string) bool { return covers(a, b) || covers(b, a) }
	return meet(string(a.Group), string(b.Group)) && meet(string(a.Kind), string(b.Kind))
}

// covers relies on the schema, which allows a wildcard only at the start.
func covers(pattern, name string) bool {
	suffix, wild := strings.CutPrefix(pattern, "*")
	return pattern == name || wild && strings.HasSuffix(name, suffix)
}
