package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
)

// A mirror's annotations. It also has its label as one, so that it is still known if either is removed.
const (
	// annotationDigest names the version of the Application that the mirror shows.
	annotationDigest = "towline.io/digest"
	// annotationChecksum is of the mirror as the hub wrote it, so that any replica can tell an edit.
	annotationChecksum    = "towline.io/checksum"
	annotationStaleSince  = "towline.io/stale-since"
	annotationDestination = "towline.io/destination"
)

const unknown = "Unknown"

// record is how a mirror stands. The zero value is that of none.
type record struct {
	digest string
	// intact is true if nobody has edited it, and disarmed if no controller would act on it.
	intact, disarmed, stale bool
}

func (r record) matches(want entry) bool {
	return r.intact && r.disarmed && !r.stale && r.digest == want.digest
}

func recordOf(live *unstructured.Unstructured) record {
	if live == nil {
		return record{}
	}
	marks := live.GetAnnotations()
	return record{
		digest: marks[annotationDigest], stale: marks[annotationStaleSince] != "",
		intact: marks[annotationChecksum] == checksum(live), disarmed: disarmed(live),
	}
}

// isMirror is false for a copy that someone has made of one in another namespace.
func isMirror(live *unstructured.Unstructured) bool {
	cluster := live.GetNamespace()
	return live.GetLabels()[v1alpha1.LabelMirror] == cluster || live.GetAnnotations()[v1alpha1.LabelMirror] == cluster
}

// disarm leaves nothing that a controller on the hub acts on. RHACM's pull model goes by a label. Argo CD skips the
// mirror, and could not resolve its destination if it did not.
func disarm(mirror *unstructured.Unstructured) {
	cluster := mirror.GetNamespace()
	mirror.SetLabels(map[string]string{v1alpha1.LabelMirror: cluster})
	mirror.SetFinalizers(nil)
	annotate(mirror, v1alpha1.LabelMirror, cluster)
	annotate(mirror, v1alpha1.AnnotationSkipReconcile, "true")
	delete(mirror.Object, "operation")
	unstructured.RemoveNestedField(mirror.Object, "spec", "destination", "server")
	set(mirror, nowhere(cluster), "spec", "destination", "name")
}

// disarmed overlooks other labels than the pull model's, which a webhook may add to every write.
func disarmed(live *unstructured.Unstructured) bool {
	destination, _, _ := unstructured.NestedStringMap(live.Object, "spec", "destination")
	_, pulled := live.GetLabels()[v1alpha1.LabelPull]
	return live.GetAnnotations()[v1alpha1.AnnotationSkipReconcile] == "true" && !pulled && len(live.GetFinalizers()) == 0 && live.Object["operation"] == nil &&
		destination["name"] == nowhere(live.GetNamespace()) && destination["server"] == ""
}

// nowhere is a destination that no ManagedCluster's name can equal.
func nowhere(cluster string) string { return "mirror:" + cluster }

func seal(mirror *unstructured.Unstructured) { annotate(mirror, annotationChecksum, checksum(mirror)) }

// checksum leaves out what Argo CD writes even on an Application that it skips, or the two would take turns for ever:
// others' annotations, and conditions about the project and the destination.
func checksum(live *unstructured.Unstructured) string {
	status, _ := live.Object["status"].(map[string]any)
	if conditions, ok := status["conditions"].([]any); ok {
		status = maps.Clone(status)
		conditions = slices.DeleteFunc(slices.Clone(conditions), func(c any) bool {
			fields, _ := c.(map[string]any)
			kind, _ := fields["type"].(string)
			return writtenWhenSkipped(kind)
		})
		if status["conditions"] = conditions; len(conditions) == 0 {
			delete(status, "conditions")
		}
	}
	marks := live.GetAnnotations()
	encoded, _ := json.Marshal([]any{ // it came from JSON
		live.Object["spec"], status, live.GetLabels(),
		marks[v1alpha1.LabelMirror], marks[annotationDigest], marks[annotationStaleSince], marks[annotationDestination],
	})
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// spoil has an edited mirror stay due for repair, although it is sealed again.
func spoil(mirror *unstructured.Unstructured) { annotate(mirror, annotationDigest, "") }

// markStale dates the mirror, since an age would have to be rewritten as it grows.
func markStale(mirror *unstructured.Unstructured, since time.Time) {
	at := since.UTC().Format(time.RFC3339)
	annotate(mirror, annotationStaleSince, at)
	set(mirror, unknown, "status", "sync", "status")
	set(mirror, map[string]any{
		"status": unknown, "lastTransitionTime": at, "message": "cluster " + mirror.GetNamespace() + " is stale; the rest is as of " + at,
	}, "status", "health")
}

// markFresh undoes markStale, for an Application that has not changed meanwhile.
func markFresh(mirror *unstructured.Unstructured, sync, health string) {
	annotate(mirror, annotationStaleSince, "")
	set(mirror, sync, "status", "sync", "status")
	set(mirror, map[string]any{"status": health}, "status", "health")
}

// annotate removes an annotation that has no value.
func annotate(mirror *unstructured.Unstructured, key, value string) {
	if value == "" {
		unstructured.RemoveNestedField(mirror.Object, "metadata", "annotations", key)
	} else {
		set(mirror, value, "metadata", "annotations", key)
	}
}

func set(mirror *unstructured.Unstructured, value any, path ...string) {
	_ = unstructured.SetNestedField(mirror.Object, value, path...) // the CRD's schema makes each parent an object
}
