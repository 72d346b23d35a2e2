package convert

import (
	"errors"
	"strings"
	"testing"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

var testValues = map[string]string{"env": "prod", "a-b": `say "hi"`, "braces": "{{ .cluster.name }}", "open": "{"}

func translated(goTemplate bool, source string) (string, error) {
	c := &converter{values: testValues}
	c.set.Spec.GoTemplate = goTemplate
	return c.translate(source, field.NewPath("path")), errors.Join(c.refusals...)
}

func execute(t *testing.T, source string, data map[string]any) string {
	t.Helper()
	var out strings.Builder
	parsed, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{"upper": strings.ToUpper}).Parse(source)
	if err == nil {
		err = parsed.Execute(&out, data)
	}
	if err != nil {
		t.Errorf("%s: %v", source, err)
	}
	return out.String()
}

func wantRendered(t *testing.T, goTemplate bool, source, want string) {
	t.Helper()
	result, err := translated(goTemplate, source)
	if got := execute(t, result, map[string]any{"cluster": map[string]string{"name": "edge"}}); err != nil || got != want {
		t.Errorf("%s became %s, which gives %q, not %q: %v", source, result, got, want, err)
	}
}

func TestTagsRenderAlike(t *testing.T) {
	for source, want := range map[string]string{
		"{{name}}-{{ clusterName }}-{{values.env}}": "edge-edge-prod",
		"{{values.braces}}":                         "{{ .cluster.name }}",
		"{{values.open}}{{values.open}}x}}":         "{{x}}",
		"{{values.open}}{{name}}}":                  "{edge}",
		"{{ if .Values.a }}{{name}}{{ end }}":       "{{ if .Values.a }}edge{{ end }}",
		"{{ .cluster.name }}":                       "{{ .cluster.name }}",
		"{{{name}}}":                                "{{{name}}}",
		"{{}} }}":                                   "{{}} }}",
		"a {{{{{ b":                                 "a {{{{{ b",
		"{{name\n}}":                                "{{name\n}}",
	} {
		wantRendered(t, false, source, want)
	}
}

func TestGoTemplatesRenderAlike(t *testing.T) {
	for _, source := range []string{
		`{{.name}} {{ $.clusterName | upper }} {{ .values.env }} {{ index .values "a-b" | upper }}`,
		`{{ .values.braces }} {{ upper .values.braces }}`,
		"{{ \"{{\" }} .name }} {{ `{{ .Values.a }}` }}",
		`{ {{- .name -}} } { {{- /* c */ -}} { .name }}`,
		`{{ if eq .name "a" }}a{{ else if and (ne .name "b") (eq .values.env "prod") }} b {{- else }}c{{ end }}`,
		`{{ printf "%s-%s%%" .name (upper .values.env) }} {{ -3 }} {{ not true }} {{ (.values.env) }}`,
		`{{/* only a comment */}}`,
	} {
		wantRendered(t, true, source, execute(t, source, map[string]any{"name": "edge", "clusterName": "edge", "values": testValues}))
	}
}

func TestPipelinesKeepTheirShape(t *testing.T) {
	got, err := translated(true, `{{.name|splitList "-"|first|default .values.env|trunc 5}}`)
	if want := `{{ .cluster.name | splitList "-" | first | default "prod" | trunc 5 }}`; got != want || err != nil {
		t.Errorf("got %s: %v", got, err)
	}
}

func TestRefusedText(t *testing.T) {
	for goTemplate, cases := range map[bool]map[string]string{
		false: {
			"{{metadata.labels.env}}":              "unknown parameter",
			"{{server}}":                           "only be the destination",
			"{{values.absent}}":                    "no value",
			"{{name}} {{":                          "not closed",
			"{{name}}" + strings.Repeat("$", 2001): "limit of 2000",
		},
		true: {
			"{{ .reason }}":                    "unknown parameter",
			"{{ .values.absent }}":             "no value",
			"{{ toJson .values }}":             "unknown parameter",
			"{{ name }}":                       "function name",
			"{{ .name | slugify | b64enc }}":   "function b64enc",
			"{{ . }}":                          "cannot be converted",
			"{{ 1.5 }}":                        "cannot be converted",
			"{{ $a := .name }}":                "cannot be converted",
			"{{ with .name }}{{ . }}{{ end }}": "cannot be converted",
			`{{ define "a" }}b{{ end }}`:       "define",
			"{{ quote .name .name }}":          "2 arguments",
			"{{ list 1 | toJson }}":            "must be a string",
			"{{ eq .name 1 }}":                 "must be a string",
			`{{ list "a" }}`:                   "cannot be printed",
			`{{ printf "%d" .name }}`:          "literal format",
			"{{ .name":                         "unclosed action",
			strings.Repeat("{{ if true }}", 40) + strings.Repeat("{{ end }}", 40): "nested deeper",
		},
	} {
		for source, want := range cases {
			if _, err := translated(goTemplate, source); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.80s: want %q, got %v", source, want, err)
			}
		}
	}
}
