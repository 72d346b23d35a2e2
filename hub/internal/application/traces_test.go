package application

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
)

type traceEvent struct {
	Initial bool
	Type    string
	Object  *unstructured.Unstructured
}

func readTrace(t *testing.T, name string) (initial, changes []traceEvent) {
	data, err := os.ReadFile("../../../testdata/placement-traces/" + name + ".jsonl")
	must(t, err)
	for line := range bytes.Lines(data) {
		var e traceEvent
		must(t, json.Unmarshal(line, &e))
		if e.Initial {
			initial = append(initial, e)
		} else {
			changes = append(changes, e)
		}
	}
	return initial, changes
}

func (m *team) replay(e traceEvent) {
	object := e.Object.DeepCopy()
	if e.Type == "DELETED" {
		object.SetNamespace(m.key.Namespace)
		must(m.t, m.Delete(m.t.Context(), object))
		return
	}
	m.put(object)
}

func TestRecordedPlacementTraces(t *testing.T) {
	var all []string
	for i := range 151 {
		all = append(all, fmt.Sprintf("c%03d", i))
	}
	w := newWorld(t, all...)

	for name, want := range map[string]struct {
		staying, leaving []string
		held             string
	}{
		"cluster-joins":         {staying: all},
		"cluster-leaves":        {staying: all[1:], leaving: all[:1]},
		"first-canary-labelled": {staying: all[1:]},
		"canary-unlabelled":     {staying: all[1:]},
		"selector-typo":         {staying: all[1:], held: "PlacementEmpty"},
		"binding-deleted":       {staying: all[1:], held: "NoClusterSetBound"},
	} {
		initial, changes := readTrace(t, name)
		// A restart before each event in turn, then after the last, then never.
		for restartAt := range len(changes) + 2 {
			t.Run(fmt.Sprintf("%s/restart-%d", name, restartAt), func(t *testing.T) {
				m := w.newTeam(t)
				for _, e := range initial {
					m.replay(e)
				}
				m.pass(0)
				if name == "binding-deleted" {
					must(t, m.Delete(t.Context(), m.binding()))
				}
				for i, e := range changes {
					if i == restartAt {
						m.restart()
						m.pass(0)
					}
					m.replay(e)
					m.pass(time.Second)
					m.wantLeaving()
					if want.held == "" && m.reason(v1alpha1.ConditionRemovalHeld) != "" {
						t.Errorf("event %d: a passing gap raised RemovalHeld", i)
					}
				}
				if restartAt == len(changes) {
					m.restart()
					m.pass(0)
				}

				m.pass(time.Minute)
				m.pass(2 * time.Hour)
				m.wantLeaving(want.leaving...)
				if staying, _ := m.members(); !slices.Equal(staying, want.staying) {
					t.Errorf("%d clusters stay, want %d: %v", len(staying), len(want.staying), staying)
				}
				if held := m.reason(v1alpha1.ConditionRemovalHeld); held != want.held {
					t.Errorf("RemovalHeld: %q, want %q", held, want.held)
				}
			})
		}
	}
}
