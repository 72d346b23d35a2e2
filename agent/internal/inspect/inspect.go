// Package inspect answers the hub's questions about an app, from Argo CD's API or else from Kubernetes alone.
package inspect

import (
	"context"
	"errors"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

// Answerer answers one kind of question. Its answer and its error leave the cluster.
type Answerer func(context.Context, *Subject) (any, error)

// Subject is what a question is about.
type Subject struct {
	Spec v1alpha1.FleetInspectionSpec
	// Owner is the app's namespace/name on the hub.
	Owner string
	// Application is the app's own, just read and not trimmed. It is nil for a question about the whole cluster.
	Application *argo.Application
	// ArgoCD reaches that Application, and no other.
	ArgoCD          ArgoCD
	ArgoCDNamespace string
	Kube            *kube.Clients
}

// ErrNoAPI is wrapped by ArgoCD's errors if the cluster has no API of Argo CD's that the agent may use.
var ErrNoAPI = errors.New("the agent cannot use Argo CD's API")

// ArgoCD is Argo CD's API, for one Application.
type ArgoCD interface {
	// Managed lists the Application's resources, without hooks.
	Managed(context.Context) ([]Managed, error)
	// Tree lists its resources and what they own.
	Tree(context.Context) ([]Node, error)
	// Live reads one object of the tree as JSON. A Secret's values are masked.
	Live(context.Context, Node) ([]byte, error)
}

// Managed is a resource as Argo CD compared it. Each state is JSON, or "null". A Secret's values are masked.
type Managed struct {
	answer.Resource
	Target string `json:"targetState"`
	Live   string `json:"liveState"`
	// Argo CD calls the resource OutOfSync if these two differ.
	NormalizedLive string `json:"normalizedLiveState"`
	PredictedLive  string `json:"predictedLiveState"`
	Modified       bool   `json:"modified"`
	Hook           bool   `json:"hook"`
}

// Node is an object that exists on the cluster.
type Node struct {
	answer.Resource
	Version string            `json:"version"`
	UID     string            `json:"uid"`
	Parents []answer.Resource `json:"parentRefs"`
	Health  argo.Health       `json:"health"`
	Images  []string          `json:"images"`
}
