package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func chartWith(name, text string) fstest.MapFS {
	return fstest.MapFS{"chart/" + name: {Data: []byte(text)}}
}

func endsWith(t *testing.T, p *page, want string) {
	t.Helper()
	if !strings.HasSuffix(p.String(), want) {
		t.Errorf("the page is\n%s\nand should end with%s", p, want)
	}
}

func TestValuesTakeTheirMeaningFromComments(t *testing.T) {
	var p page
	err := p.values(chartWith("values.yaml", `# How agents
# get in.
expose:
  route:
    # Either a|b or <none>.
    host: ""
# No limit.
resources:
  requests:
    cpu: 100m
`))
	if err != nil {
		t.Fatal(err)
	}
	endsWith(t, &p, "---|\n| **`expose`** |  | How agents get in. |\n"+
		"| `expose.route.host` | `\"\"` | Either a\\|b or \\<none>. |\n"+
		"| `resources` | `{requests: {cpu: 100m}}` | No limit. |\n")
}

func TestAValueNeedsAComment(t *testing.T) {
	err := new(page).values(chartWith("values.yaml", "image:\n  # Its name.\n  repository: a\n  tag: b\n"))
	if err == nil || !strings.Contains(err.Error(), "image.tag needs a comment") {
		t.Errorf("got %v", err)
	}
}

func TestKindsListNestedFieldsButNotKubernetesOwn(t *testing.T) {
	var p page
	err := p.kinds(chartWith("crds/a.yaml", `
spec:
  versions:
  - schema:
      openAPIV3Schema:
        properties:
          metadata: {type: object}
          waves:
            type: array
            description: In order.
            maxItems: 20
            items:
              type: object
              required: [approval]
              properties:
                approval: {type: string, enum: [Auto, Manual]}
                selector: {type: object, properties: {matchLabels: {}, matchExpressions: {}}}
`))
	if err != nil {
		t.Fatal(err)
	}
	endsWith(t, &p, "---|\n| `waves` | list of object, up to 20 entries | In order. |\n"+
		"| `waves[].approval` | `Auto` or `Manual`, **required** |  |\n"+
		"| `waves[].selector` | label selector |  |\n")
}
