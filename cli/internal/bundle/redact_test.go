package bundle

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestOnlyListedFieldsAreKept(t *testing.T) {
	var app map[string]any
	if err := yaml.Unmarshal([]byte(`
metadata:
  name: orders
  annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, towline.io/pause: since-noon}
spec:
  fieldOfTomorrow: hunter2
  template:
    metadata: {annotations: {a: hunter2}}
    spec:
      source: hunter2
      sources:
      - {repoURL: "https://me:hunter2@git.example.com/r", path: overlays/eu, helm: {valuesObject: {pin: 424242}}, plugin: {env: [{value: hunter2}]}}
      - {repoURL: "robot:hunter2@registry.example.com/charts", chart: web}
      info: [{value: hunter2}]
  overrides: [{patch: {spec: {source: {chart: small, helm: {parameters: [{value: hunter2}]}}}}}]
  checks: [{name: ready, http: {port: 8080, path: "/up?key=hunter2"}}]
status: {clusters: [{message: "cannot reach https://git.example.com/r?sig=hunter2"}]}
`), &app); err != nil {
		t.Fatal(err)
	}
	got, err := yaml.Marshal(keep(app, "", slices.Concat(common, contents[0].fields)))
	if err != nil || strings.Contains(string(got), "hunter2") || strings.Contains(string(got), "424242") {
		t.Errorf("%v: a secret is in\n%s", err, got)
	}
	for _, want := range []string{"orders", "since-noon", "git.example.com/r", "overlays/eu", "small", "8080", "cannot reach"} {
		if !strings.Contains(string(got), want) {
			t.Errorf("%q is missing from\n%s", want, got)
		}
	}
}

func TestScrub(t *testing.T) {
	for _, text := range []string{
		"dial https://me:hun/ter2@proxy:3128 failed", "Authorization: Bearer hun.ter2", `password="hun ter2" failed`, "--token=hunter2",
		`{"token": "hun ter2"}`, `msg="got {\"secret\":\"hun ter2\"}"`, "eyJhbGc.hunter2.sig", "-----BEGIN EC PRIVATE KEY-----\nhunter2\n",
		"robot:hunter2@registry.example.com/charts", "password: hunter2", "password: 'hun ter2'", "map[password:hunter2]",
		"AWS_SECRET_ACCESS_KEY=hunter2", "secretKey=hunter2", "authorization: bearer hunter2", "Authorization: token hunter2",
	} {
		if got := scrub(text); strings.Contains(got, "ter2") {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{`cannot read Secret "argocd/repo"`, "image web:v1@sha256:1 from https://example.com/a"} {
		if got := scrub(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
