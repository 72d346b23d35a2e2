//go:build e2e

package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/toolcache"
	"towline.io/towline/manifests"
)

var (
	// A selector is a word with an underscore, and any matchers. What is listed after "by" or "on" is cut out first.
	promSelector = regexp.MustCompile(`\b([a-z]+_[a-z_]+)\b(\{[^}]*\}|\()?`)
	promGrouping = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	promMatcher  = regexp.MustCompile(`(\w+)(=~|!=|=)"([^"]*)"`)
)

// TestMetrics brings about every state that only has a series while it lasts: a rollout, a hold and a lost link.
func TestMetrics(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a, held := ship(t, l, bystander), ship(t, l, bystander)
	a.edit("{rollout: {waves: [{name: all, approval: Manual}]}, template: {spec: {source: {path: $APP/v2}}}}")
	held.edit("{rollout: {waves: [{name: all}]}, template: {spec: {source: {path: $APP/v2}}}}")
	held.await(rollout(2, v1alpha1.PhaseCompleted))
	held.leave(bystander)
	a.await(rollout(2, v1alpha1.PhaseAwaitingApproval))
	held.await(condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, "PlacementEmpty"))
	agent := awaitSeries(t, l, "agent-"+spoke.Name, `towline_agent_connected 1`, `towline_agent_argocd_reconciling 1`,
		`towline_agent_certificate_expiry_timestamp_seconds [1-9]`, `go_gc_heap_live_bytes `)

	heal := l.Break(t, "cut", spoke.Name)
	hub := awaitSeries(t, l, "hub-1",
		`towline_cluster_last_contact_timestamp_seconds{managed_cluster="`+spoke.Name+`"} [1-9]`,
		`towline_app_clusters{application="`+a.id()+`",state="Healthy"} 1`,
		`towline_rollout_phase{application="`+a.id()+`",phase="AwaitingApproval"} 1`,
		`towline_wave_clusters{application="`+a.id()+`",state="Pending",wave="all"} 1`,
		`towline_held_removals{kind="FleetApplication",name="`+held.id()+`"} 1`,
		`towline_order_acknowledgement_seconds_count [1-9]`, `towline_streams [1-9]`)
	heal()
	held.join(bystander)
	held.await(healthy(1))

	queries := shippedQueries(t)
	for _, query := range queries {
		if err := answerable(query, hub); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
	checkSyntax(t, queries)
	checkConventions(t, hub)
	checkConventions(t, agent)
	manual, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	if diff := cmp.Diff(captured(`(?m)^# TYPE (towline_\w+)`, hub+agent), captured("(?m)^\\| `(towline_\\w+)`", string(manual))); diff != "" {
		t.Errorf("(-served +documented):\n%s", diff)
	}
}

// awaitSeries returns a scrape in which a line starts with each pattern.
func awaitSeries(t *testing.T, l *labtest.Lab, process string, patterns ...string) (scrape string) {
	t.Helper()
	labtest.Eventually(t, func() (err error) {
		if scrape, err = lab.Scrape(t.Context(), l.Dir, process); err != nil {
			return err
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^` + pattern).MatchString(scrape) {
				return fmt.Errorf("%s serves no %s", process, pattern)
			}
		}
		return nil
	})
	return scrape
}

func captured(pattern, text string) []string {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return slices.Sorted(maps.Keys(found))
}

// shippedQueries returns those of every alert and panel, with Grafana's variables filled in.
func shippedQueries(t *testing.T) (queries []string) {
	t.Helper()
	type query struct{ Expr string }
	for _, file := range []string{"alerts.yaml", "grafana.json"} {
		text, err := manifests.Chart.ReadFile("chart/files/" + file)
		must(t, err)
		var parsed struct {
			Groups, Panels []struct{ Rules, Targets []query }
		}
		must(t, yaml.Unmarshal(text, &parsed))
		before := len(queries)
		for _, part := range slices.Concat(parsed.Groups, parsed.Panels) {
			for _, q := range slices.Concat(part.Rules, part.Targets) {
				queries = append(queries, strings.NewReplacer("$__rate_interval", "5m", "$application", ".+").Replace(q.Expr))
			}
		}
		if got, want := len(queries)-before, strings.Count(string(text), "expr"); got != want || got == 0 {
			t.Fatalf("found %d of the %d queries in %s", got, want, file)
		}
	}
	return queries
}

// answerable checks that the scrape has each metric, label and selected value that a query names.
func answerable(query, scrape string) (err error) {
	labels := `{job="",instance=""}` // Prometheus adds these
	for _, selector := range promSelector.FindAllStringSubmatch(promGrouping.ReplaceAllString(query, ""), -1) {
		if selector[2] == "(" {
			continue // a function
		}
		series := strings.Join(regexp.MustCompile(`(?m)^`+selector[1]+`[{ ].*`).FindAllString(scrape, -1), "\n")
		if series == "" {
			err = errors.Join(err, fmt.Errorf("there is no %s", selector[1]))
		}
		labels += series
		for _, matcher := range promMatcher.FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[3], "|") {
				if !regexp.MustCompile(`[{,]` + matcher[1] + `="` + value + `"`).MatchString(series) {
					err = errors.Join(err, fmt.Errorf("no %s has %s=%q", selector[1], matcher[1], value))
				}
			}
		}
	}
	for _, grouping := range promGrouping.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(grouping[1], ", ") {
			if !regexp.MustCompile(`[{,]` + label + `="`).MatchString(labels) {
				err = errors.Join(err, fmt.Errorf("none of its metrics has the label %s", label))
			}
		}
	}
	return err
}

func checkSyntax(t *testing.T, queries []string) {
	t.Helper()
	var rules []map[string]string
	for i, query := range queries {
		rules = append(rules, map[string]string{"record": fmt.Sprint("query", i), "expr": query})
	}
	text, err := json.Marshal(rules)
	must(t, err)
	file := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "groups: [{name: all, rules: %s}]", text), 0o600))
	promtool, err := toolcache.Bin("promtool")
	must(t, err)
	if output, err := exec.CommandContext(t.Context(), promtool, "check", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

func checkConventions(t *testing.T, scrape string) {
	t.Helper()
	problems, err := promlint.New(strings.NewReader(scrape)).Lint()
	must(t, err)
	for _, p := range problems {
		if strings.HasPrefix(p.Metric, "towline_") {
			t.Errorf("%s: %s", p.Metric, p.Text)
		}
	}
	if series := regexp.MustCompile(`application=.*managed_cluster=.*`).FindString(scrape); series != "" {
		t.Errorf("a series pairs an app with a cluster: %s", series)
	}
}
