package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
)

// FuzzTemplate varies the structure, where FuzzRender varies one value: a result is bounded, repeatable, and for the
// cluster that it is sent to.
func FuzzTemplate(f *testing.F) {
	f.Add(`{"project":"shop","source":{"repoURL":"https://git.example.com/r","path":"{{ .cluster.name }}"},"destination":{"namespace":"a"}}`, `{"spec":{"source":null}}`)
	f.Add(`{"sources":[null,1,{"repoURL":"oci://r","targetRevision":{}}]}`, `{"metadata":{"labels":{"a":"{{ .cluster.labels.region }}"}}}`)
	f.Add(`{"destination":{"name":"in-cluster"},"n":1e999}`, `{"spec":{"destination":{"server":"https://other.example.com"}}}`)
	f.Fuzz(func(t *testing.T, spec, patch string) {
		compiled, err := Compile("orders", v1alpha1.ApplicationTemplate{Spec: runtime.RawExtension{Raw: []byte(spec)}},
			[]v1alpha1.Override{{Patch: runtime.RawExtension{Raw: []byte(patch)}}})
		if err != nil {
			return
		}
		finish := Finish{PinOf: func(Source) string { return "pin" }}
		first, err := compiled.Render(edge.Name, compiled.Inputs(edge), finish)
		again, errAgain := compiled.Render(edge.Name, compiled.Inputs(edge), finish)
		if fmt.Sprint(err) != fmt.Sprint(errAgain) || first.GetDigest() != again.GetDigest() || !bytes.Equal(first.GetSpec(), again.GetSpec()) {
			t.Fatalf("%v (%v), and then %v (%v)", first, err, again, errAgain)
		}
		if err != nil {
			return
		}
		var fields, dest map[string]json.RawMessage
		if json.Unmarshal(first.Spec, &fields) != nil || json.Unmarshal(fields["destination"], &dest) != nil || len(first.Spec) > maxSize ||
			string(dest["server"]) != `"`+destination.LocalServer+`"` && string(dest["name"]) != `"`+destination.LocalName+`"` {
			t.Errorf("rendered %.500s", first.Spec)
		}
	})
}

// BenchmarkHostile compiles and renders the costliest templates known, each of which is at or past a limit.
func BenchmarkHostile(b *testing.B) {
	letters := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }
	loop := func(n int, body string) string {
		return `{{ range splitList "" ` + letters(n) + ` }}` + body + `{{ end }}`
	}
	for name, source := range map[string]string{
		"loops":     loop(400, loop(400, "")),
		"doubling":  `{{ $x := "a" }}` + loop(100, "{{ $x = print $x $x }}"),
		"splitting": loop(100, `{{ $x := splitList "" `+letters(100_000)+` }}`),
		"formats":   loop(100, `{{ $x := printf "`+strings.Repeat("%%", 50_000)+`" }}`),
		"nesting":   strings.Repeat("{{if 1}}", 17_000) + strings.Repeat("{{end}}", 17_000),
		"variables": strings.Repeat("{{$a:=1}}", maxDollars/2) + "{{$b:=1}}{{list" + strings.Repeat(" $b", maxDollars/2-1) + "}}",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := evaluateOnce(source); err == nil {
					b.Fatal("it was not refused")
				}
			}
		})
	}
}

func evaluateOnce(source string) (string, error) {
	compiled, err := compileValue(source)
	if err != nil {
		return "", err
	}
	return renderValue(compiled, edge.Name, Inputs{})
}
