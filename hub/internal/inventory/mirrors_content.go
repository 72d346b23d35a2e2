package inventory

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/hub/internal/argocd"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// content is what a mirror shows, in the shape of Argo CD's Application.
type content struct {
	Spec   spec      `json:"spec"`
	Status appStatus `json:"status"`
}

type spec struct {
	Project     string   `json:"project"`
	Source      *source  `json:"source,omitempty"`
	Sources     []source `json:"sources,omitempty"`
	Destination struct {
		Namespace string `json:"namespace,omitempty"`
	} `json:"destination"`
	SyncPolicy *syncPolicy `json:"syncPolicy,omitempty"`
}

type source struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Path           string `json:"path,omitempty"`
	Chart          string `json:"chart,omitempty"`
	Ref            string `json:"ref,omitempty"`
}

type syncPolicy struct {
	Automated struct {
		Prune    bool `json:"prune,omitempty"`
		SelfHeal bool `json:"selfHeal,omitempty"`
	} `json:"automated"`
}

// mirrorOf returns the mirror of an Application, to replace live if that is not nil.
func mirrorOf(cluster string, whole *towlinev1.Application, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&content{specOf(whole), statusOf(whole.Status)})
	if err != nil {
		return nil, fmt.Errorf("encode the mirror: %w", err)
	}
	mirror := &unstructured.Unstructured{Object: fields}
	mirror.SetGroupVersionKind(argocd.Applications.GroupVersion().WithKind("Application"))
	mirror.SetNamespace(cluster)
	mirror.SetName(whole.Name)
	if live != nil {
		mirror.SetResourceVersion(live.GetResourceVersion())
		mirror.SetAnnotations(live.GetAnnotations())
	}
	annotate(mirror, annotationDigest, whole.Digest)
	annotate(mirror, annotationDestination, whole.Destination)
	annotate(mirror, annotationStaleSince, "")
	return mirror, nil
}

func specOf(whole *towlinev1.Application) spec {
	s := spec{Project: whole.Project}
	s.Destination.Namespace = whole.Namespace
	for _, from := range whole.Sources {
		s.Sources = append(s.Sources, source{from.RepoUrl, from.TargetRevision, from.Path, from.Chart, from.Ref})
	}
	if len(s.Sources) == 1 {
		s.Source, s.Sources = &s.Sources[0], nil
	}
	if auto := whole.Automation; auto != nil {
		s.SyncPolicy = &syncPolicy{}
		s.SyncPolicy.Automated.Prune, s.SyncPolicy.Automated.SelfHeal = auto.Prune, auto.SelfHeal
	}
	return s
}
