package render

import (
	"encoding/json"
	"strings"
	"testing"
	"text/template"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/api/v1alpha1"
)

var edge = Cluster{
	Name:        "edge-1",
	Labels:      map[string]string{"region": "eu", "size": "3", "blank": "", "topology.kubernetes.io/zone": "eu-1a"},
	Annotations: map[string]string{"owners": "ann,bo", "title": " Größe_One "},
	Claims:      map[string]string{"version.openshift.io": "4.19.2"},
}

func compileValue(source string) (*Template, error) {
	raw, err := json.Marshal(map[string]string{"value": source})
	if err != nil {
		return nil, err
	}
	return Compile("orders", v1alpha1.ApplicationTemplate{Spec: runtime.RawExtension{Raw: raw}}, nil)
}

func renderValue(t *Template, name string, in Inputs) (string, error) {
	apply, err := t.Render(name, in, Finish{})
	if err != nil {
		return "", err
	}
	var spec struct{ Value string }
	err = json.Unmarshal(apply.Spec, &spec)
	return spec.Value, err
}

func evaluate(t *testing.T, source string, c Cluster) (string, error) {
	t.Helper()
	compiled, err := compileValue(source)
	if err != nil {
		t.Fatalf("%.200s: %v", source, err)
	}
	return renderValue(compiled, c.Name, compiled.Inputs(c))
}

func wantError(t *testing.T, about string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200s: got error %.300v, want one with %q", about, err, want)
	}
}

// language holds templates that text/template can run too.
var language = []string{
	`overlays/{{ .cluster.labels.region }}/{{ $.cluster.name }}`,
	"a \r\n {{- .cluster.name -}} \r\n b{{/* a comment */}}",
	`{{ "{{" }} .Release.Name }}`,
	`{{ index .cluster.labels "topology.kubernetes.io/zone" }} {{ index . "cluster" "name" }} {{ (.cluster).labels.size }}`,
	`{{ "region" | index .cluster.labels }} {{ index .cluster.labels (print "reg" "ion") }}`,
	`{{ if .cluster.labels.blank }}a{{ else if eq .cluster.labels.region "us" "eu" }}b{{ else }}c{{ end }}`,
	`{{ with .cluster.labels }}{{ .region }}{{ $.cluster.name }}{{ end }}`,
	`{{ with .cluster.labels.blank }}a{{ else with .cluster.name }}{{ . }}{{ end }}`,
	`{{ range $k, $v := .cluster.labels }}{{ $k }}={{ $v }},{{ end }}`,
	`{{ range $v := .cluster.labels }}{{ if not $v }}{{ continue }}{{ end }}{{ . }}{{ if eq $v "3" }}{{ break }}{{ end }}{{ end }}`,
	`{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}{{ if true }}{{ $x = 3 }}{{ end }}{{ $x }}`,
	`{{ $c := .cluster }}{{ $c.labels.region }} {{ len $c.labels }} {{ len $c.name }}`,
	`{{ or "" "b" .cluster.labels.absent }} {{ and 0 .cluster.labels.absent }} {{ "z" | and 1 2 }}`,
	`{{ lt 1 2 }} {{ le 2 2 }} {{ gt "10" "9" }} {{ ge -1 0x10 }} {{ ne true false }}`,
	`{{ printf "%03d|%-4s|%.1s|%q|%x|%t|%v|100%%" 7 "a" "bc" "d" 255 true 1 }} {{ printf "%%%s" "!" }} {{ print 1 2 "a" true }}`,
}

func TestAgreesWithTextTemplate(t *testing.T) {
	data := map[string]any{"cluster": map[string]any{"name": edge.Name, "labels": edge.Labels}}
	for _, source := range language {
		var want strings.Builder
		if err := template.Must(template.New("").Option("missingkey=error").Parse(source)).Execute(&want, data); err != nil {
			t.Fatal(err)
		}
		if got, err := evaluate(t, source, edge); err != nil || got != want.String() {
			t.Errorf("%s = %q, %v; want %q", source, got, err, &want)
		}
	}
}

var calls = map[string]string{
	`{{ .cluster.labels.absent | default "a" }}{{ default "b" .cluster.labels.blank }}{{ .cluster.labels.region | default "c" }}`: "abeu",

	`{{ index .cluster.claims "a.b/c" | default "none" }}`:                              "none",
	`{{ dig "absent" "a" .cluster.labels }}{{ dig "blank" "b" .cluster.labels }}`:       "a",
	`{{ .cluster | dig "labels" "absent" .cluster.labels.region }}`:                     "eu",
	`{{ hasKey .cluster.labels "blank" }} {{ hasKey .cluster.claims "blank" }}`:         "true false",
	`{{ empty .cluster.labels.blank }} {{ ternary "a" "b" false }}`:                     "true b",
	`{{ .cluster.annotations.title | trim | lower }} {{ upper .cluster.name }}`:         "größe_one EDGE-1",
	`{{ normalize .cluster.annotations.title }}`:                                        "gr--e-one",
	`{{ trimAll "-." "-a.b." }} {{ trimPrefix "a" "aab" }} {{ trimSuffix "b" "abb" }}`:  "a.b ab ab",
	`{{ contains "g" "edge" }} {{ hasPrefix "g" "edge" }} {{ hasSuffix "ge" "edge" }}`:  "true false true",
	`{{ index .cluster.claims "version.openshift.io" | replace "." "-" }}`:              "4-19-2",
	`{{ trunc 2 "abc" }} {{ trunc -2 "abc" }} {{ trunc 9 "abc" }} {{ trunc -9 "abc" }}`: "ab bc abc abc",
	`{{ trunc 1 "ö" }}`: "\ufffd",
	`{{ quote "a\"\n" }} {{ toString 3 | eq .cluster.labels.size }}`:                    `"a\"\n" true`,
	`{{ gt (atoi .cluster.labels.size) 2 }}`:                                            "true",
	`{{ toJson .cluster.claims }} {{ toJson list }} {{ list 1 "a" | toJson }}`:          `{"version.openshift.io":"4.19.2"} [] ["1","a"]`,
	`{{ $l := splitList "," .cluster.annotations.owners }}{{ last $l }}{{ first $l }}`:  "boann",
	`{{ list "a" "b" | join "+" }} {{ has .cluster.labels.region (list "eu" "us") }}`:   "a+b true",
	`{{ range $i, $v := list "a" "b" }}{{ $i }}{{ $v }}{{ end }}{{ index (list 7) 0 }}`: "0a1b7",
	`{{ range list }}a{{ else }}{{ .cluster.name }}{{ end }}`:                           "edge-1",
}

func TestFunctions(t *testing.T) {
	for source, want := range calls {
		if got, err := evaluate(t, source, edge); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", source, got, err, want)
		}
	}
}

var refusedAtCompile = map[string]string{
	"a\n{{ .cluster.name":                         "line 2: unclosed action",
	`{{ name }}`:                                  "write {{ .cluster.name }}",
	`{{ .nameNormalized }}`:                       "normalize",
	`{{server}}`:                                  "leave spec.destination.server out",
	`{{metadata.labels.region}}`:                  ".cluster.labels.KEY",
	`{{ index .metadata.labels "region" }}`:       ".cluster.labels.KEY",
	`{{ cluster.name }}`:                          "leading dot",
	`{{ .Release.Name }}`:                         "pass braces on to Helm",
	`{{ .cluster.label.region }}`:                 ".cluster.label is not defined",
	`{{ .cluster.name.short }}`:                   "has no fields",
	`{{ .cluster.labels.my-key }}`:                "index .cluster.labels",
	`{{ .cluster.claims.id.k8s.io }}`:             `index .cluster.claims "id.k8s.io"`,
	`{{ if false }}{{ now }}{{ end }}`:            `"now" is not a function`,
	`{{ env "HOME" }}`:                            `"env" is not a function`,
	`{{ if false }}{{ lower "a" "b" }}{{ end }}`:  "lower: takes 1 argument, not 2",
	`{{ "a" | replace "b" }}`:                     "replace: takes 3 arguments, not 2",
	`{{ print lower }}`:                           "lower: takes 1 argument, not 0",
	`{{ .cluster.labels | dig "a" }}`:             "dig: takes 3 to 64 arguments, not 2",
	`{{ .cluster.name "a" }}`:                     "takes no arguments",
	`{{ define "a" }}{{ template "a" }}{{ end }}`: "can recurse",
	`{{ define "line" }}a{{ end }}`:               "can recurse",
	`{{ template "line" }}`:                       "can recurse",
	`{{ $ := 1 }}`:                                "$ cannot be assigned",
	`{{ print nil }}`:                             "nil is not supported",
	`{{ 1.0 }}`:                                   "not an integer",
}

func TestRefusedAtCompile(t *testing.T) {
	for source, want := range refusedAtCompile {
		_, err := compileValue(source)
		wantError(t, source, err, want)
		wantError(t, source, err, "template.spec.value: ")
	}
}

var refusedAtRender = map[string]string{
	`{{ .cluster.labels.tier }}`:                       `the cluster has no label "tier"`,
	`{{ index .cluster.annotations "a/b" }}`:           `no annotation "a/b"`,
	`{{ if .cluster.claims.x }}{{ end }}`:              `dig "x" "VALUE" .cluster.claims`,
	`{{ $x := .cluster.labels.tier }}`:                 `no label "tier"`,
	`{{ .cluster.labels.tier | lower | default "a" }}`: `no label "tier"`,
	`{{ default .cluster.labels.tier "" }}`:            `no label "tier"`,
	`{{ or .cluster.labels.tier "a" }}`:                `no label "tier"`,
	`{{ with .cluster }}{{ .nome }}{{ end }}`:          `no field "nome"`,
	`{{ .cluster.labels }}`:                            "a map is not text",
	`{{ print list }}`:                                 "a list is not text",
	`{{ eq .cluster.labels.size 3 }}`:                  "use quotes or atoi",
	`{{ atoi .cluster.name }}`:                         `"edge-1" is not an integer`,
	`{{ lower 1 }}`:                                    "argument 1 cannot be the integer 1",
	`{{ first list }}`:                                 "has no item 0",
	`{{ printf "%d" .cluster.labels.size }}`:           `%d cannot format the string "3"`,
	`{{ printf "%.1s%d" "a%!" }}`:                      "takes 2 values, not 1",
	`{{ printf "%v" .cluster.labels }}`:                "cannot format a map",
	`{{ printf "%999999999d" 1 }}`:                     "widths up to 99",
	`{{ range 1000000000 }}{{ end }}`:                  "limited to lists and maps",
}

func TestRefusedAtRender(t *testing.T) {
	for source, want := range refusedAtRender {
		_, err := evaluate(t, source, edge)
		wantError(t, source, err, want)
		wantError(t, source, err, "template.spec.value: ")
	}
}

func TestLimits(t *testing.T) {
	nest := func(n int, open, inside, end string) string {
		return strings.Repeat(open, n) + inside + strings.Repeat(end, n)
	}
	letters := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }
	loop := func(n int, body string) string {
		return `{{ range splitList "" ` + letters(n) + ` }}` + body + `{{ end }}`
	}
	for name, test := range map[string]struct{ within, past, want string }{
		"source":        {strings.Repeat("a", 255<<10), strings.Repeat("a", 256<<10), "over the limit of 256 KiB"},
		"nested ifs":    {nest(90, "{{if 1}}", "", "{{end}}"), nest(10_000, "{{if 1}}", "", "{{end}}"), "limit of 100 levels"},
		"parentheses":   {"{{" + nest(90, "(", "1", ")") + "}}", "{{" + nest(101, "(", "1", ")") + "}}", "limit of 100 levels"},
		"nested ranges": {loop(2, loop(2, "")), loop(2, loop(2, loop(2, ""))), "limit of 2 levels"},
		"steps":         {loop(300, loop(300, "")), loop(400, loop(400, "")), "limit of 100000 steps"},
		"work":          {loop(100, "{{ $x := lower "+letters(10_000)+" }}"), loop(300, "{{ $x := lower "+letters(10_000)+" }}"), "limit of 4 MiB"},
		"output":        {loop(250, letters(1000)), loop(270, letters(1000)), "rendered Application is over the limit"},
		"escaped":       {loop(40, strings.Repeat("\x01", 1000)), loop(50, strings.Repeat("\x01", 1000)), "rendered Application is over the limit"},
		"doubling": {
			`{{ $x := "a" }}` + loop(18, "{{ $x = print $x $x }}"), `{{ $x := "a" }}` + loop(19, "{{ $x = print $x $x }}"), "print: a value grows past",
		},
		"replace": {
			`{{ replace "a" ` + letters(500) + " " + letters(500) + " }}", `{{ replace "" ` + letters(100_000) + " " + letters(100_000) + " }}", "a value grows past",
		},
		"join": {
			`{{ splitList "" ` + letters(500) + " | join " + letters(500) + " }}", `{{ splitList "" ` + letters(100_000) + " | join " + letters(100_000) + " }}", "a value grows past",
		},
		"variables": {strings.Repeat("{{ $a := 1 }}", 2000), strings.Repeat("{{ $a := 1 }}", 2001), "over the limit of 2000"},
		"formats":   {loop(90, "{{ printf "+letters(1000)+" }}"), loop(110, "{{ printf "+letters(1000)+" }}"), "limit of 100000 steps"},
		"trimAll":   {"{{ trimAll " + letters(64) + ` "b" }}`, "{{ trimAll " + letters(65) + ` "b" }}`, "limit of 64 bytes"},
	} {
		if _, err := evaluate(t, test.within, edge); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		compiled, err := compileValue(test.past)
		if err == nil {
			_, err = compiled.Render(edge.Name, Inputs{}, Finish{})
		}
		wantError(t, name, err, test.want)
	}
}

// FuzzRender checks that no template panics, and that what Inputs and UsesName leave out cannot change a result.
func FuzzRender(f *testing.F) {
	for _, sources := range [][]string{language, sortedKeys(calls), sortedKeys(refusedAtCompile), sortedKeys(refusedAtRender)} {
		for _, source := range sources {
			f.Add(source, `"}, {{ .cluster.name }}`)
		}
	}
	f.Fuzz(func(t *testing.T, source, note string) {
		compiled, err := compileValue(source)
		if err != nil {
			return
		}
		c := edge
		c.Annotations = map[string]string{"owners": note, "title": note}
		want, wantErr := renderValue(compiled, c.Name, Inputs{Labels: c.Labels, Annotations: c.Annotations, Claims: c.Claims})
		if !compiled.UsesName() {
			c.Name = "another"
		}
		got, gotErr := renderValue(compiled, c.Name, compiled.Inputs(c))
		if got != want || (gotErr == nil) != (wantErr == nil) || gotErr != nil && gotErr.Error() != wantErr.Error() {
			t.Errorf("the recorded inputs give %q, %v; the whole cluster gives %q, %v", got, gotErr, want, wantErr)
		}
		if len(got) > maxSize || !utf8.ValidString(got) {
			t.Errorf("the result is too large or not UTF-8: %.200q", got)
		}
	})
}
