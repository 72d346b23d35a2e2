package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
)

const (
	// maxDiffBytes fits an answer even if nothing compresses.
	maxDiffBytes = 256 << 10
	// maxDiffLines bounds one side of a comparison, whose cost can grow with the square.
	maxDiffLines = 10_000
)

// Diff answers with what a sync would change.
func Diff(ctx context.Context, s *Subject) (any, error) {
	managed, err := s.ArgoCD.Managed(ctx)
	diff := changes(s.Application.Status, managed)
	if err != nil {
		diff.Notef("Kubernetes alone can tell which resources differ but not how, and %s", judge.Clean(err.Error()))
	}
	return diff, nil
}

// changes has the resources that Argo CD calls OutOfSync, so what is ignored is left out here too.
func changes(status argo.Status, managed []Managed) answer.Diff {
	diff := answer.Diff{Sync: status.Sync.Status, Changes: []answer.Change{}}
	for _, c := range status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			diff.Notef("%s: %s", c.Type, judge.Clean(c.Message))
		}
	}
	states := map[answer.Resource]Managed{}
	for _, m := range managed {
		states[m.Resource] = m
	}
	room := maxDiffBytes
	for _, r := range status.Resources {
		if r.Status != "OutOfSync" {
			continue
		}
		change := answer.Change{Resource: resourceOf(r), Action: "update"}
		m, known := states[change.Resource]
		if r.RequiresPruning {
			change.Action, m.PredictedLive = "prune", "null"
		} else if r.Health.Status == "Missing" || m.Live == "null" {
			change.Action = "create"
		}
		if known {
			text, err := unified(m)
			if err == nil && len(text) > room {
				err = fmt.Errorf("an answer holds %d KiB of them", maxDiffBytes>>10)
			}
			if err != nil {
				diff.Notef("the lines of some resources are left out: %s", err)
			} else {
				room -= len(text)
				for line := range strings.Lines(text) {
					change.Lines = append(change.Lines, wire.Clip(strings.TrimSuffix(line, "\n"), maxLineBytes))
				}
			}
		}
		diff.Changes = append(diff.Changes, change)
	}
	slices.SortFunc(diff.Changes, func(a, b answer.Change) int { return byName(a.Resource, b.Resource) })
	return diff
}

func unified(m Managed) (string, error) {
	var live, desired map[string]any
	if errors.Join(decodeExact(m.NormalizedLive, &live), decodeExact(m.PredictedLive, &desired)) != nil {
		return "", errors.New("their state is not JSON")
	}
	tidy(live)
	tidy(desired)
	if m.IsSecret() {
		conceal(live, desired)
	}
	before, after := yamlLines(live), yamlLines(desired)
	if max(len(before), len(after)) > maxDiffLines {
		return "", fmt.Errorf("a resource may have %d lines", maxDiffLines)
	}
	return difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: 3})
}

// decodeExact keeps large integers apart.
func decodeExact(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func yamlLines(object map[string]any) []string {
	if object == nil {
		return nil
	}
	text, _ := yaml.Marshal(object) // it came from JSON
	return slices.Collect(strings.Lines(string(text)))
}

// tidy drops what no manifest says. The last applied configuration repeats the whole object, a Secret's too.
func tidy(object map[string]any) {
	delete(object, "status")
	metadata := field(object, "metadata")
	for _, key := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
		delete(metadata, key)
	}
	delete(field(metadata, "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
}

// conceal leaves a Secret's keys, and whether each differs. It does not rely on Argo CD's masking, which passes over
// annotations, where some controllers keep a copy of a token.
func conceal(live, desired map[string]any) {
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		before, after := field(live, path...), field(desired, path...)
		for key, value := range after {
			if old, had := before[key]; had && !reflect.DeepEqual(old, value) {
				after[key] = "(hidden, changed)"
			} else {
				after[key] = "(hidden)"
			}
		}
		for key := range before {
			before[key] = "(hidden)"
		}
	}
	// Anything else, such as a misspelt stringData or one that is not a map, may hold a value too.
	for _, object := range []map[string]any{live, desired} {
		for key := range object {
			masked := (key == "data" || key == "stringData") && field(object, key) != nil
			if !masked && !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
				object[key] = "(hidden)"
			}
		}
	}
}

func field(object map[string]any, path ...string) map[string]any {
	for _, key := range path {
		object, _ = object[key].(map[string]any)
	}
	return object
}
