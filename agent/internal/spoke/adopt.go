package spoke

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/api/v1alpha1"
	pb "towline.io/towline/proto/towline/v1"
)

// annotationAdopted has the time at which an Application that was already there was taken over.
const annotationAdopted = "towline.io/adopted"

// contested is the verdict between two adoptions. It counts as adopted, since a migration waits for that to stop the other agent.
var contested = judge.Awaiting(pb.Layer_LAYER_CONFLICT, "something on the cluster keeps taking the Application back, as RHACM's agent does until it is stopped")

// barToAdoption says why an Application that does not belong to an app may not be taken over, or nothing if it may.
func (s *Spoke) barToAdoption(key string, live *argo.Application, want *store.Application) string {
	switch {
	case Owner(live) != "":
		return belongsElsewhere(key, Owner(live))
	case noteOn(live).App != "":
		return fmt.Sprintf("was let go by %s, which may take it back; remove it or its annotation %s, or use another name",
			rival(key, noteOn(live).App), annotationReleased)
	case !want.Adopt:
		return "already exists and is not Towline's; set spec.adopt to take it over, or use another name"
	case live.DeletionTimestamp != nil:
		return "is being deleted, and will then be made again"
	case argo.NeedsOf(live.Spec).Project != argo.NeedsOf(json.RawMessage(want.Spec)).Project:
		return "cannot be adopted: it is in another project; move it to the template's, or use another name"
	// Either owner would put its own spec back, or delete the Application.
	case len(live.OwnerReferences) > 0:
		return fmt.Sprintf("cannot be adopted: its owner is a resource of kind %s; orphan it first", live.OwnerReferences[0].Kind)
	case live.Annotations[argo.AnnotationTrackingID] != "" && !s.trackedOnHub(key, live):
		return "cannot be adopted: another Application manages it; take it out of that one, and remove its annotation " + argo.AnnotationTrackingID
	}
	return ""
}

// trackedOnHub is true if a tracking ID names no Application here. RHACM copies that of the hub's Application with it.
func (s *Spoke) trackedOnHub(key string, live *argo.Application) bool {
	parent, _, _ := strings.Cut(live.Annotations[argo.AnnotationTrackingID], ":")
	_, here, _ := s.cached.GetByKey(live.Namespace + "/" + parent) // a local store cannot fail
	unseen := strings.ContainsAny(parent, "_/")                    // it is in another namespace
	return strings.HasPrefix(path.Base(key), v1alpha1.ApplicationPrefix) && !here && !unseen
}

func belongsElsewhere(key, owner string) string {
	return "belongs to " + rival(key, owner) + "; remove it, or use another name"
}

// rival names another app only to its own team.
func rival(key, other string) string {
	if path.Dir(key) != path.Dir(other) {
		return "another team"
	}
	if name, ok := strings.CutPrefix(path.Base(other), v1alpha1.ApplicationPrefix); ok {
		return "the hub's Application " + path.Dir(other) + "/" + name
	}
	return "the FleetApplication " + other
}

func conflict(name, why string) judge.Verdict {
	return judge.Failed(pb.Layer_LAYER_CONFLICT, "Application "+name+" "+why)
}

func (s *Spoke) adopted(key string) bool {
	return slices.ContainsFunc(s.owned(key), func(live *argo.Application) bool { return live.Annotations[annotationAdopted] != "" })
}
