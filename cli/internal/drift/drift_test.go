package drift

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

func TestOnlyClustersThatMayHaveDriftedAreAsked(t *testing.T) {
	var clusters []answer.Cluster
	for i, state := range []v1alpha1.AppState{v1alpha1.AppHealthy, v1alpha1.AppStale, v1alpha1.AppFailed, v1alpha1.AppSkipped, v1alpha1.AppProgressing, v1alpha1.AppProgressing} {
		clusters = append(clusters, answer.Cluster{Name: fmt.Sprint(i), State: state})
	}
	replies, healthy := choose(clusters, 2)
	var got []string
	for _, r := range replies {
		got = append(got, fmt.Sprint(r.cluster, " ", r.err))
	}
	if diff := cmp.Diff([]string{"1 stale, so not asked", "2 <nil>", "4 <nil>", "5 not asked, since --limit is 2"}, got); diff != "" || healthy != 1 {
		t.Errorf("%d healthy\n%s", healthy, diff)
	}
}

func TestReport(t *testing.T) {
	web := answer.Resource{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	replies := []reply{
		{cluster: "odd", drift: answer.Drift{Findings: []answer.DriftFinding{
			{Resource: web, Field: ".\x1b[2Ja", Cause: answer.DriftWebhook, Live: "1", Rule: answer.DriftRule{JSONPointer: "/{{ .a }}"}},
			{Resource: answer.Resource{Group: "example.io", Kind: "Cache", Name: "c"}, Field: ".size", Cause: answer.DriftNormalized,
				Rule: answer.DriftRule{KnownField: "size", KnownType: "core/Quantity"}},
		}}},
		{cluster: "fine"},
		{cluster: "away", err: errors.New("no answer")},
	}
	for i := range 7 {
		replies = append(replies, reply{cluster: fmt.Sprint("s", i), drift: answer.Drift{Findings: []answer.DriftFinding{{
			Resource: web, Field: ".spec.replicas", Cause: answer.DriftController, Manager: "scaler", Git: "1", Live: fmt.Sprint(i + 2),
			Rule: answer.DriftRule{JSONPointer: "/spec/replicas", Respect: true},
		}}}})
	}
	report := summarize(replies)
	var err error
	report.Fix, err = fix([]byte(`{"ignoreDifferences": [{"kind": "Service", "jsonPointers": ["/a"]}], "syncPolicy": {"syncOptions": ["Validate=false"]}}`), report.Groups)
	var text strings.Builder
	if err := errors.Join(err, report.Print(output.NewPrinter(&text), "")); err != nil {
		t.Fatal(err)
	}
	want := `Deployment/shop/web .spec.replicas
  cause:     Controller, written by scaler
  clusters:  s0, s1, s2, s3, s4 and 2 more
  values:    1 in Git, 2 on s0
  ` + advice[answer.DriftController] + `

Deployment/shop/web .[2Ja
  cause:     Webhook
  clusters:  odd
  values:    absent in Git, 1 on odd
  ` + advice[answer.DriftWebhook] + `

Cache/c .size
  cause:     Normalized
  clusters:  odd
  ` + advice[answer.DriftNormalized] + `

# Paste in the FleetApplication. These lists include what it already has.
spec:
  template:
    spec:
      ignoreDifferences:
      - jsonPointers:
        - /a
        kind: Service
      - group: apps
        jsonPointers:
        - /spec/replicas
        - /{{"{{"}} .a }}
        kind: Deployment
        name: web
        namespace: shop
      syncPolicy:
        syncOptions:
        - Validate=false
        - RespectIgnoreDifferences=true

# Have an administrator add to the FleetEnrollment. It applies to every app.
spec:
  argoCD:
    settings:
      knownTypeFields:
      - fields:
        - field: size
          type: core/Quantity
        group: example.io
        kind: Cache

away: no answer
Drift on 8 of the 9 clusters whose state is known.
`
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLaterItemsAreIgnoredFirst(t *testing.T) {
	var groups []Group
	for _, jq := range []string{".a[0]", ".a[2]", ".a[10]", ".a[3].b"} {
		groups = append(groups, Group{DriftFinding: answer.DriftFinding{Rule: answer.DriftRule{JQPathExpression: jq}}})
	}
	got, err := fix([]byte(`{}`), groups)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{".a[3].b", ".a[10]", ".a[2]", ".a[0]"}, got.Application.Spec.Template.Spec.IgnoreDifferences[0].JQPathExpressions); diff != "" {
		t.Error(diff)
	}
}

func TestAFixWarnsOfHidingAnotherClustersEdit(t *testing.T) {
	got, err := fix([]byte(`{}`), []Group{
		{DriftFinding: answer.DriftFinding{Field: ".a", Cause: answer.DriftController, Rule: answer.DriftRule{JSONPointer: "/a"}}, Clusters: []string{"one"}},
		{DriftFinding: answer.DriftFinding{Field: ".a", Cause: answer.DriftEdited}, Clusters: []string{"two"}},
		{DriftFinding: answer.DriftFinding{Field: ".b", Cause: answer.DriftEdited}, Clusters: []string{"three"}},
	})
	if err != nil || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "Edited on two") {
		t.Errorf("%q, %v", got.Warnings, err)
	}
}

func TestAFixWarnsOfAnOverride(t *testing.T) {
	overrides := make([]v1alpha1.Override, 2)
	overrides[0].Patch.Raw, overrides[1].Patch.Raw = []byte(`{"spec": {"project": "a"}}`), []byte(`{"spec": {"ignoreDifferences": []}}`)
	if got := overridden(overrides); len(got) != 1 || !strings.Contains(got[0], "overrides[1]") {
		t.Errorf("%q", got)
	}
}

func TestAnAggregatedRoleWithRulesIsToBeMended(t *testing.T) {
	if got := advise(answer.DriftFinding{Cause: answer.DriftAggregated}); !strings.Contains(got, "Fix the manifest") {
		t.Error(got)
	}
}

func TestEscapedTextRendersAsItself(t *testing.T) {
	for _, text := range []string{"/{{ .a }}", "{{{", "{{{{- x }}", `select(.name == "}}{{")`} {
		parsed, err := template.New("").Parse(literal(text))
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		if err := parsed.Execute(&got, nil); err != nil || got.String() != text {
			t.Errorf("%q renders as %q, %v", text, &got, err)
		}
	}
}

func TestAFixWarnsOfAFrozenList(t *testing.T) {
	inList := Group{DriftFinding: answer.DriftFinding{Rule: answer.DriftRule{JQPathExpression: ".a[0]", Freezes: true}}}
	respected := Group{DriftFinding: answer.DriftFinding{Rule: answer.DriftRule{JSONPointer: "/b", Respect: true}}}
	for _, c := range []struct {
		template string
		groups   []Group
		want     int
	}{
		{`{}`, []Group{inList}, 0},
		{`{}`, []Group{inList, inList, respected}, 1},
		{`{"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}`, []Group{inList}, 1},
	} {
		if got, err := fix([]byte(c.template), c.groups); err != nil || len(got.Warnings) != c.want {
			t.Errorf("%+v: %q, %v", c, got.Warnings, err)
		}
	}
}
