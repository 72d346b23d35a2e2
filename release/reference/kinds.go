package main

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// standard has the fields whose content Kubernetes defines, and which the page does not spell out.
var standard = map[string]string{
	"matchExpressions matchLabels":                                     "label selector",
	"lastTransitionTime message observedGeneration reason status type": "condition",
}

func (p *page) kinds(chart fs.FS) error {
	files, err := fs.Glob(chart, "chart/crds/*.yaml")
	if err != nil {
		return err
	}
	p.start("Kinds", "api/v1alpha1", "`kubectl explain` shows the same text on a hub. A field is required only if its parent is there.\n"+
		"[Architecture](../architecture.md#flow) says who writes each kind.")
	for _, file := range files {
		text, err := fs.ReadFile(chart, file)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		p.kind(crd.Spec)
	}
	return nil
}

func (p *page) kind(crd apiextensionsv1.CustomResourceDefinitionSpec) {
	version := crd.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	fmt.Fprintf(p, "\n## %s\n\n%s\n", crd.Names.Kind, prose(root.Description))
	p.table("API version", "Scope", "Resource")
	p.row(code(crd.Group+"/"+version.Name), string(crd.Scope), code(strings.Join(append([]string{crd.Names.Plural}, crd.Names.ShortNames...), "`, `")))
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(root.Properties, name)
	}
	p.table("Field", "Type", "Meaning")
	p.fields("", *root)
}

func (p *page) fields(prefix string, parent schema) {
	for _, name := range fieldNames(parent) {
		field, path := parent.Properties[name], prefix+name
		facts := append([]string{typeOf(field)}, bounds(field)...)
		if slices.Contains(parent.Required, name) {
			facts = append(facts, "**required**")
		}
		p.row(code(path), strings.Join(facts, ", "), prose(field.Description))
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		if standardType(field) == "" {
			p.fields(path+".", field)
		}
	}
}

func fieldNames(s schema) []string { return slices.Sorted(maps.Keys(s.Properties)) }

func standardType(s schema) string { return standard[strings.Join(fieldNames(s), " ")] }

func typeOf(s schema) string {
	switch {
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	case len(s.Enum) > 0:
		var choices []string
		for _, choice := range s.Enum {
			choices = append(choices, code(strings.Trim(string(choice.Raw), `"`)))
		}
		return strings.Join(choices, " or ")
	case s.XIntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "time"
	case standardType(s) != "":
		return standardType(s)
	}
	return s.Type
}

func bounds(s schema) (facts []string) {
	if s.Minimum != nil {
		facts = append(facts, fmt.Sprintf("at least %.0f", *s.Minimum))
	}
	if s.Maximum != nil {
		facts = append(facts, fmt.Sprintf("at most %.0f", *s.Maximum))
	}
	if s.MaxLength != nil && len(s.Enum) == 0 {
		facts = append(facts, fmt.Sprintf("up to %d characters", *s.MaxLength))
	}
	for _, count := range []*int64{s.MaxItems, s.MaxProperties} {
		if count != nil {
			facts = append(facts, fmt.Sprintf("up to %d entries", *count))
		}
	}
	if s.Default != nil {
		facts = append(facts, "default "+code(string(s.Default.Raw)))
	}
	return facts
}
