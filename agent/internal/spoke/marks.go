package spoke

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/command"
)

// The agent's marks on an Application.
const (
	annotationOwner = "towline.io/owner"
	// annotationNameHash ties the marks to the Application's name, since a copy has them too.
	annotationNameHash = "towline.io/name-hash"
	// annotationDigest names the order that was last written.
	annotationDigest = "towline.io/digest"
	// annotationOrder holds a judge.Arrival as JSON.
	annotationOrder = "towline.io/order"
	// These list the keys that came from the template, so that they go when the template drops them.
	annotationLabels      = "towline.io/labels"
	annotationAnnotations = "towline.io/annotations"
	// annotationRefreshAgain says that the spec was written while an earlier refresh was pending. The pass that
	// answers that one may have read the old spec, so another must follow.
	annotationRefreshAgain = "towline.io/refresh-again"
	// annotationCascade tells a cascade that the hub ordered from one that somebody began on the cluster.
	annotationCascade = "towline.io/cascade"
)

var marks = []string{
	annotationOwner, annotationNameHash, annotationDigest, annotationOrder,
	annotationLabels, annotationAnnotations, annotationRefreshAgain, annotationCascade,
}

// reserved annotations are never taken from a template.
var reserved = slices.Concat(marks, []string{
	annotationReleased, annotationAdopted, annotationBreakGlass, command.Annotation,
	argo.AnnotationRefresh, argo.AnnotationSkipReconcile, "argocd.argoproj.io/hydrate", "notified.notifications.argoproj.io",
	// With these, an Application on the cluster could take this one for its own resource, and prune it.
	argo.AnnotationTrackingID, "argocd.argoproj.io/installation-id",
})

// refreshProbe asks only for a sign of life. To Argo CD, every value but "hard" is a normal refresh.
const refreshProbe = "towline-probe"

// Owner returns the app that owns an Application, if any. A copy under another name is the cluster's own.
func Owner(live *argo.Application) string {
	if live.Annotations[annotationNameHash] != nameHash(live.Name) {
		return ""
	}
	return live.Annotations[annotationOwner]
}

// nameHash stands for a name, so that renaming a copy by search and replace does not rename its marks.
func nameHash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

// refreshDone reports whether no refresh that follows a write of the spec can still be pending.
func refreshDone(live *argo.Application) bool {
	return live.Annotations[annotationRefreshAgain] == "" && (!live.Refreshing() || live.Annotations[argo.AnnotationRefresh] == refreshProbe)
}
