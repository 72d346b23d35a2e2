package spoke

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/agent/internal/trial"
)

// change is the write that takes an Application to what is wanted.
type change struct {
	meta metav1.ObjectMeta
	spec json.RawMessage // nil to leave it alone

	needed  bool
	adopts  bool
	repair  bool // more differs than the refresh that is owed
	refresh bool // the status says nothing until Argo CD has answered this write
}

// plan compares an Application, which may be nil, with what is wanted: the desired one, or the one before it.
func (a *app) plan(live *argo.Application, want *store.Application) change {
	arrival := arrivalOn(live)
	retry := false
	if want == a.record.Desired {
		last := arrival
		arrival = a.arrival(live)
		// Even if it changes nothing, a new order is neither proved nor failed by what Argo CD found earlier.
		retry = arrival.Order != last.Order && (a.trial.Terms != trial.Terms{} || live != nil && len(errorsOn(live)) > 0)
	}
	adopts := live != nil && !belongsTo(live, a.record.App)
	if live == nil {
		live = &argo.Application{}
	}
	wanted := maps.Clone(want.Annotations)
	maps.DeleteFunc(wanted, func(name, _ string) bool { return slices.Contains(reserved, name) })
	released := noteOn(live)
	annotations := merge(live.Annotations, wanted, cmp.Or(live.Annotations[annotationAnnotations], released.Annotations))
	annotations[annotationOwner], annotations[annotationDigest] = a.record.App, want.Digest
	annotations[annotationNameHash], annotations[annotationOrder] = nameHash(want.Name), arrivalMark(arrival)
	listKeys(annotations, annotationLabels, want.Labels)
	listKeys(annotations, annotationAnnotations, wanted)
	delete(annotations, argo.AnnotationSkipReconcile)
	delete(annotations, annotationCascade)
	delete(annotations, annotationReleased)
	if adopts {
		annotations[annotationAdopted] = time.Now().UTC().Format(time.RFC3339)
	}

	c := change{adopts: adopts, meta: metav1.ObjectMeta{
		Name:        want.Name,
		Labels:      merge(live.Labels, want.Labels, cmp.Or(live.Annotations[annotationLabels], released.Labels)),
		Annotations: annotations,
		// With this finalizer, deleting the Application on the cluster would take the workloads.
		Finalizers: without(live.Finalizers, resourcesFinalizer),
	}}
	if live.Annotations[annotationDigest] != want.Digest || !argo.SameSpec(live.Spec, json.RawMessage(want.Spec)) {
		c.spec = json.RawMessage(want.Spec)
	}
	c.repair = c.spec != nil || !maps.Equal(annotations, live.Annotations) || !maps.Equal(c.meta.Labels, live.Labels) ||
		!slices.Equal(c.meta.Finalizers, live.Finalizers)
	c.refresh = c.spec != nil || retry || live.Annotations[argo.AnnotationSkipReconcile] != "" ||
		live.Annotations[annotationRefreshAgain] != "" && !live.Refreshing()
	c.needed = c.repair || c.refresh

	switch {
	case c.refresh && live.Refreshing():
		annotations[annotationRefreshAgain] = "true"
	case c.refresh:
		annotations[argo.AnnotationRefresh] = refreshKind(live)
		delete(annotations, annotationRefreshAgain)
	}
	return c
}

func errorsOn(live *argo.Application) (messages []string) {
	for _, c := range live.Status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			messages = append(messages, c.Message)
		}
	}
	return messages
}

// refreshKind gets past Argo CD's cache when that is where a failure to render comes from.
func refreshKind(live *argo.Application) string {
	if slices.ContainsFunc(errorsOn(live), func(message string) bool { return strings.Contains(message, "(cached)") }) {
		return "hard"
	}
	return "normal"
}

// merge returns live with wanted in place of the keys that were set earlier.
func merge(live, wanted map[string]string, earlier string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, live)
	for key := range strings.SplitSeq(earlier, ",") {
		delete(merged, key)
	}
	maps.Copy(merged, wanted)
	return merged
}

func listKeys(annotations map[string]string, name string, of map[string]string) {
	if annotations[name] = strings.Join(slices.Sorted(maps.Keys(of)), ","); len(of) == 0 {
		delete(annotations, name)
	}
}

// without returns the finalizers that have none of the prefixes.
func without(finalizers []string, prefixes ...string) []string {
	return slices.DeleteFunc(append([]string{}, finalizers...), func(finalizer string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(finalizer, prefix) })
	})
}

func (c change) operations() []operation {
	operations := []operation{
		set("/metadata/labels", c.meta.Labels),
		set("/metadata/annotations", c.meta.Annotations),
		set("/metadata/finalizers", c.meta.Finalizers),
	}
	if c.spec != nil {
		operations = append(operations, set("/spec", c.spec))
	}
	return operations
}
