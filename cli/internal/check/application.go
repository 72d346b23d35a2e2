package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// holder is anything with an Application's spec in it.
type holder struct {
	Spec json.RawMessage `json:"spec"`
}

type applicationSet struct {
	Spec struct {
		Template holder `json:"template"`
	} `json:"spec"`
}

const sourceFields = "chart directory helm kustomize name path plugin ref repoURL tagPrefix targetRevision"

// fields are those of an Application's spec in Argo CD 3.2 to 3.5, by the path of their parent. What lies deeper
// changes with each release, and is not checked.
var fields = map[string]string{
	"":                      "destination ignoreDifferences info project revisionHistoryLimit source sourceHydrator sources syncPolicy",
	".destination":          "name namespace server",
	".ignoreDifferences":    "group jqPathExpressions jsonPointers kind managedFieldsManagers name namespace",
	".source":               sourceFields,
	".sources":              sourceFields,
	".syncPolicy":           "automated managedNamespaceMetadata retry syncOptions",
	".syncPolicy.automated": "allowEmpty enabled prune selfHeal",
}

// misplaced are the fields that guides put where Argo CD does not read them.
var misplaced = map[string]string{
	".syncPolicy.ignoreDifferences": "move it up a level, beside syncPolicy",
	".plugin":                       "a plugin goes in source.plugin, and Crossplane needs none",
	".syncOptions":                  "move it under syncPolicy",
	".syncPolicy.prune":             "move it under automated",
	".syncPolicy.selfHeal":          "move it under automated",
}

var syncOptions = strings.Fields(`ApplyOutOfSyncOnly ClientSideApplyMigration CreateNamespace Delete DisableClientSideApplyMigration
	FailOnSharedResource Force Prune PruneLast PrunePropagationPolicy Replace RespectIgnoreDifferences ServerSideApply
	SkipDryRunOnMissingResource Validate`)

type ignoreRule struct {
	JSONPointers      []string `json:"jsonPointers"`
	JQPathExpressions []string `json:"jqPathExpressions"`
}

// checkApplication looks at an Application's spec, or at a patch of one.
func checkApplication(say note, at string, raw []byte) {
	var tree map[string]any
	if json.Unmarshal(raw, &tree) != nil {
		return
	}
	checkFields(say, at, "", tree)
	var spec struct {
		IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
		SyncPolicy        struct {
			SyncOptions []string `json:"syncOptions"`
		} `json:"syncPolicy"`
	}
	if err := json.Unmarshal(raw, &spec); err != nil {
		say(fault, "schema", at, "%s", strings.TrimPrefix(err.Error(), "json: "))
		return
	}
	for i, option := range spec.SyncPolicy.SyncOptions {
		switch name, _, _ := strings.Cut(option, "="); {
		case name == "SyncStrategy":
			say(fault, "sync-option", index(at+".syncPolicy.syncOptions", i), "Argo CD has no such option; remove it, or use ServerSideApply=true if that was meant")
		case !slices.Contains(syncOptions, name) && !strings.Contains(name, "{{"):
			say(warning, "sync-option", index(at+".syncPolicy.syncOptions", i), "Argo CD ignores an option that it does not know, and %q is not known up to 3.5", name)
		}
	}
	for i, rule := range spec.IgnoreDifferences {
		checkIgnoreRule(say, index(at+".ignoreDifferences", i), rule)
	}
	// A patch may rely on the template's options.
	if len(spec.IgnoreDifferences) > 0 && !strings.HasSuffix(at, ".patch.spec") && !slices.Contains(spec.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
		say(warning, "respect-ignore", at+".ignoreDifferences", "these fields are left out of the diff, but each sync still overwrites them; "+
			"add RespectIgnoreDifferences=true to syncPolicy.syncOptions")
	}
}

func checkFields(say note, at, shape string, value any) {
	known, checked := fields[shape]
	if !checked {
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			checkFields(say, index(at, i), shape, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if slices.Contains(strings.Fields(known), key) {
				checkFields(say, at+"."+key, shape+"."+key, value[key])
			} else if fix, ok := misplaced[shape+"."+key]; ok {
				say(fault, "argocd-field", at+"."+key, "Argo CD has no such field; %s", fix)
			} else {
				say(warning, "argocd-field", at+"."+key, "Argo CD up to 3.5 has no such field; here it knows %s", strings.ReplaceAll(known, " ", ", "))
			}
		}
	}
}

var (
	oneVersion = regexp.MustCompile(`^/spec/versions/\d+/|^\.spec\.versions\[\d+\]`)
	ofStatus   = regexp.MustCompile(`^[/.]status($|[/.\[])`)
	// A label's or an annotation's key is the last step, so a further slash is part of it.
	bareSlash = regexp.MustCompile(`/metadata/(labels|annotations)/[^/]+/`)
)

func checkIgnoreRule(say note, at string, rule ignoreRule) {
	either := func(at, path string) {
		if ofStatus.MatchString(path) {
			say(warning, "ignore-status", at, "status is left out of the diff by default, so this adds nothing")
		} else if oneVersion.MatchString(path) {
			say(warning, "ignore-one-version", at, "this covers one version only; use jqPathExpressions with .spec.versions[]")
		}
	}
	for i, pointer := range rule.JSONPointers {
		switch at := index(at+".jsonPointers", i); {
		case strings.Contains(pointer, "{{"):
		case !strings.HasPrefix(pointer, "/"):
			say(fault, "json-pointer", at, "a pointer starts with /, as in /spec/replicas; this one matches nothing")
		case strings.Contains(pointer, "*"):
			say(fault, "json-pointer", at, "a pointer has no wildcards, so this one matches nothing; use jqPathExpressions")
		case bareSlash.MatchString(pointer):
			say(fault, "json-pointer", at, "write a / inside a key as ~1; this pointer matches nothing")
		default:
			either(at, pointer)
		}
	}
	for i, expression := range rule.JQPathExpressions {
		either(index(at+".jqPathExpressions", i), expression)
	}
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
