package application

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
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
	all := numbered(151)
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

// OCM's decision groups say "canary" of a hundred wrong clusters for a moment. A wave goes by the clusters' own labels.
func TestRecordedCanaryTraces(t *testing.T) {
	w := newWorld(t, numbered(151)...)
	w.freshen(t)
	for name, want := range map[string]struct {
		before, after string
		canaries      []string
	}{
		"first-canary-labelled": {"", "canary", []string{"c120"}},
		"canary-unlabelled":     {"canary", "", nil},
	} {
		initial, changes := readTrace(t, name)
		m := w.newTeam(t)
		ring := func(value string) {
			m.editCluster("c120", func(c *clusterv1.ManagedCluster) { c.Labels["ring"] = value })
		}
		ring(want.before)
		for _, e := range initial {
			m.replay(e)
		}
		ring(want.after)
		// Each edit deals the waves afresh, from whatever the decisions say at that moment.
		for i, e := range changes {
			m.replay(e)
			app := m.app()
			app.Spec.Rollout = &v1alpha1.Rollout{
				Timeout: &metav1.Duration{Duration: time.Duration(i+1) * time.Minute},
				Waves:   []v1alpha1.Wave{{Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "canary"}}}},
			}
			must(t, m.Update(t.Context(), app))
			m.restart()
			m.pass(time.Second)
			given, _ := m.members()
			if i == len(changes)-1 && !slices.Equal(given, want.canaries) || len(given) > 0 && !slices.Equal(given, want.canaries) {
				t.Errorf("%s, event %d: the canaries are %v, want %v", name, i, given, want.canaries)
			}
		}
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("c%03d", i))
	}
	return names
}

// freshen makes every cluster look connected.
func (w *world) freshen(t *testing.T) {
	var list v1alpha1.FleetClusterList
	must(t, w.List(t.Context(), &list))
	for _, c := range list.Items {
		meta.SetStatusCondition(&c.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionFresh, Status: metav1.ConditionTrue, Reason: "Test"})
		must(t, w.Status().Update(t.Context(), &c))
	}
	apitest.Eventually(t, func() error {
		if slices.ContainsFunc(list.Items, func(c v1alpha1.FleetCluster) bool { return !w.view.Cluster(c.Name).Fresh }) {
			return fmt.Errorf("the cache is behind")
		}
		return nil
	})
}
