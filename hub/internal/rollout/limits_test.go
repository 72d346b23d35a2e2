package rollout

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestAPlacementPastTheLimitStallsAndTakesNothingAway(t *testing.T) {
	w := running(t, "a")
	for i := range ledger.MaxClusters {
		w.join(fmt.Sprint("c", i))
	}
	w.pass()
	w.wantReady("False/TooManyClusters")
	if len(w.ledger.Members) != 1 || w.given("a") != "v1" {
		t.Fatalf("%d members, and a is given %s", len(w.ledger.Members), w.given("a"))
	}
	w.absent["c0"] = true
	if w.pass(); len(w.ledger.Members) != ledger.MaxClusters {
		t.Errorf("%d members at the limit", len(w.ledger.Members))
	}
}

func TestATemplateThatExplodesIsNotTriedOnTheWholeFleet(t *testing.T) {
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprintf("c%02d", i))
	}
	explode := `{{ $x := "aaaa" }}{{ range splitList "" "aaaaaaaaaaaaaaaaaaaa" }}{{ $x = print $x $x }}{{ end }}`
	w := running(t, names...)
	w.edit(`{{ .cluster.name }}` + explode)
	plan := w.pass()
	w.wantReady("False/InvalidTemplate")
	if why := plan.invalid.Message; !strings.Contains(why, "11 of the first 11 clusters") || !strings.Contains(why, "limit of 256 KiB") || w.given("c99") != "v1" {
		t.Errorf("%q, and c99 is given %s", why, w.given("c99"))
	}

	w.edit(`{{ if hasSuffix "0" .cluster.name }}` + explode + `{{ end }}v2`)
	if w.pass(); w.given("c00") != "v1" || w.given("c99") != "v2" {
		t.Errorf("with a few odd clusters, c00 is given %s and c99 %s", w.given("c00"), w.given("c99"))
	}
}

func TestEachClusterIsPermittedWhatItIsGivenWhetherOrNotThePassKeptIt(t *testing.T) {
	w, permitted := newWorld(t), map[string]string{}
	const size = 200 << 10
	for i := range maxKeptBytes/size + 5 {
		w.join(fmt.Sprint("c", i))
	}
	w.permit = func(cluster string, apply *towlinev1.Apply) v1alpha1.Outcome {
		permitted[cluster] = apply.Digest
		return v1alpha1.Outcome{}
	}
	w.edit(`{{ .cluster.name }}` + strings.Repeat("x", size))
	w.pass()
	for _, name := range w.names() {
		if order, err := w.ledger.Order(name); err != nil || order.GetApply().Digest != permitted[name] {
			t.Errorf("%s is given %s (%v), and was permitted %s", name, order.GetApply().GetDigest(), err, permitted[name])
		}
	}
}

// FuzzAmount holds percents against integer arithmetic, and checks that what is no amount allows nothing.
func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"0%", "7%", "29%", "100%", "%", "1.5%", "10", "ten", " 5%", "-5%", "9223372036854775807%"} {
		f.Add(seed, uint16(100))
		f.Add(seed, uint16(3501))
	}
	valid, numeric := regexp.MustCompile(`^(100|[1-9]?[0-9])%$`), regexp.MustCompile(`^[-+]?[0-9]+%$`)
	f.Fuzz(func(t *testing.T, text string, clusters uint16) {
		amount, of := intstr.FromString(text), int(clusters)
		up, down := size(&amount, of), tolerance(&amount, of)
		percent, _ := strconv.Atoi(strings.TrimSuffix(text, "%"))
		switch {
		case valid.MatchString(text):
			if up != (percent*of+99)/100 || down != percent*of/100 {
				t.Errorf("%s of %d is a size of %d and a tolerance of %d", text, of, up, down)
			}
		case numeric.MatchString(text): // the API server refuses it
		case up != 0 || down != 0:
			t.Errorf("%q allows %d and %d", text, up, down)
		}
	})
}

// FuzzVerb checks that no annotation but the gate's own takes a revision past an approval, or removes anything.
// ID stands for the rollout's, which the fuzzer could not guess.
func FuzzVerb(f *testing.F) {
	verbs := []string{
		v1alpha1.AnnotationPromote, v1alpha1.AnnotationAbort, v1alpha1.AnnotationRetry, v1alpha1.AnnotationUndo,
		v1alpha1.AnnotationPause, v1alpha1.AnnotationRefresh, v1alpha1.AnnotationTakeOver, v1alpha1.AnnotationCommand,
	}
	for verb := range verbs {
		for _, seed := range []string{"", "ID", "ID/full", "ID/rest/start", "ID/canary/soak", "2:1", "2:2", "2:-1", "2:1x", strings.Repeat("é", 600)} {
			f.Add(uint8(verb), seed)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		w := staged(t, `{waves: [{name: canary, selector: {matchLabels: {ring: canary}}}, {name: rest, approval: Manual}]}`, "a", "b")
		w.push("c2")
		w.report(v1alpha1.AppHealthy, "a")
		verb, at := verbs[int(which)%len(verbs)], w.app.Status.Rollout
		value = strings.ReplaceAll(value, "ID", at.ID)
		w.annotate(verb, value)
		w.pass()

		want := "v1@c2 v1"
		switch {
		case verb == v1alpha1.AnnotationPromote && (value == at.Gate || value == at.ID+"/full"):
			want = "v1@c2 v1@c2"
		case verb == v1alpha1.AnnotationAbort && value == at.ID, verb == v1alpha1.AnnotationUndo && value == "2:1":
			want = "v1 v1"
		}
		w.wantGiven(want)
		if w.pass().Changed {
			t.Error("the annotation acts twice")
		}
		if s := w.app.Status; len(s.Refreshed) > maxRefreshBytes || !utf8.ValidString(s.Refreshed) || len(w.ledger.Undone) > maxUndoBytes {
			t.Errorf("it keeps %d bytes of a refresh and %d of an undo", len(s.Refreshed), len(w.ledger.Undone))
		}
	})
}
