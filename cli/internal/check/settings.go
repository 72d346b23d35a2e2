package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type configMap struct {
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string]string `json:"data"`
}

// instance is the operator's ArgoCD.
type instance struct {
	Spec struct {
		ApplicationInstanceLabelKey string            `json:"applicationInstanceLabelKey"`
		ExtraConfig                 map[string]string `json:"extraConfig"`
		CmdParams                   map[string]string `json:"cmdParams"`
		ResourceIgnoreDifferences   struct {
			All                 ignoreRule `json:"all"`
			ResourceIdentifiers []struct {
				Customization ignoreRule `json:"customization"`
			} `json:"resourceIdentifiers"`
		} `json:"resourceIgnoreDifferences"`
		ResourceHealthChecks []struct {
			Group string `json:"group"`
			Kind  string `json:"kind"`
			Check string `json:"check"`
		} `json:"resourceHealthChecks"`
	} `json:"spec"`
}

// enrollment has a FleetEnrollment's settings in the form that the rules take.
type enrollment struct {
	Spec struct {
		ArgoCD struct {
			Settings struct {
				IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
				HealthChecks      []struct {
					Group string `json:"group"`
					Lua   string `json:"lua"`
				} `json:"healthChecks"`
			} `json:"settings"`
		} `json:"argoCD"`
	} `json:"spec"`
}

const (
	defaultLabelKey = "app.kubernetes.io/instance"
	customizations  = "resource.customizations."
	stakes          = "one bad key stops Argo CD from loading any customization"
	labelKeyAdvice  = "Argo CD 3 tracks by annotation unless told otherwise, so changing the label is rarely needed"
)

var customizationTypes = []string{"actions", "health", "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields", "useOpenLibs"}

func checkConfigMap(say note, c configMap) {
	if c.Name != "argocd-cm" && c.Name != "argocd-cmd-params-cm" {
		return
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.Data)), func(key string) bool { return strings.HasPrefix(key, "resource.customizations") }) {
		say(warning, "operator-reverts", "metadata.name", "OpenShift GitOps and the Argo CD operator undo edits to this ConfigMap; "+
			"a FleetEnrollment's spec.argoCD.settings work with and without them")
	}
	checkSettings(say, "data", c.Data)
}

func checkEnrollment(say note, e enrollment) {
	settings := e.Spec.ArgoCD.Settings
	for i, rule := range settings.IgnoreDifferences {
		checkIgnoreRule(say, index("spec.argoCD.settings.ignoreDifferences", i), rule)
	}
	for i, health := range settings.HealthChecks {
		checkHealth(say, index("spec.argoCD.settings.healthChecks", i)+".lua", health.Group, health.Lua)
	}
}

func checkInstance(say note, i instance) {
	if key := i.Spec.ApplicationInstanceLabelKey; key != "" && key != defaultLabelKey {
		say(warning, "instance-label", "spec.applicationInstanceLabelKey", labelKeyAdvice)
	}
	checkSettings(say, "spec.extraConfig", i.Spec.ExtraConfig)
	checkSettings(say, "spec.cmdParams", i.Spec.CmdParams)
	checkIgnoreRule(say, "spec.resourceIgnoreDifferences.all", i.Spec.ResourceIgnoreDifferences.All)
	for n, kind := range i.Spec.ResourceIgnoreDifferences.ResourceIdentifiers {
		checkIgnoreRule(say, index("spec.resourceIgnoreDifferences.resourceIdentifiers", n)+".customization", kind.Customization)
	}
	for n, health := range i.Spec.ResourceHealthChecks {
		at := index("spec.resourceHealthChecks", n)
		if strings.Contains(health.Group+health.Kind, "*") {
			sayWildcard(say, at)
		}
		checkHealth(say, at+".check", health.Group, health.Check)
	}
}

func checkSettings(say note, at string, settings map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch at := at + "." + key; {
		case key == "application.instanceLabelKey" && settings[key] != defaultLabelKey:
			say(warning, "instance-label", at, labelKeyAdvice)
		case key == "ignore.normalizer.jq.timeout":
			say(fault, "jq-timeout", at, "nothing reads this key; write controller.ignore.normalizer.jq.timeout in argocd-cmd-params-cm")
		case key+"." == customizations:
			checkSingleKey(say, at, settings[key])
		case strings.HasPrefix(key, customizations):
			checkCustomization(say, at, strings.TrimPrefix(key, customizations), settings[key])
		}
	}
}

// checkSingleKey reads the form that holds every kind's customizations, each as text, in one YAML document.
func checkSingleKey(say note, at, text string) {
	var kinds map[string]struct {
		Health            string `json:"health.lua"`
		IgnoreDifferences string `json:"ignoreDifferences"`
	}
	if err := yaml.Unmarshal([]byte(text), &kinds); err != nil {
		say(fault, "customization", at, "%v; %s", err, stakes)
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		group, _, _ := strings.Cut(kind, "/")
		checkHealth(say, at+"["+kind+"]", group, kinds[kind].Health)
		checkCustomization(say, at+"["+kind+"]", "ignoreDifferences", kinds[kind].IgnoreDifferences)
	}
}

func checkCustomization(say note, at, key, value string) {
	what, target, _ := strings.Cut(key, ".")
	switch {
	case strings.Contains(target, "*"):
		sayWildcard(say, at)
	case !slices.Contains(customizationTypes, what):
		say(fault, "customization", at, "%q is none of %s; %s", what, strings.Join(customizationTypes, ", "), stakes)
	case strings.Count(target, "_") > 1:
		say(fault, "customization", at, "write GROUP_Kind, with one underscore; %s", stakes)
	case what == "health":
		group, _, _ := strings.Cut(target, "_")
		checkHealth(say, at, group, value)
	case what == "ignoreDifferences":
		var rule ignoreRule
		if err := yaml.Unmarshal([]byte(value), &rule); err != nil {
			say(fault, "customization", at, "%v; %s", err, stakes)
		}
		checkIgnoreRule(say, at, rule)
	}
}

func sayWildcard(say note, at string) {
	say(fault, "customization", at, "a ConfigMap's key cannot hold *; put wildcards in the single key resource.customizations, "+
		"or in a FleetEnrollment's spec.argoCD.settings")
}

var (
	walksConditions  = regexp.MustCompile(`pairs\(\s*obj\.status\.conditions\s*\)`)
	guardsConditions = regexp.MustCompile(`status\.conditions\s*([~=]=|\b(then|and|or)\b)`)
)

// checkHealth reads a Lua script as text, and so only warns.
func checkHealth(say note, at, group, script string) {
	if script != "" && (strings.HasSuffix(group, ".crossplane.io") || strings.HasSuffix(group, ".upbound.io")) {
		say(warning, "health-check", at, "Argo CD has a check for this group, which this one replaces; only composites in your own groups need one")
	}
	if walksConditions.MatchString(script) && !guardsConditions.MatchString(script) {
		say(warning, "health-check", at, "this fails on a status with no conditions; test obj.status.conditions ~= nil first")
	}
	if strings.Contains(script, "Synced") && !strings.Contains(script, "Ready") {
		say(warning, "health-check", at, "Synced only says that Crossplane has acted; read the condition Ready too, or use the Crossplane preset")
	}
}
