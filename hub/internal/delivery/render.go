package delivery

import (
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/destination"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// hubOnly are the prefixes of the labels and annotations that stay on the hub.
var hubOnly = []string{
	"towline.io/", v1alpha1.LabelPull, v1alpha1.AnnotationPullCluster, "argocd-agent.argoproj", annotationRefresh, "argocd.argoproj.io/hydrate",
	"notified.notifications.argoproj.io", "kubectl.kubernetes.io/last-applied-configuration", "velero.io/",
}

// render returns the Application as its cluster is to have it, and the revision that stands for that.
func (a *application) render(number int64) (*ledger.Revision, *towlinev1.Apply, error) {
	content, err := a.content()
	if err != nil {
		return nil, nil, err
	}
	revision := &ledger.Revision{Number: number, Content: content}
	apply, err := revision.Render(a.target(), render.Inputs{})
	return revision, apply, err
}

func (a *application) content() (ledger.Content, error) {
	// OCM's own pull model can send an Application on from the cluster to a third.
	for key, local := range map[string]string{"destination-name": destination.LocalName, "destination-server": destination.LocalServer} {
		if value := a.Annotations["apps.open-cluster-management.io/"+key]; value != "" && value != local {
			return ledger.Content{}, errors.New("each cluster's own Argo CD deploys to that cluster only; " +
				"remove the annotations apps.open-cluster-management.io/destination-name and destination-server")
		}
	}
	var spec, destination map[string]json.RawMessage
	if json.Unmarshal(a.Spec, &spec) != nil || json.Unmarshal(spec["destination"], &destination) != nil {
		return ledger.Content{}, errors.New("spec.destination must be an object")
	}
	delete(destination, "name")
	delete(destination, "server")
	spec["destination"], _ = json.Marshal(destination) // both came from JSON
	raw, _ := json.Marshal(spec)
	return ledger.Content{Name: a.Name, Adopt: true, Literal: true, Template: v1alpha1.ApplicationTemplate{
		Metadata: v1alpha1.TemplateMetadata{Labels: forCluster(a.Labels), Annotations: forCluster(a.Annotations)},
		Spec:     runtime.RawExtension{Raw: raw},
	}}, nil
}

func forCluster(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(key, _ string) bool { return hasPrefix(key, hubOnly) })
	return entries
}
