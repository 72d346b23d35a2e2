// Package evidence gathers the proof of an app's release on this cluster. It copies chosen fields only, and no message
// of Argo CD's, since one may quote a manifest.
package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"towline.io/towline/agent/internal/check"
	"towline.io/towline/agent/internal/gitops"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/internal/answer"
)

// Answerer answers the question Evidence.
func Answerer(argoCD gitops.Options, checks *check.Runner) inspect.Answerer {
	return func(ctx context.Context, s *inspect.Subject) (any, error) {
		record, err := store.Read(ctx, s.Kube, s.Owner)
		if err != nil {
			return nil, fmt.Errorf("read the app's order: %w", err)
		}
		if record.Desired == nil {
			return nil, errors.New("the app is being removed from the cluster")
		}
		desired, seenAt := json.RawMessage(record.Desired.Spec), time.Now().UTC().Truncate(time.Second)
		var operator, instance, running, response answer.Proof
		var group sync.WaitGroup
		group.Go(func() { operator, instance = gitops.Evidence(ctx, s.Kube, argoCD) })
		group.Go(func() { running = proveWorkload(s.Application, readWorkload(ctx, s.ArgoCD)) })
		group.Go(func() {
			response = proveResponse(ctx, checks.Run, parseSpec(desired).Destination.Namespace, record.Desired.Checks)
		})
		group.Wait()
		return answer.Evidence{SeenAt: seenAt, Layers: stack(
			operator, instance, proveSource(s.Application, desired), proveSync(s.Application, desired), running, response,
		)}, nil
	}
}

// stack names the layers. Pods that run and answer prove a release only once it is known to be the one that was applied.
func stack(operator, instance, source, applied, running, response answer.Proof) []answer.Proof {
	for _, p := range []*answer.Proof{&running, &response} {
		if applied.Verdict != answer.Proven && p.Verdict != answer.Failed && p.Verdict != answer.Unproven {
			*p = p.Conclude(answer.Unproven, "%s, but that may be an earlier release", p.Summary)
		}
	}
	layers := []answer.Proof{operator, instance, source, applied, running, response}
	for i := range layers {
		layers[i].Layer = answer.EvidenceLayers[i]
	}
	return layers
}
