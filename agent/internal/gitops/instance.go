package gitops

import (
	"cmp"
	"strings"
)

func judgeInstance(o Options, s *state) verdict {
	switch {
	case len(s.instances) == 0:
		return judgeNoInstance(o, s)
	case len(s.instances) > 1:
		return notReady("Conflict", "ArgoCD %s and %s share a namespace; keep one", s.instances[0].key(), s.instances[1].key())
	}
	in := s.instances[0]
	if in.Metadata.DeletionTimestamp != "" {
		return notReady("Terminating", "ArgoCD %s is being deleted", in.key())
	}
	if c, found := find(in.Status.Conditions, "False", "Reconciled"); found {
		return notReady("ReconcileFailed", "ArgoCD %s: %s", in.key(), c.Message)
	}
	if in.Status.Phase == "Available" {
		return ready(in.Status.Phase, "ArgoCD %s", in.key())
	}
	part := func(status string) string { return cmp.Or(status, "Unknown") }
	return notReady(cmp.Or(in.Status.Phase, "Pending"), "ArgoCD %s: controller %s, repo-server %s, Redis %s, server %s", in.key(),
		part(in.Status.ApplicationController), part(in.Status.Repo), part(in.Status.Redis), part(in.Status.Server))
}

func judgeNoInstance(o Options, s *state) verdict {
	switch sub := s.subscription(); {
	case len(s.controllers) > 0:
		return verdict{} // Argo CD runs here with no operator.
	case !o.installs():
		return notReady("NotFound", "namespace %s has no ArgoCD; correct the FleetEnrollment's argoCD.namespace, or set argoCD.install", o.Namespace)
	case sub == nil || sub.Spec.Package != gitOpsPackage || !s.hasInstanceKind || !judgeCSV(o, s).ready:
		return notReady("Waiting", "OpenShift GitOps is not running yet")
	case sub.makesInstanceIn(o.Namespace):
		return notReady("Waiting", "the operator is to make its default instance in namespace %s", o.Namespace)
	}
	return notReady("Creating", "creating ArgoCD %s/%s", o.Namespace, instanceName).then(createInstance)
}

func judgeController(o Options, s *state) verdict {
	if len(s.controllers) == 0 {
		return notReady("NotFound", "namespace %s has no StatefulSet or Deployment labelled %s", o.Namespace, controllerSelector)
	}
	if len(s.controllers) > 1 {
		return notReady("Conflict", "application controllers %s and %s share a namespace; keep one", s.controllers[0].key(), s.controllers[1].key())
	}
	w := s.controllers[0]
	switch want := w.Spec.Replicas; {
	case want == 0:
		return notReady("ScaledToZero", "%s has no replicas", w.key()).at(w.version())
	case w.Status.ReadyReplicas < want:
		return notReady("Unavailable", "%s has %d of %d replicas ready", w.key(), w.Status.ReadyReplicas, want).at(w.version())
	case w.Status.ObservedGeneration < w.Metadata.Generation || w.Status.UpdatedReplicas < want:
		return notReady("Updating", "%s still runs an older template", w.key()).at(w.version())
	}
	return ready("Running", "%s", w.key()).at(w.version())
}

// version is the image's tag, or else the version label, or else the start of the image's digest.
func (w workload) version() string {
	var tag, digest string
	if containers := w.Spec.Template.Spec.Containers; len(containers) > 0 {
		var name string
		name, digest, _ = strings.Cut(containers[0].Image, "@")
		_, tag, _ = strings.Cut(name[strings.LastIndex(name, "/")+1:], ":") // a registry may have a port
	}
	const shortDigest = len("sha256:") + 12
	return cmp.Or(tag, w.Metadata.Labels[labelVersion], digest[:min(len(digest), shortDigest)])
}

// judgeAccess compares where the instance may deploy with what the enrollment asks.
func judgeAccess(o Options, s *state) verdict {
	sub := s.subscription()
	switch {
	case !o.installs() || len(s.instances) != 1 || sub == nil:
		return verdict{}
	case !s.ownsInstance():
		return ready("Unchanged", "Towline did not make ArgoCD %s, so deployTo does not apply", s.instances[0].key())
	case o.clusterScoped && !sub.clusterScoped(o.Namespace):
		return notReady("NotClusterScoped", "add %s to %s in Subscription %s", o.Namespace, envClusterScoped, sub.key())
	case o.clusterScoped:
		return ready("ClusterWide", "the instance is cluster-scoped")
	case sub.clusterScoped(o.Namespace):
		return notReady("ClusterScoped", "the instance reaches beyond deployTo; set %s in Subscription %s to a list without %s", envClusterScoped, sub.key(), o.Namespace)
	case len(unclaimed(o, s)) > 0:
		return notReady("Labelling", "giving namespaces to the instance").then(labelNamespaces)
	}
	for _, target := range s.targets {
		if manager := target.Metadata.Labels[labelManagedBy]; manager != o.Namespace && target.Metadata.Name != o.Namespace {
			return notReady("Conflict", "the Argo CD in %s manages namespace %s; remove its label %s to hand it over", manager, target.Metadata.Name, labelManagedBy)
		}
	}
	return ready("Namespaces", "the instance may deploy to %s", strings.Join(o.deployTo, ", "))
}

// unclaimed returns the namespaces to deploy to that no instance manages.
func unclaimed(o Options, s *state) (targets []object) {
	for _, target := range s.targets {
		if target.Metadata.Labels[labelManagedBy] == "" && target.Metadata.Name != o.Namespace {
			targets = append(targets, target)
		}
	}
	return targets
}
