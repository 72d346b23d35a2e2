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
		ResourceHealthChecks        []struct {
			Group string `json:"group"`
			Kind  string `json:"kind"`
			Check string `json:"check"`
		} `json:"resourceHealthChecks"`
	} `json:"spec"`
}

const (
	customizations = "resource.customizations."
	labelKeyAdvice = "Argo CD 3 tracks by annotation unless told otherwise, so changing the label is rarely needed"
)

var customizationTypes = []string{"actions", "health", "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields", "useOpenLibs"}

func checkConfigMap(say note, c configMap) {
	if c.Name != "argocd-cm" && c.Name != "argocd-cmd-params-cm" {
		return
	}
	say(warning, "operator-reverts", "metadata.name", "OpenShift GitOps and the Argo CD operator undo edits to this ConfigMap; "+
		"where one of them runs, use a FleetEnrollment's spec.argoCD.settings or the ArgoCD resource")
	checkSettings(say, "data", c.Data)
}

func checkInstance(say note, i instance) {
	if i.Spec.ApplicationInstanceLabelKey != "" {
		say(warning, "instance-label", "spec.applicationInstanceLabelKey", labelKeyAdvice)
	}
	checkSettings(say, "spec.extraConfig", i.Spec.ExtraConfig)
	checkSettings(say, "spec.cmdParams", i.Spec.CmdParams)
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
		case key == "application.instanceLabelKey":
			say(warning, "instance-label", at, labelKeyAdvice)
		case key == "ignore.normalizer.jq.timeout":
			say(fault, "jq-timeout", at, "nothing reads this key; write controller.ignore.normalizer.jq.timeout in argocd-cmd-params-cm")
		case strings.HasPrefix(key, customizations):
			checkCustomization(say, at, strings.TrimPrefix(key, customizations), settings[key])
		}
	}
}

func checkCustomization(say note, at, key, value string) {
	const stakes = "one bad key stops Argo CD from loading any customization"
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
	if strings.HasSuffix(group, ".crossplane.io") || strings.HasSuffix(group, ".upbound.io") {
		say(warning, "health-check", at, "Argo CD has a check for this group, which this one replaces; only composites in your own groups need one")
	}
	if walksConditions.MatchString(script) && !guardsConditions.MatchString(script) {
		say(warning, "health-check", at, "this fails on a status with no conditions; test obj.status.conditions ~= nil first")
	}
	if strings.Contains(script, "Synced") && !strings.Contains(script, "Ready") {
		say(warning, "health-check", at, "Synced only says that Crossplane has acted; read the condition Ready too, or use the Crossplane preset")
	}
}
