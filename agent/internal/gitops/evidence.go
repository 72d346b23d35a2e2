package gitops

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/answer"
)

const partSelector = "app.kubernetes.io/part-of=argocd"

// Evidence looks afresh at the operator and the instance. It writes nothing.
func Evidence(ctx context.Context, clients *kube.Clients, o Options) (operator, instance answer.Proof) {
	r, options := newResources(clients), metav1.ListOptions{LabelSelector: partSelector}
	s := r.observe(ctx, o)
	sets, setsErr := r.statefulSets.List(ctx, o.Namespace, options)
	deployments, err := r.deployments.List(ctx, o.Namespace, options)
	return proveOperator(o, s), proveInstance(o, s, slices.Concat(sets, deployments), errors.Join(setsErr, err))
}

func proveOperator(o Options, s *state) answer.Proof {
	switch {
	case s.unread[layerInstance] == nil && len(s.instances) == 0:
		return answer.Proof{}.Conclude(answer.Absent, "namespace %s has no ArgoCD, so no operator runs its Argo CD", o.Namespace)
	case !o.readsOperator():
		return answer.Proof{}.Conclude(answer.Unproven, "the agent may not read the operator; set argoCD.reportOperator in the FleetEnrollment")
	}
	// A plan that waits is about the next version, not the one that runs.
	return prove(decide(o, s), "the operator is subscribed to, and its ClusterServiceVersion has succeeded", layerSubscription, layerCSV)
}

func proveInstance(o Options, s *state, parts []workload, unread error) answer.Proof {
	p := prove(decide(o, s), "Argo CD's components are ready", layerInstance, layerController)
	for _, in := range s.instances {
		p.Note("ArgoCD/"+in.key(), "generation", in.Metadata.Generation)
	}
	for _, w := range parts {
		p.Note(w.key(), "version", w.version())
		p.Note(w.key(), "ready replicas", w.Status.ReadyReplicas)
		if p.Verdict == answer.Proven && w.Status.ReadyReplicas < w.Spec.Replicas {
			p = p.Conclude(answer.Failed, "%s has %d of %d replicas ready", w.key(), w.Status.ReadyReplicas, w.Spec.Replicas)
		}
	}
	if unread != nil && p.Verdict == answer.Proven {
		return p.Conclude(answer.Unproven, "cannot list Argo CD's components: %s", judge.Clean(unread.Error()))
	}
	return p
}

// prove sums up some layers by the first that is not ready. One that was not found may only be installed another way.
func prove(verdicts []verdict, summary string, layers ...string) answer.Proof {
	p := answer.Proof{Verdict: answer.Proven, Summary: summary}
	for _, v := range verdicts {
		if !slices.Contains(layers, v.layer) {
			continue
		}
		p.Note(v.layer, v.reason, judge.Clean(v.message))
		p.Note(v.layer, "version", v.version)
		switch {
		case v.ready || p.Verdict != answer.Proven:
		case slices.Contains([]string{"Unreadable", "NotFound", "NoOLM", "Waiting", "Creating"}, v.reason):
			p = p.Conclude(answer.Unproven, "%s", judge.Clean(v.message))
		default:
			p = p.Conclude(answer.Failed, "%s", judge.Clean(v.message))
		}
	}
	return p
}
