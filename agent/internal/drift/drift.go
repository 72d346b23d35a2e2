// Package drift says why an Application stays OutOfSync, and which rule, if any, should hide the difference.
package drift

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
)

const maxFindings = 200

// Answer is the inspect.Answerer of the question Drift.
func Answer(ctx context.Context, s *inspect.Subject) (any, error) {
	switch s.Application.Status.Sync.Status {
	case "Synced":
		return answer.Drift{}, nil
	case "OutOfSync":
	default:
		return nil, errors.New(`there is no comparison with Git to explain; "towline why" says what is in its way`)
	}
	var result answer.Drift
	managed, err := s.ArgoCD.Managed(ctx)
	if errors.Is(err, inspect.ErrNoAPI) {
		result.Note = fmt.Sprintf("%v; Kubernetes alone tells the resource, but not the field", err)
	} else if err != nil {
		return nil, err
	}
	schemas := &schemas{clients: s.Kube, documents: map[metav1.GroupVersion]*openAPI{}}
	result.Findings = findings(s.Application, managed, func(kind metav1.GroupVersionKind, at path) bool { return schemas.lacks(ctx, kind, at) })
	if schemas.err != nil {
		return nil, fmt.Errorf("read the cluster's OpenAPI schema: %w", schemas.err)
	}
	if len(result.Findings) > maxFindings {
		result.Findings, result.Note = result.Findings[:maxFindings], fmt.Sprintf("only the first %d differences are shown", maxFindings)
	}
	return result, nil
}

// findings stops soon after maxFindings.
func findings(app *argo.Application, managed []inspect.Managed, lacks func(metav1.GroupVersionKind, path) bool) []answer.DriftFinding {
	states := map[answer.Resource]inspect.Managed{}
	for _, m := range managed {
		states[m.Resource] = m
	}
	synced := judge.WasSynced(app)
	templated := slices.ContainsFunc(append([]string{app.Status.SourceType}, app.Status.SourceTypes...), func(t string) bool { return t == "Helm" || t == "Plugin" })

	var all []answer.DriftFinding
	for _, r := range app.Status.Resources {
		if len(all) > maxFindings {
			break
		}
		id := answer.Resource{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
		switch m, known := states[id]; {
		case r.Status != "OutOfSync":
		case !synced && !r.RequiresPruning: // with pruning off, a commit that only removes a resource is never synced
			all = append(all, whole(id, answer.DriftNotSynced)...)
		case !known && r.RequiresPruning:
			all = append(all, whole(id, answer.DriftLeftover)...)
		case !known:
			all = append(all, whole(id, answer.DriftUnknown)...)
		default:
			live := parse(m.Live)
			all = append(all, diagnose(object{
				Resource: id, application: app.Name, templated: templated,
				target: parse(m.Target), live: live, applied: parse(annotation(live, corev1.LastAppliedConfigAnnotation)),
				predicted: parse(m.PredictedLive), normalized: parse(m.NormalizedLive),
				unknown: func(at path) bool {
					return lacks(metav1.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}, at)
				},
			})...)
		}
	}
	return all
}

// parse returns nil for a state that is absent, or masked as a whole.
func parse(text string) any {
	var value any
	_ = json.Unmarshal([]byte(text), &value)
	return value
}
