// Package inspect answers the hub's questions about an app, from Argo CD's API or else from Kubernetes alone.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
	pb "towline.io/towline/proto/towline/v1"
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

	api source
}

// Inspector answers a cluster's questions. It keeps nothing between them.
type Inspector struct {
	Kube            *kube.Clients
	ArgoCDNamespace string
	// Owner returns the app whose mark an Application has.
	Owner     func(*argo.Application) string
	Answerers map[v1alpha1.Question]Answerer
}

// Answer returns the encoded answer to a question.
func (i Inspector) Answer(ctx context.Context, q *pb.Question) ([]byte, error) {
	// The margin lets this side's reason reach the hub before the hub gives up.
	ctx, cancel := context.WithTimeout(ctx, answer.Timeout*3/4)
	defer cancel()
	s := &Subject{Owner: q.App, ArgoCDNamespace: i.ArgoCDNamespace, Kube: i.Kube}
	if err := json.Unmarshal(q.Spec, &s.Spec); err != nil {
		return nil, fmt.Errorf("read the question: %w", err)
	}
	answerer := i.Answerers[s.Spec.Question]
	if answerer == nil {
		return nil, fmt.Errorf("this agent does not know the question %q; it may be older than the hub", s.Spec.Question)
	}
	if s.Spec.Question != v1alpha1.QuestionUpgrade {
		app, err := i.Kube.Applications.Get(ctx, q.Application, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || err == nil && (q.App == "" || i.Owner(app) != q.App):
			return nil, fmt.Errorf("the cluster has no Application of %s; \"towline why\" tells why", q.App)
		case err != nil:
			return nil, fmt.Errorf("read the Application: %w", err)
		}
		api := newAPI(ctx, i.Kube, app)
		defer api.close()
		s.Application, s.ArgoCD, s.api = app, api, api
	}
	value, err := answerer(ctx, s)
	if err != nil {
		return nil, errors.New(judge.Clean(err.Error()))
	}
	return answer.Encode(value)
}

// source is where an app's objects are read: Argo CD's API, or else Kubernetes.
type source interface {
	Tree(context.Context) ([]Node, error)
	containers(context.Context, Node) ([]string, error)
	// log passes on a container's lines.
	log(ctx context.Context, pod Node, query url.Values, line func(string)) error
	events(context.Context, Node) ([]event, error)
}

// objects returns what exists of the app, and the best source that there is.
func (s *Subject) objects(ctx context.Context, notes *answer.Notes) (source, []Node, error) {
	nodes, err := s.api.Tree(ctx)
	if !errors.Is(err, ErrNoAPI) {
		return s.api, nodes, err
	}
	notes.Notef("this is what Kubernetes alone can tell, since %s", err)
	alone := kubernetes{clients: s.Kube, app: s.Application, notes: notes}
	nodes, err = alone.Tree(ctx)
	return alone, nodes, err
}

// ErrNoAPI is wrapped by ArgoCD's errors if the cluster has no API of Argo CD's that the agent may use.
var ErrNoAPI = errors.New("the agent cannot use Argo CD's API")

// ArgoCD is Argo CD's API, for one Application.
type ArgoCD interface {
	// Managed lists the Application's resources, without hooks. Of a very large one it lists those that are OutOfSync.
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
