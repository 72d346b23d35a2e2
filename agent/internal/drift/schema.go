package drift

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
)

// openAPI is the API server's description of one API version, which every client may read.
type openAPI struct {
	Components struct {
		Schemas map[string]*schema `json:"schemas"`
	} `json:"components"`
}

type schema struct {
	Ref        string                    `json:"$ref"`
	AllOf      []*schema                 `json:"allOf"`
	Items      *schema                   `json:"items"`
	Properties map[string]*schema        `json:"properties"`
	Open       bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// schemas reads an API version's schema only if a diagnosis needs it, and only once.
type schemas struct {
	clients   *kube.Clients
	documents map[metav1.GroupVersion]*openAPI
	err       error
}

func (s *schemas) lacks(ctx context.Context, kind metav1.GroupVersionKind, at path) bool {
	version := metav1.GroupVersion{Group: kind.Group, Version: kind.Version}
	if s.err == nil && s.documents[version] == nil {
		documents := kube.NewResource[openAPI](s.clients, "/openapi/v3/apis", kind.Group)
		if kind.Group == "" {
			documents = kube.NewResource[openAPI](s.clients, "/openapi/v3", "api")
		}
		s.documents[version], s.err = documents.Get(ctx, "", kind.Version)
	}
	return s.err == nil && s.documents[version].lacks(kind, at)
}

// lacks reports whether a kind's schema is known to have no place for a path.
func (o *openAPI) lacks(kind metav1.GroupVersionKind, at path) bool {
	var s *schema
	for _, candidate := range o.Components.Schemas {
		if slices.Contains(candidate.Kinds, kind) {
			s = candidate
		}
	}
	for _, next := range at {
		switch s = o.resolve(s); {
		case s == nil:
			return false
		case next.isItem:
			s = s.Items
		case s.Properties[next.key] == nil:
			return len(s.Properties) > 0 && !s.Open
		default:
			s = s.Properties[next.key]
		}
	}
	return false
}

func (o *openAPI) resolve(s *schema) *schema {
	if s != nil && len(s.AllOf) == 1 && s.AllOf[0].Ref != "" {
		s = s.AllOf[0]
	}
	if s != nil && s.Ref != "" {
		return o.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	return s
}
