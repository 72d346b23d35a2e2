package placement

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// TestTraces holds the stand-in to what OCM's own controller was recorded doing.
func TestTraces(t *testing.T) {
	changes := map[string]func(*world){
		"cluster-joins":         func(w *world) { w.clusters[0].Labels["env"] = "prod" },
		"cluster-leaves":        func(w *world) { delete(w.clusters[0].Labels, "env") },
		"first-canary-labelled": func(w *world) { w.clusters[120].Labels["ring"] = "canary" },
		"canary-unlabelled":     func(w *world) { delete(w.clusters[120].Labels, "ring") },
		"selector-typo":         func(*world) {}, // the edit is in the trace
		"binding-deleted":       func(w *world) { w.bindings = nil },
	}
	paths, _ := filepath.Glob("../../../../testdata/placement-traces/*.jsonl")
	if len(paths) != len(changes) {
		t.Fatalf("found %d traces, want %d", len(paths), len(changes))
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(151)
			var want []string
			var edited *clusterv1beta1.Placement
			for _, e := range readTrace(t, filepath.Join(filepath.Dir(paths[0]), name+".jsonl")) {
				switch p, isPlacement := e.object.(*clusterv1beta1.Placement); {
				case e.Initial:
					w.store(e.Type, e.object)
				case isPlacement && p.Generation != w.placement.Generation && edited == nil:
					edited = p
				default:
					want = append(want, describe(e.Type, e.object))
				}
			}
			labelAsDecided(&w)
			initial := w.placement // its messages, and nothing else, are reworded
			if got := settle(t, &w); len(got) > 1 || len(got) == 1 && got[0] != describe(watch.Modified, initial) {
				t.Fatalf("wrote before the change: %q", got)
			}
			change(&w)
			if edited != nil {
				w.placement = edited
			}
			if diff := cmp.Diff(want, settle(t, &w)); diff != "" {
				t.Errorf("events (-recorded +stand-in):\n%s", diff)
			}
		})
	}
}

type traceEvent struct {
	Initial bool
	Type    watch.EventType
	Object  json.RawMessage
	object  client.Object
}

func readTrace(t *testing.T, path string) (events []traceEvent) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for lines := json.NewDecoder(file); lines.More(); {
		var e traceEvent
		var kind metav1.TypeMeta
		if err := lines.Decode(&e); err != nil {
			t.Fatal(err)
		}
		e.object = &clusterv1beta1.PlacementDecision{}
		if json.Unmarshal(e.Object, &kind) == nil && kind.Kind == "Placement" {
			e.object = &clusterv1beta1.Placement{}
		}
		if err := json.Unmarshal(e.Object, e.object); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

// newWorld has clusters c000 and up, all in a bound set, and a Placement that selects them all.
func newWorld(clusters int) world {
	w := world{
		placement: &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "prod"}},
		bindings:  []clusterv1beta2.ManagedClusterSetBinding{{ObjectMeta: metav1.ObjectMeta{Name: "default"}}},
		sets:      []clusterv1beta2.ManagedClusterSet{{ObjectMeta: metav1.ObjectMeta{Name: "default"}}},
	}
	for i := range clusters {
		w.clusters = append(w.clusters, clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("c%03d", i), Labels: map[string]string{clusterv1beta2.ClusterSetLabel: "default"},
		}})
	}
	return w
}

// labelAsDecided gives clusters, which a trace does not hold, the labels that explain its first decisions.
func labelAsDecided(w *world) {
	for _, d := range w.decisions {
		for _, c := range w.clusters {
			if slices.Contains(d.Status.Decisions, clusterv1beta1.ClusterDecision{ClusterName: c.Name}) {
				c.Labels["env"], c.Labels["ring"] = "prod", d.Labels[clusterv1beta1.DecisionGroupNameLabel]
			}
		}
	}
}

// settle makes passes until one writes nothing, and returns what a watcher would have seen.
func settle(t *testing.T, w *world) (events []string) {
	t.Helper()
	types := map[verb]watch.EventType{create: watch.Added, update: watch.Modified, updateStatus: watch.Modified, remove: watch.Deleted}
	for range 3 {
		writes, _ := plan(*w, now)
		if len(writes) == 0 {
			return events
		}
		for _, write := range writes {
			if write.decisions != nil {
				write.object.(*clusterv1beta1.PlacementDecision).Status.Decisions = write.decisions
			}
			w.store(types[write.verb], write.object)
			events = append(events, describe(types[write.verb], write.object))
		}
	}
	t.Fatalf("still writing after %q", events)
	return nil
}

func (w *world) store(event watch.EventType, o client.Object) {
	switch o := o.(type) {
	case *clusterv1beta1.Placement:
		w.placement = o
	case *clusterv1beta1.PlacementDecision:
		w.decisions = slices.DeleteFunc(w.decisions, func(d clusterv1beta1.PlacementDecision) bool { return d.Name == o.Name })
		if event != watch.Deleted {
			w.decisions = append(w.decisions, *o.DeepCopy())
		}
	}
}

// describe leaves out only times and the wording of messages.
func describe(event watch.EventType, o client.Object) string {
	s := fmt.Sprint(event, " ", o.GetName(), o.GetLabels())
	switch o := o.(type) {
	case *clusterv1beta1.PlacementDecision:
		owner := metav1.GetControllerOf(o)
		s += fmt.Sprint(owner.APIVersion, owner.Kind, owner.UID, o.Status.Decisions)
	case *clusterv1beta1.Placement:
		s += fmt.Sprint(o.Status.NumberOfSelectedClusters, o.Status.DecisionGroups)
		for _, c := range o.Status.Conditions {
			s += fmt.Sprintf(" %s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration)
		}
	}
	return s
}
