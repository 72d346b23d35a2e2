package evidence

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

func layers(last answer.Verdict) (e answer.Evidence) {
	for _, name := range answer.EvidenceLayers {
		e.Layers = append(e.Layers, answer.Proof{Layer: name, Verdict: answer.Proven})
	}
	e.Layers[0].Verdict, e.Layers[5].Verdict = answer.Absent, last
	return e
}

func TestOnlyFullEvidenceOfTheRevisionProvesIt(t *testing.T) {
	at := func(revision int64, state v1alpha1.AppState) answer.Cluster {
		return answer.Cluster{Revision: revision, State: state}
	}
	healthy, older, all := at(2, v1alpha1.AppHealthy), at(1, v1alpha1.AppHealthy), layers(answer.Proven)
	for name, c := range map[string]struct {
		got  Cluster
		want answer.Verdict
	}{
		"all":              {sumUp(2, healthy, healthy, all, nil), answer.Proven},
		"a failed layer":   {sumUp(2, healthy, healthy, layers(answer.Failed), nil), answer.Failed},
		"an unseen layer":  {sumUp(2, healthy, healthy, layers(answer.Unproven), nil), answer.Unproven},
		"a new verdict":    {sumUp(2, healthy, healthy, layers("Likely"), nil), answer.Unproven},
		"no layers":        {sumUp(2, healthy, healthy, answer.Evidence{}, nil), answer.Unproven},
		"stale":            {sumUp(2, healthy, healthy, all, errors.New("stale")), answer.Unproven},
		"an older release": {sumUp(2, older, older, all, nil), answer.Unproven},
		"overtaken":        {sumUp(2, healthy, at(3, v1alpha1.AppHealthy), all, nil), answer.Unproven},
		"not yet heard":    {sumUp(2, at(2, v1alpha1.AppProgressing), healthy, all, nil), answer.Unproven},
	} {
		if c.got.Verdict != c.want || c.got.Summary == "" {
			t.Errorf("%s: got %s (%s), want %s", name, c.got.Verdict, c.got.Summary, c.want)
		}
	}
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	render := func(text string) string {
		proof := answer.Proof{Layer: text, Verdict: answer.Verdict(text), Summary: text, Facts: []answer.Fact{{Subject: text, Name: text, Value: text}}}
		report := Report{Name: text, Unsettled: text, Clusters: []Cluster{{Name: text, Summary: text, Evidence: answer.Evidence{Layers: []answer.Proof{proof}}}}}
		return strings.Join(report.Markdown(), "\n")
	}
	span := regexp.MustCompile("`[^`\n]+`")
	cells := func(markdown string) int { return strings.Count(markdown, "|") - strings.Count(markdown, `\|`) }
	plain := render("plain")
	for _, text := range []string{"a | b", `a \| b`, "`x` <img src=x> ``", "one\n# two\r\n", "[a](https://example.com)", `ends in \`, "\x1b[2J"} {
		got := render(text)
		if span.ReplaceAllString(got, "") != span.ReplaceAllString(plain, "") || strings.Contains(got, "\x1b") || strings.Contains(got, `\\|`) {
			t.Errorf("%q changes the document:\n%s", text, got)
		}
		for i, line := range strings.Split(got, "\n") {
			if strings.HasPrefix(line, "|") && cells(line) != cells(strings.Split(plain, "\n")[i]) {
				t.Errorf("%q adds a cell to %s", text, line)
			}
		}
	}
}

func TestOnlyClustersThatAreDeliveredToMustBeProven(t *testing.T) {
	for name, c := range map[string]struct {
		other             Cluster
		selected, skipped int32
		named, want       bool
	}{
		"suspended":                   {Cluster{Revision: 1, State: v1alpha1.AppSkipped}, 2, 1, false, true},
		"suspended, and named":        {Cluster{Revision: 1, State: v1alpha1.AppSkipped}, 2, 1, true, false},
		"leaving offline":             {Cluster{State: v1alpha1.AppStale}, 1, 0, false, true},
		"stale":                       {Cluster{Revision: 2, State: v1alpha1.AppStale}, 2, 0, false, false},
		"one was never given the app": {Cluster{State: v1alpha1.AppRemoving}, 2, 0, false, false},
	} {
		r := Report{Selected: c.selected, Skipped: c.skipped, Proven: 1, Clusters: []Cluster{{Revision: 2, Verdict: answer.Proven}, c.other}}
		if got := r.Passes(c.named); got != c.want {
			t.Errorf("%s: passes is %t", name, got)
		}
	}
}

func TestAnOldReleaseDoesNotPassForARefusedOne(t *testing.T) {
	for holding, want := range map[string]bool{"Stalled": false, "Reconciling": false, "Ready": true, "Ready Reconciling": true} {
		var conditions []metav1.Condition
		for name := range strings.FieldsSeq(holding) {
			conditions = append(conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue, Message: "the cause"})
		}
		r := Report{Selected: 1, Proven: 1, Unsettled: unsettled(conditions), Clusters: []Cluster{{Revision: 1, Verdict: answer.Proven}}}
		page := strings.Join(r.Markdown(), "\n")
		if r.Passes(false) != want || r.Passes(true) != want || strings.Contains(page, "the cause") == want {
			t.Errorf("%s: want passes to be %t, or the cause in\n%s", holding, want, page)
		}
	}
}
