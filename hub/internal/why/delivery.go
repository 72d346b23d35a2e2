package why

import (
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

// The links after the wave. One outcome speaks for them all.
const (
	project = iota
	repository
	render
	apply
	workload
	check
)

var deliveryLinks = [...]struct{ name, holds string }{
	project:    {"project", "the AppProject allows the app"},
	repository: {"repository", "Argo CD has fetched the revision"},
	render:     {"render", "Argo CD has rendered its manifests"},
	apply:      {"apply", "Argo CD has applied them"},
	workload:   {"workload", "they are healthy"},
	check:      {"check", "the app's checks pass"},
}

// place says where in the chain a layer lies, and what to do about it.
type place struct {
	link int
	// proves is true if Argo CD gets to the layer only through every earlier link.
	proves bool
	next   string
	// verb is the command that shows more.
	verb string
}

var places = map[v1alpha1.Layer]place{
	v1alpha1.LayerProject:    {project, false, "Keep the app within its AppProject, or ask an administrator to widen that on the hub.", ""},
	v1alpha1.LayerRepository: {repository, false, "Check the repository's URL, the revision, and the credentials that the project has for it.", ""},
	v1alpha1.LayerTemplate:   {render, false, "Mend the FleetApplication's template, or give the cluster the label or claim that it reads.", ""},
	v1alpha1.LayerRender:     {render, false, "Mend the path, the manifests or their parameters, and push.", ""},
	v1alpha1.LayerConflict:   {apply, false, "Choose another name, have the other owner let go, or set spec.adopt if there is none.", ""},
	v1alpha1.LayerSpec:       {apply, false, "Mend that field of the template; this cluster's Argo CD may be too old for it.", ""},
	v1alpha1.LayerPermission: {apply, false, "Ask the cluster's administrator to grant that right.", ""},
	v1alpha1.LayerApply:      {apply, true, "Mend the resource or the hook that the message names.", "diff"},
	v1alpha1.LayerWorkload:   {workload, true, "Find the unhealthy resource, then read its events and logs.", "tree"},
	v1alpha1.LayerCheck:      {check, true, "Look for the request id in the app's logs.", "logs"},
}

// waits are the places of an app that is on its way, or that timed out there.
var waits = map[v1alpha1.Layer]place{
	v1alpha1.LayerProject:    {project, false, "If it stays so, ask an administrator to check the AppProject on the hub and on the cluster.", ""},
	v1alpha1.LayerRepository: {repository, false, "If it stays so, check that the repository can be reached with the project's credentials.", ""},
	v1alpha1.LayerRender:     {render, false, "If it stays so, ask an administrator to check the cluster's Argo CD, and that it reaches the repository.", ""},
	v1alpha1.LayerConflict:   {apply, false, "If it stays so, ask the cluster's owner to stop what else writes there.", ""},
	v1alpha1.LayerWorkload:   places[v1alpha1.LayerWorkload],
	v1alpha1.LayerCheck:      {check, true, "If it stays so, see whether the app answers.", "logs"},
}

// syncs tells apart the waits of a sync, which no layer does, by how the message begins.
var syncs = []struct {
	prefix string
	place
}{
	{"OutOfSync after a sync", place{apply, true, "Find the field that differs.", "drift"}},
	{"OutOfSync", place{apply, true, "See what a sync would change.", "diff"}},
	{"syncing: waiting for healthy state", place{apply, true, places[v1alpha1.LayerWorkload].next, "tree"}},
	{"syncing", place{apply, true, "See what the sync waits for.", "tree"}},
}

func locate(o v1alpha1.Outcome) place {
	switch o.State {
	case v1alpha1.AppFailed:
		if strings.HasPrefix(o.Message, "timed out after ") {
			_, awaited, _ := strings.Cut(o.Message, ": ")
			return underway(o.Layer, awaited)
		}
		if at, known := places[o.Layer]; known {
			return at
		}
		return place{link: apply, next: "Mend what the message names."}
	case v1alpha1.AppSkipped:
		return place{link: apply, next: "Ask the cluster's owner to hand the Application back to Towline."}
	case v1alpha1.AppWaiting:
		return place{link: apply, next: "Wait for the sync window, or ask an administrator to change it in the AppProject."}
	}
	return underway(o.Layer, o.Message)
}

func underway(layer v1alpha1.Layer, message string) place {
	for _, s := range syncs {
		if strings.HasPrefix(message, s.prefix) {
			return s.place
		}
	}
	if at, known := waits[layer]; known {
		return at
	}
	return place{link: apply, next: "If it stays so, see to what the message names."}
}

func (f facts) delivery() []answer.Link {
	o := f.position.Outcome
	at := place{link: len(deliveryLinks), proves: true}
	if o.State != v1alpha1.AppHealthy {
		at = locate(o)
	}
	var links []answer.Link
	for i, l := range deliveryLinks[:at.link] {
		link := answer.Link{Name: l.name, State: answer.LinkOK, Message: l.holds}
		if !at.proves || f.position.Withheld {
			link.State, link.Message = answer.LinkUnknown, ""
		} else if i == check && len(f.app.Spec.Checks) == 0 {
			link.Message = "the app has no checks"
		}
		links = append(links, link)
	}
	if o.State == v1alpha1.AppHealthy {
		return links
	}
	last := waiting(o.Message, at.next)
	if o.State == v1alpha1.AppFailed || o.State == v1alpha1.AppSkipped {
		last.State = answer.LinkBroken
	}
	switch last.Name = deliveryLinks[at.link].name; at.verb {
	case "":
	case "drift":
		last.Run = f.command(at.verb)
	default:
		last.Run = f.command(at.verb, f.cluster.Name)
	}
	return append(links, last)
}
