package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// compile takes a FleetApplication's spec, in YAML.
func compile(t *testing.T, text string) (*Template, error) {
	t.Helper()
	var spec v1alpha1.FleetApplicationSpec
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return Compile("orders", spec.Template, spec.Overrides)
}

func mustCompile(t *testing.T, text string) *Template {
	t.Helper()
	compiled, err := compile(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func mustRender(t *testing.T, compiled *Template, c Cluster) *towlinev1.Apply {
	t.Helper()
	apply, err := compiled.Render(c.Name, compiled.Inputs(c), Finish{})
	if err != nil {
		t.Fatal(err)
	}
	return apply
}

const local = `"destination":{"server":"https://kubernetes.default.svc"}`

func TestWholeApplication(t *testing.T) {
	got := mustRender(t, mustCompile(t, `
template:
  metadata:
    name: shop-orders
    labels: {region: '{{ .cluster.labels.region }}'}
    annotations: {note: 'a<b', argocd.argoproj.io/skip-reconcile: "true", argocd.argoproj.io/refresh: hard}
  spec:
    sources: [{path: 'x/{{ .cluster.name }}', big: 9007199254740993, flag: true, url: 'a&b'}]
    destination: {name: in-cluster, namespace: orders}`), edge)
	want := `{"destination":{"namespace":"orders","server":"https://kubernetes.default.svc"},` +
		`"sources":[{"big":9007199254740993,"flag":true,"path":"x/edge-1","url":"a&b"}]}`
	if diff := cmp.Diff(
		[]any{"shop-orders", map[string]string{"region": "eu"}, map[string]string{"note": "a<b"}, want},
		[]any{got.Name, got.Labels, got.Annotations, string(got.Spec)},
	); diff != "" {
		t.Error(diff)
	}
}

const overridden = `
template:
  metadata: {labels: {team: shop}}
  spec: {source: {path: '{{ .cluster.labels.path }}', rev: main}, options: [a, b]}
overrides:
- selector: {matchLabels: {size: small}}
  patch: {spec: {source: {path: small}, options: [c]}}
- selector: {matchExpressions: [{key: canary, operator: Exists}]}
  patch: {metadata: {labels: {team: null}}, spec: {source: {path: '{{ .cluster.claims.id }}', rev: null}}}`

func TestOverrides(t *testing.T) {
	compiled, claims := mustCompile(t, overridden), map[string]string{"id": "7"}
	for _, test := range []struct {
		name       string
		labels     map[string]string
		inputs     Inputs
		team, spec string
	}{
		{
			"a patch replaces a list, and a value that would not render", map[string]string{"size": "small"},
			Inputs{Overrides: []int{0}}, "shop", `"options":["c"],"source":{"path":"small","rev":"main"}`,
		},
		{
			"the later wins, and null removes", map[string]string{"size": "small", "canary": ""},
			Inputs{Claims: claims, Overrides: []int{0, 1}}, "", `"options":["c"],"source":{"path":"7"}`,
		},
		{
			"none matches, and none has changed the template", map[string]string{"path": "p", "size": "large"},
			Inputs{Labels: map[string]string{"path": "p"}}, "shop", `"options":["a","b"],"source":{"path":"p","rev":"main"}`,
		},
	} {
		c := Cluster{Name: "edge", Labels: test.labels, Claims: claims}
		if in := compiled.Inputs(c); !in.Equal(test.inputs) {
			t.Errorf("%s: inputs are %+v, want %+v", test.name, in, test.inputs)
		}
		got := mustRender(t, compiled, c)
		if got.Name != "orders" || got.Labels["team"] != test.team || string(got.Spec) != "{"+local+","+test.spec+"}" {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
	_, err := compiled.Render("edge", Inputs{Overrides: []int{2}}, Finish{})
	wantError(t, "inputs of another template", err, "override 2")
	_, err = compiled.Render("edge", Inputs{Overrides: []int{1}}, Finish{})
	wantError(t, "an error in a patch", err, `overrides[1].patch.spec.source.path: the cluster has no claim "id"`)
}

func TestInputsAreOnlyWhatIsRead(t *testing.T) {
	for _, test := range []struct {
		source, want string
		usesName     bool
	}{
		{`plain`, `{}`, false},
		{`{{ .cluster.name }}`, `{}`, true},
		{`{{ .cluster.labels.region }}{{ .cluster.labels.absent | default "" }}`, `{"l":{"region":"eu"}}`, false},
		{`{{ hasKey .cluster.labels "blank" }}`, `{"l":{"blank":""}}`, false},
		{`{{ .cluster.annotations | dig "owners" .cluster.labels.size }}`, `{"l":{"size":"3"},"a":{"owners":"ann,bo"}}`, false},
		{`{{ with .cluster.labels.size }}{{ index $.cluster.labels "region" }}{{ end }}`, `{"l":{"region":"eu","size":"3"}}`, false},
		{`{{ range .cluster.claims }}{{ . }}{{ end }}`, `{"c":{"version.openshift.io":"4.19.2"}}`, false},
		{`{{ index .cluster.claims .cluster.name }}`, `{"c":{"version.openshift.io":"4.19.2"}}`, true},
	} {
		compiled, err := compileValue(test.source)
		if err != nil {
			t.Fatal(err)
		}
		got, err := json.Marshal(compiled.Inputs(edge))
		if err != nil || string(got) != test.want || compiled.UsesName() != test.usesName {
			t.Errorf("%s records %s, %v and uses the name: %t; want %s, %t", test.source, got, err, compiled.UsesName(), test.want, test.usesName)
		}
	}
}

func TestClusterTextStaysText(t *testing.T) {
	compiled := mustCompile(t, `{template: {spec: {project: shop, path: '{{ .cluster.annotations.a }}'}}}`)
	for _, value := range []string{`x","project":"admin`, "x\nproject: admin", `{"a":1}`, `{{ .cluster.name }}`, `\`, "null", "true", "3", "\x00"} {
		var got map[string]any
		if err := json.Unmarshal(mustRender(t, compiled, Cluster{Annotations: map[string]string{"a": value}}).Spec, &got); err != nil {
			t.Fatal(err)
		}
		want := map[string]any{"project": "shop", "path": value, "destination": map[string]any{"server": destination.LocalServer}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", value, diff)
		}
	}
}

func TestRefusedApplications(t *testing.T) {
	patch := func(p string) string { return `{template: {spec: {}}, overrides: [{selector: {}, patch: ` + p + `}]}` }
	metadata := func(m string) string { return `{template: {spec: {}, metadata: ` + m + `}}` }
	spec := func(s string) string { return `{template: {spec: ` + s + `}}` }
	costly := `'{{ range splitList "" "` + strings.Repeat("a", 60_000) + `" }}{{ end }}'`
	for _, test := range []struct{ text, want string }{
		{`{template: {}}`, "template.spec: must be an object"},
		{spec(`{values: {'{{ .cluster.name }}': a}}`), "template.spec.values[{{ .cluster.name }}]: only values are templated"},
		{spec(strings.Repeat("{a: ", 33) + "1" + strings.Repeat("}", 33)), "limit of 32 levels"},
		{spec(`{a: ` + costly + `, b: ` + costly + `}`), "template.spec.b: rendering takes more than"},
		{spec(`{destination: orders}`), "spec.destination: must be an object"},
		{spec(`{destination: {server: 'https://other.example'}}`), "spec.destination.server"},
		{spec(`{destination: {name: '{{ .cluster.name }}'}}`), `spec.destination.name: "edge-1" is not allowed`},
		{metadata(`{labels: {a: '{{ .cluster.annotations.title }}'}}`), "not a valid label value"},
		{metadata(`{labels: {'a b': c}}`), "not a valid key"},
		{metadata(`{annotations: {Towline.io/owner: other}}`), "Towline's own"},
		{patch(`{source: {}}`), "overrides[0].patch.source: an override may set only"},
		{patch(`{spec: null}`), "patch.spec: must be an object"},
		{patch(`{metadata: {name: other}}`), "patch.metadata.name: an override may set only"},
		{patch(`{metadata: {labels: [a]}}`), "patch.metadata.labels: must be an object"},
		{patch(`{metadata: {labels: {a: 1}}}`), "put it in quotes"},
		{patch(`{spec: {destination: {server: other}}}`), "spec.destination.server"},
		{`{template: {spec: {}}, overrides: [{selector: {matchExpressions: [{key: a, operator: Is}]}, patch: {}}]}`, "overrides[0].selector"},
	} {
		compiled, err := compile(t, test.text)
		if err == nil {
			_, err = compiled.Render(edge.Name, compiled.Inputs(edge), Finish{})
		}
		wantError(t, test.text, err, test.want)
	}
}

func TestDeterminism(t *testing.T) {
	good := mustCompile(t, `{template: {spec: {a: '{{ range .cluster.labels }}{{ . }}{{ end }}', b: '{{ toJson . }}', destination: {name: in-cluster}}}}`)
	bad := mustCompile(t, `{template: {spec: {c: '{{ .cluster.labels.c }}', a: '{{ .cluster.labels.a }}', b: '{{ .cluster.labels.b }}'}}}`)
	want := mustRender(t, good, edge).Digest
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			if got, err := good.Render(edge.Name, good.Inputs(edge), Finish{}); got.GetDigest() != want {
				t.Errorf("got %v, %v; want digest %s", got, err, want)
			}
			_, err := bad.Render(edge.Name, Inputs{}, Finish{})
			wantError(t, "the first of three errors", err, "template.spec.a:")
		})
	}
	group.Wait()
}

func TestDigest(t *testing.T) {
	digestOf := func(metadata, spec string) string {
		return mustRender(t, mustCompile(t, fmt.Sprintf(`{template: {metadata: %s, spec: %s}}`, metadata, spec)), edge).Digest
	}
	// Agents store digests, so this one must hold in every version.
	if got, want := digestOf(`{labels: {a: b}}`, `{}`), "636bd03dfa2bd5d5"; got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
	if digestOf(`{}`, `{a: eu}`) != digestOf(`{labels: {}}`, `{a: '{{ .cluster.labels.region }}', destination: {name: in-cluster}}`) {
		t.Error("two spellings of one Application differ")
	}
	seen := map[string]bool{digestOf(`{}`, `{a: b}`): true}
	for _, metadata := range []string{`{}`, `{name: other}`, `{labels: {a: bc}}`, `{labels: {ab: c}}`, `{annotations: {a: bc}}`} {
		digest := digestOf(metadata, `{}`)
		if seen[digest] {
			t.Errorf("%s has the digest of another Application", metadata)
		}
		seen[digest] = true
	}
}
